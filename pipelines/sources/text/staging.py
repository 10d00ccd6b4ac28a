"""The one pass over a text file, which keeps its cells and gathers evidence about their types."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...runtime.threads import in_order
from ..arrays import compact, one_chunk
from ..request import Batch, Request
from .cells import column_texts, empty_rows, is_typed, row_texts, spelled
from .evidence import Evidence
from .parsers import trimmed

# A column with no more values than this tends to repeat them all in batch after batch.
REMEMBERED_VALUES = 200


@dataclass(frozen=True)
class PlacedRow:
    """One row with every column, and where the reader gave it."""

    texts: list[str]  # its cells, as a person sees them
    batch: int
    position: int

    @classmethod
    def of(cls, table: pa.Table, batch: int, position: int) -> PlacedRow:
        """The row at a position in a batch."""
        return cls(row_texts(table, position), batch, position)


@dataclass
class Staged:
    """A file's cells in the columns asked for, and what all its columns showed."""

    evidence: dict[str, Evidence]
    keeps_empty: bool  # whether a row with every field empty is a row of nulls
    batches: list[Batch] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)  # of each batch
    skipped: int = 0  # rows with every field empty
    floats: set[str] = field(default_factory=set)  # columns that the reader parsed itself
    first_row: PlacedRow | None = None  # of those that are not empty
    last_row: PlacedRow | None = None

    def floats_were_right(self) -> bool:
        """Whether every column that the reader parsed in some batch holds plain numbers in all."""
        for name in self.floats:
            if self.evidence[name].is_code or not self.evidence[name].fits("."):
                return False
        return True

    def row_of(self, column: str, value: str) -> int:
        """The number of the first data row that has a value."""
        before = 0
        for batch in self.batches:
            texts = column_texts(batch()[column])
            position = pc.index(texts, value).as_py()
            if position >= 0:
                return int(before + position + 1)
            before += len(texts)
        return before


@dataclass(frozen=True)
class _Examined:
    table: pa.Table
    filled: np.ndarray | range  # the positions of its rows that are not empty
    evidence: dict[str, Evidence]


class Stager:
    """Stages the cells of one file.

    Args:
        names: All its columns.
        examined: Those whose types are to be found.
        missing: The user's spellings of a missing value.
    """

    def __init__(self, names: list[str], examined: Sequence[str], missing: Sequence[str]) -> None:
        self._names = names
        self._examined = examined
        self._missing = missing
        self._known: dict[frozenset[str], Evidence] = {}

    def stage(self, cells: Iterable[Batch], request: Request) -> Staged:
        """Keep the request's columns in its spool."""
        # With nothing but attributes in the file, an empty row may be a row of nulls to score.
        keeps_empty = request.positional and len(request.columns) == len(self._names)
        staged = Staged({name: Evidence() for name in self._examined}, keeps_empty)
        for number, examined in enumerate(in_order(self._examine, cells)):
            table = examined.table
            for name, evidence in examined.evidence.items():
                staged.evidence[name].add(evidence)
            for column in table.schema:
                if column.type == pa.float64():
                    staged.floats.add(column.name)
            if len(examined.filled):
                if staged.first_row is None:
                    staged.first_row = PlacedRow.of(table, number, int(examined.filled[0]))
                staged.last_row = PlacedRow.of(table, number, int(examined.filled[-1]))
            table = table.select(request.columns)
            if len(examined.filled) < len(table) and not keeps_empty:
                staged.skipped += len(table) - len(examined.filled)
                table = table.take(examined.filled)
            if len(table):
                staged.batches.append(request.spool.keep_table(table))
                staged.rows.append(len(table))
        return staged

    def _examine(self, batch: Batch) -> _Examined:
        columns = [compact(one_chunk(column)) for column in batch().columns]
        table = pa.Table.from_arrays(columns, self._names)
        empty = empty_rows(columns)
        filled = np.delete(np.arange(len(table)), empty) if len(empty) else range(len(table))
        evidence = {name: self._of_column(one_chunk(table[name])) for name in self._examined}
        return _Examined(table, filled, evidence)

    def _of_column(self, column: pa.Array) -> Evidence:
        if column.type == pa.float64():
            return Evidence.of_floats()
        distinct = column.dictionary
        if len(distinct) > REMEMBERED_VALUES:
            return self._of_distinct(distinct)
        key = frozenset(distinct.to_numpy(zero_copy_only=False))
        if key not in self._known:
            self._known[key] = self._of_distinct(distinct)
        return self._known[key]

    def _of_distinct(self, distinct: pa.Array) -> Evidence:
        typed = is_typed(distinct)
        if not typed.true_count:
            return Evidence.of(trimmed(distinct, self._missing))
        texts = trimmed(spelled(distinct), self._missing)
        evidence = Evidence.of_typed(texts.filter(typed))
        evidence.add(Evidence.of(texts.filter(pc.invert(typed))))
        return evidence
