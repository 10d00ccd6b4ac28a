"""JSON Lines: one object on each line. A key that a line lacks is null."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ..request import Batch
from .cells import TYPED
from .decoding import utf8_pieces, whole_lines
from .text_file import Readings, TextFile

# Numbers keep their spelling, so that a long one or a key such as 1.60 loses nothing.
_mark = TYPED.__add__
_DECODER = json.JSONDecoder(parse_int=_mark, parse_float=_mark, parse_constant=_mark)
_ESCAPED_MARK = json.dumps(TYPED).strip('"')


class JsonLines(TextFile):
    """Numbers and booleans are taken as stored. Strings are text, unless they are dates."""

    strings_are_text = True

    def stored_columns(self) -> list[str]:
        return self._keys

    def cells(self, read_as: Readings, amounts: Collection[str]) -> Iterator[Batch]:
        for objects in self._objects():
            yield partial(self._table, objects)

    @cached_property
    def _keys(self) -> list[str]:
        keys: dict[str, Any] = {}
        for objects in self._objects():
            for each in objects:
                keys.update(each)
        if not keys:
            raise TanError(f"{self}: the file is empty")
        return list(keys)

    def _objects(self) -> Iterator[list[dict[str, Any]]]:
        """The objects of each chunk of lines."""
        number = 0
        for chunk in whole_lines(utf8_pieces(self.location, self.settings.encoding)):
            objects = []
            for line in chunk.splitlines():
                number += 1
                if line.strip():
                    objects.append(self._object(number, line))
            yield objects

    def _object(self, number: int, line: bytes) -> dict[str, Any]:
        try:
            value = _DECODER.decode(line.decode())
        except ValueError as error:
            problem = str(error).partition(":")[0]
            if line.lstrip().startswith(b"["):
                problem = "it opens an array, but there must be one object on each line"
            raise TanError(f"{self}: line {number} is not JSON: {problem}") from None
        if not isinstance(value, dict):
            raise TanError(f"{self}: line {number} is not a JSON object")
        return value

    def _table(self, objects: list[dict[str, Any]]) -> pa.Table:
        columns = []
        for key in self._keys:
            values = [each.get(key) for each in objects]
            cells = [value if type(value) is str else _cell(value) for value in values]
            columns.append(pa.array(cells, pa.string()))
        return pa.Table.from_arrays(columns, self._keys)


def _cell(value: bool | list[Any] | dict[str, Any] | None) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return TYPED + str(value).lower()
    return json.dumps(value).replace(_ESCAPED_MARK, "")
