"""A table laid out for people: perhaps titles, then a header, the rows, and perhaps a total."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tan_core.errors import TanError

from ..arrays import one_chunk
from ..column_names import loose_name
from ..request import Batch, Request
from . import odd_rows
from .cells import row_texts
from .odd_rows import Row
from .staging import PlacedRow, Staged
from .text_file import Readings, TextFile

# The layout is judged by this many rows: more than any run of titles, and quick to split.
HEAD_ROWS = 60
SHOWN_CELLS = 6  # of a row, in a message


class GridFile(TextFile):
    """What delimited files and workbooks share."""

    def expected_in(self, row: Row) -> int:
        """How many of the expected column names a row holds."""
        return len(self.expected & set(map(loose_name, row)))

    def find_header(self, rows: Sequence[Row]) -> int:
        """The position of the first row that is no title: best, the one with an expected name."""
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
        if not any(filled):
            raise TanError(f"{self}: the file is empty")
        fullest = max(filled)
        known = list(map(self.expected_in, rows))
        if self.settings.header and any(known):
            # A title may hold an expected name too, but fills few of the columns.
            merits = [(known[i], 2 * filled[i] > fullest) for i in range(len(rows))]
            return merits.index(max(merits))
        width = usual_width([row for row, count in zip(rows, filled, strict=True) if count])
        for position, row in enumerate(rows):
            if len(row) >= width - 1 and filled[position] >= min(2, fullest):
                return position
        return filled.index(fullest)

    def names_from(self, header: Row, body: Sequence[Row]) -> list[str]:
        """The column names in a header. Columns without one are named by their position."""
        if self.settings.header_is_assumed and odd_rows.header_is_data(header, body, self.expected):
            raise TanError(
                f"{self}: its first row ({_shown(header)}) looks like data: pass --no-header and "
                "name columns by position, or --header if these are their names"
            )
        names = []
        for position, cell in enumerate(header, 1):
            name = cell.strip() if self.settings.header else ""
            names.append(name or f"column_{position}")
        return names

    def without_repeated_header(self, table: pa.Table) -> pa.Table:
        """Files joined end to end repeat their header."""
        names = self.stored_columns()
        if not self.settings.header or len(names) < 2 or pa.float64() in table.schema.types:
            return table
        is_header = None
        for name, column in zip(names, map(one_chunk, table.columns), strict=True):
            distinct = getattr(column, "dictionary", column)
            if pc.index(distinct, name).as_py() < 0:
                return table
            is_name = pc.equal(column.cast(pa.string()), name)
            is_header = is_name if is_header is None else pc.and_(is_header, is_name)
        kept = table.filter(pc.invert(is_header))
        return pa.Table.from_arrays([column.cast(pa.string()) for column in kept.columns], names)

    def stage(self, request: Request, read_as: Readings) -> Staged:
        """Also refuses a second header, and leaves out an empty one and a closing total."""
        staged = super().stage(request, read_as)
        first = staged.first_row
        last = staged.last_row
        if first is None or last is None:
            return staged
        left_out = []
        if self.settings.header_is_assumed:
            self._refuse_second_header(first.texts, read_as)
            if not staged.keeps_empty and self._stands_for_no_units(first.texts):
                request.notes.append(f"{self}: skipped data row 1, which holds only dashes")
                left_out.append(first)
        if self._is_total(last):
            request.notes.append(f"{self}: skipped its last row, a total ({_shown(last.texts)})")
            left_out.append(last)
        if not left_out:
            return staged
        return self.stager(read_as).stage(self._cells_without(left_out), request)

    def _stands_for_no_units(self, row: Row) -> bool:
        if not odd_rows.is_dashes(row):
            return False
        dashes = {position for position, cell in enumerate(row) if cell}
        return dashes <= odd_rows.amount_columns(row, self._first_rows())

    def _refuse_second_header(self, row: Row, read_as: Readings) -> None:
        if not odd_rows.may_be_header(row):
            return
        readings = [read_as.get(name) for name in self.stored_columns()]
        # Without a column that could be other than words, only a new label can give it away.
        label = readings.index("label") if "label" in readings else None
        if label is None and set(readings) <= {"text", "verbatim", "prose"}:
            return
        if not odd_rows.is_second_header(row, self._first_rows(), label):
            return
        if not odd_rows.shares_a_word(row, self._tables()):
            raise TanError(
                f"{self}: data row 1 ({_shown(row)}) looks like a second header: delete it, "
                "or pass --header if it is data"
            )

    def _is_total(self, last: PlacedRow) -> bool:
        row = last.texts
        position = odd_rows.total_word_at(row)
        if position is None or odd_rows.shares_a_word(row, self._tables()):
            return False
        if odd_rows.adds_up(row, (batch() for batch in self._cells_without([last]))):
            return True
        if position in odd_rows.amount_columns(row, self._first_rows()):
            raise TanError(
                f"{self}: its last row ({_shown(row)}) looks like a total, though it is not the "
                "sum of the rows: delete it"
            )
        return False

    def _tables(self) -> Iterator[pa.Table]:
        for batch in self.cells({}, ()):
            yield batch()

    def _first_rows(self) -> list[Row]:
        table = next(self._tables())
        return [row_texts(table, position) for position in range(min(len(table), HEAD_ROWS))]

    def _cells_without(self, rows: Sequence[PlacedRow]) -> Iterator[Batch]:
        for number, batch in enumerate(self.cells({}, ())):
            positions = [row.position for row in rows if row.batch == number]
            yield partial(_without, batch, positions) if positions else batch


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of fields. Of several, the last, since titles come first."""
    widths = [len(row) for row in rows]
    return max(reversed(widths), key=widths.count)


def _without(batch: Batch, positions: list[int]) -> pa.Table:
    """As plain strings, since a dictionary would still hold the values of those rows."""
    table = batch()
    table = table.take(np.delete(np.arange(len(table)), positions))
    return table.cast(pa.schema(dict.fromkeys(table.column_names, pa.string())))


def _shown(row: Row) -> str:
    cells = [" ".join(cell.split()) for cell in row if cell.strip()]
    more = ", ..." if len(cells) > SHOWN_CELLS else ""
    return ", ".join(cells[:SHOWN_CELLS]) + more
