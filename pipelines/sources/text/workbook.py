"""A sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook

from tan_core.errors import TanError

from ..arrays import canonical_text
from ..request import Batch
from .cells import TYPED, table_of_rows
from .grid_file import HEAD_ROWS, GridFile
from .text_file import Readings

# From here on a whole number has so many digits that, written out, it would pass for a code.
LONG_NUMBER = 1e18


class Workbook(GridFile):
    """Numbers, booleans and dates are taken as stored. Only text cells are guessed at."""

    def stored_columns(self) -> list[str]:
        return self._header[1]

    def cells(self, read_as: Readings, amounts: Collection[str]) -> Iterator[Batch]:
        yield self._table

    def _table(self) -> pa.Table:
        skipped_rows, names = self._header
        rows = [list(map(_cell, row)) for row in self._sheet().to_python()[skipped_rows:]]
        return self.without_repeated_header(table_of_rows(rows, len(names)))

    @cached_property
    def _header(self) -> tuple[int, list[str]]:
        """How many rows come before the data, and the names of the columns."""
        rows = _head(self._sheet())
        first = self.find_header(rows)
        names = self.names_from(rows[first], rows[first + 1 :])
        return first + self.settings.header, names

    def _sheet(self) -> CalamineSheet:
        """The named sheet, or the only one that has rows and the most expected columns."""
        book = CalamineWorkbook.from_filelike(io.BytesIO(self.location.read_bytes()))
        named = self.settings.table
        if named and named not in book.sheet_names:
            raise TanError(f"{self}: no sheet {named!r}; it has: {', '.join(book.sheet_names)}")
        sheets = {}
        merits = {}
        for name in [named] if named else book.sheet_names:
            sheets[name] = book.get_sheet_by_name(name, load_merged_cells=False)
            head = _head(sheets[name])
            merits[name] = (max(map(self.expected_in, head), default=0), len(head) > 1)
        best = [name for name in merits if merits[name] == max(merits.values())]
        _, has_rows = merits[best[0]]
        if len(best) > 1 and has_rows:
            raise TanError(f"{self}: set table to one of its sheets: {', '.join(best)}")
        return sheets[best[0]]


def _head(sheet: CalamineSheet) -> list[list[str]]:
    return [list(map(_text, row)) for row in sheet.to_python(nrows=HEAD_ROWS)]


def _text(value: Any) -> str:
    if isinstance(value, float) and abs(value) >= LONG_NUMBER:
        return repr(value)
    return canonical_text(value) or ""


def _cell(value: Any) -> str:
    """Dates need no mark: they are spelled in ISO 8601, which reads only one way."""
    if isinstance(value, bool | int | float):
        return TYPED + _text(value)
    return _text(value)
