"""A sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from python_calamine import CalamineWorkbook

from tan_core.errors import TanError

from ..arrays import canonical_text
from ..column_names import loose_name
from ..request import Batch
from .text_file import HEAD_ROWS, TextFile, table_of_rows


class Workbook(TextFile):
    def _rows(self, most: int | None = None) -> list[list[str]]:
        """The named sheet, or the only one that has rows and an expected column."""
        book = CalamineWorkbook.from_filelike(io.BytesIO(self.location.read_bytes()))
        if self.settings.table and self.settings.table not in book.sheet_names:
            sheets = ", ".join(book.sheet_names)
            raise TanError(f"{self}: no sheet {self.settings.table!r}; it has: {sheets}")
        names = [self.settings.table] if self.settings.table else book.sheet_names
        loaded = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        merits = {}
        for name, sheet in loaded.items():
            head = sheet.to_python(nrows=HEAD_ROWS)
            known = [len(self.expected & {loose_name(str(cell)) for cell in row}) for row in head]
            merits[name] = (max(known, default=0), len(head) > 1)
        best = [name for name in names if merits[name] == max(merits.values())]
        if len(best) > 1 and merits[best[0]][1]:
            raise TanError(f"{self}: set table to one of its sheets: {', '.join(best)}")
        rows = loaded[best[0]].to_python(nrows=most)
        return [[canonical_text(cell) or "" for cell in row] for row in rows]

    @cached_property
    def _header(self) -> tuple[int, list[str]]:
        rows = self._rows(HEAD_ROWS)
        first = self.find_header(rows)
        return first + self.settings.header, self.names_from(rows[first])

    def stored_columns(self) -> list[str]:
        return self._header[1]

    def cells(self, amounts: Sequence[str]) -> Iterator[Batch]:
        first, names = self._header
        yield partial(table_of_rows, self._rows()[first:], len(names))
