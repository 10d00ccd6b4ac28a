"""Weka's ARFF, dense or sparse."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from tan_core.errors import TanError

from ..request import Batch, ReadAs
from .decoding import utf8_pieces, whole_lines
from .text_file import TextFile, table_of_rows

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_FIELD = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,%]*)\s*")
_READ_AS: dict[str, ReadAs] = {"numeric": "number", "real": "number", "integer": "number"}


@dataclass(frozen=True)
class _Attribute:
    name: str
    read_as: ReadAs | None
    absent: str  # what a sparse row means by leaving it out


class Arff(TextFile):
    def _lines(self) -> Iterator[tuple[int, str]]:
        chunks = whole_lines(utf8_pieces(self.location, self.settings.encoding))
        lines = (line.decode().strip() for chunk in chunks for line in chunk.splitlines())
        return ((n, line) for n, line in enumerate(lines, 1) if line and line[0] != "%")

    @cached_property
    def _attributes(self) -> list[_Attribute]:
        attributes: list[_Attribute] = []
        for _, line in self._lines():
            if line.lower().startswith("@data"):
                return attributes
            if match := _ATTRIBUTE.match(line):
                name, kind = _unquote(match[1]), match[2]
                if kind.startswith("{"):
                    first = _unquote(_fields(kind[1 : kind.rfind("}")])[0])
                    attributes.append(_Attribute(name, "text", first))
                else:
                    word = kind.split()[0].lower()
                    read_as = "text" if word == "string" else _READ_AS.get(word)
                    attributes.append(_Attribute(name, read_as, "0"))
        raise TanError(f"{self}: has no @data line")

    def stored_columns(self) -> list[str]:
        return [attribute.name for attribute in self._attributes]

    def declared(self) -> dict[str, ReadAs]:
        return {each.name: each.read_as for each in self._attributes if each.read_as}

    def cells(self, amounts: Sequence[str]) -> Iterator[Batch]:
        lines, width = self._lines(), len(self._attributes)
        next(line for _, line in lines if line.lower().startswith("@data"))
        while rows := [self._row(*each) for each in islice(lines, max(2**20 // width, 1))]:
            yield partial(table_of_rows, rows, width)

    def _row(self, number: int, line: str) -> list[str]:
        if line.startswith("{"):
            row = [attribute.absent for attribute in self._attributes]
            for entry in filter(None, _fields(line[1 : line.rfind("}")])):
                position, value = entry.split(None, 1)
                row[int(position)] = _unquote(value)
            return row
        row = [_unquote(field) for field in _fields(line)]
        if len(row) != len(self._attributes):
            expected = len(self._attributes)
            raise TanError(f"{self}: line {number} has {len(row)} fields, not {expected}")
        return row


def _fields(line: str) -> list[str]:
    fields, position = [], 0
    while position < len(line) and (match := _FIELD.match(line, position)) and match[0]:
        fields.append(match[1].strip())
        position = match.end()
    return fields


def _unquote(field: str) -> str:
    if field[:1] in ("'", '"'):
        escapes = {"n": "\n", "t": "\t", "r": "\r"}
        return re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[1]), field[1:-1])
    return "" if field == "?" else field
