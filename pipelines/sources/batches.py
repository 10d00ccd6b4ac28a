"""Recutting batches, since each one has a fixed cost and a large one takes memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa

from ..runtime.spool import Spool
from .request import Batch


def regroup(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """A stream's batches as tables of about `rows` rows, and never over twice as many."""
    held: list[pa.RecordBatch] = []
    held_rows = 0
    for batch in batches:
        held.append(batch)
        held_rows += batch.num_rows
        if held_rows >= rows:
            table = pa.Table.from_batches(held)
            for start in range(0, held_rows, 2 * rows):
                yield table.slice(start, 2 * rows)
            held = []
            held_rows = 0
    if held:
        yield pa.Table.from_batches(held)


class Joiner:
    """Keeps small tables as fewer of about `rows` rows, joining neighbours of one schema."""

    def __init__(self, spool: Spool, rows: int) -> None:
        self._spool = spool
        self._rows = rows
        self._waiting: list[pa.Table] = []
        self._kept: list[Batch] = []

    def add(self, table: pa.Table) -> None:
        """Take the next table."""
        is_full = sum(map(len, self._waiting)) >= self._rows
        if is_full or (self._waiting and self._waiting[0].schema != table.schema):
            self._join_waiting()
        if len(table):
            self._waiting.append(table)

    def batches(self) -> list[Batch]:
        """All the rows so far, in order."""
        if self._waiting:
            self._join_waiting()
        return self._kept

    def _join_waiting(self) -> None:
        joined = pa.concat_tables(self._waiting)
        try:
            joined = joined.combine_chunks()
        except pa.ArrowInvalid:  # the merged dictionaries have outgrown their narrow indices
            joined = joined.cast(pa.schema(map(_with_wide_indices, joined.schema))).combine_chunks()
        self._kept.append(self._spool.keep_table(joined))
        self._waiting = []


def _with_wide_indices(field: pa.Field) -> pa.Field:
    if not pa.types.is_dictionary(field.type):
        return field
    return field.with_type(pa.dictionary(pa.int32(), field.type.value_type))
