"""JSON Lines: one object on each line. A key that a line lacks is null."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ..request import Batch
from .decoding import utf8_pieces, whole_lines
from .text_file import TextFile, table_of_rows

# Numbers keep their spelling, and are typed with the whole column like those of any text file.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


class JsonLines(TextFile):
    def _objects(self) -> Iterator[list[dict[str, Any]]]:
        number = 0
        for chunk in whole_lines(utf8_pieces(self.location, self.settings.encoding)):
            objects = []
            for line in chunk.splitlines():
                number += 1
                if line.strip():
                    try:
                        objects.append(_DECODER.decode(line.decode()))
                    except ValueError as error:
                        problem = str(error).partition(":")[0]
                        raise TanError(f"{self}: line {number} is not JSON: {problem}") from None
                    if not isinstance(objects[-1], dict):
                        raise TanError(f"{self}: line {number} is not a JSON object")
            yield objects

    @cached_property
    def _keys(self) -> list[str]:
        keys: dict[str, Any] = {}
        for objects in self._objects():
            for each in objects:
                keys.update(each)
        if not keys:
            raise TanError(f"{self}: the file is empty")
        return list(keys)

    def stored_columns(self) -> list[str]:
        return self._keys

    def cells(self, amounts: Sequence[str]) -> Iterator[Batch]:
        return (partial(self._table, objects) for objects in self._objects())

    def _table(self, objects: list[dict[str, Any]]) -> pa.Table:
        rows = [
            [
                value if type(value) is str else "" if value is None else json.dumps(value)
                for value in map(each.get, self._keys)
            ]
            for each in objects
        ]
        return table_of_rows(rows, len(self._keys))
