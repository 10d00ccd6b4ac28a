"""A share of the rows, chosen by a hash of their values that no retraining changes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Literal

import numpy as np
import pyarrow as pa
import xxhash

from tan_core.schema import NUMERIC_TYPES, Ints

from ..runtime.engine import connect
from ..runtime.log import logged
from ..runtime.sql_files import read_sql
from ..runtime.threads import in_order
from .arrays import column_type, keep_rows, one_chunk, to_distinct, to_numbers
from .fragment import DerivedFragment, Fragment
from .key_types import as_key, key_text
from .lots import GOLDEN_STEP, LOTS, draw_lots
from .request import Batch, Request
from .row_bits import RowBits
from .source import Source


@dataclass(frozen=True)
class Holdout:
    """Which rows are kept out of training."""

    share: float
    keys: tuple[str, ...]
    # Without keys, the columns whose values choose. They stay fixed when the source gains more.
    columns: tuple[str, ...]
    rule: Literal[1, 2] = 2  # the format whose hash draws the lots; SQL can follow only the second

    @property
    def lots(self) -> int:
        """How many of the lots are held out."""
        return round(self.share * LOTS)

    def training_rows(self, source: Source) -> Source:
        """The source without the held-out rows."""
        if not self.share:
            return source
        return source.with_fragments(lambda fragment: SplitFragment(fragment, self, False))

    def held_out_rows(self, fragment: Fragment) -> Fragment:
        """The held-out rows of a fragment."""
        return SplitFragment(fragment, self, True)

    def chooses_like(self, other: Holdout) -> bool:
        """Whether the smaller of the two shares lies within the larger."""
        has_same_columns = bool(self.keys) or self.columns == other.columns
        return self.rule == other.rule and self.keys == other.keys and has_same_columns


class SplitFragment(DerivedFragment):
    """The held-out rows of a fragment, or all its others."""

    def __init__(self, inner: Fragment, holdout: Holdout, held_out: bool) -> None:
        self.keys = _own_names(inner, holdout.keys)
        self.hashed = self.keys or _own_names(inner, holdout.columns)
        self.holdout = holdout
        self.held_out = held_out
        super().__init__(inner, f"{self.hashed} {holdout.rule} {holdout.lots} {held_out}")

    def read(self, request: Request) -> Iterable[Batch]:
        return self._by_keys(request) if self.keys else self._by_values(request)

    def _by_keys(self, request: Request) -> Iterator[Batch]:
        def pick(batch: Batch) -> pa.Table:
            table = batch()
            lots, _ = self._draw(table.select(self.keys))
            is_held = lots < self.holdout.lots
            return keep_rows(table.select(request.columns), is_held == self.held_out)

        columns = tuple(dict.fromkeys([*request.columns, *self.keys]))
        read_as = dict(request.read_as)
        read_as.update(dict.fromkeys(self.keys, "key"))
        for batch in self.inner.batches(replace(request, columns=columns, read_as=read_as)):
            yield partial(pick, batch)

    def _by_values(self, request: Request) -> Iterator[Batch]:
        """Both passes ask for the same columns, so a database is fetched once, in one order."""
        columns = tuple(sorted(self.inner.columns))
        as_written = [name for name in columns if not self._is_hashed_as_typed(name)]
        verbatim = Request(columns, dict.fromkeys(as_written, "verbatim")).sharing(request)
        choice = (self.inner, self.holdout, tuple(self.hashed))
        held = request.memo.remember(choice, lambda: self._held_bits(verbatim))
        read_as = dict(verbatim.read_as)
        for name in request.columns:
            read_as.pop(name, None)
        read_as.update(request.read_as)
        start = 0
        for table in in_order(call, self.inner.batches(replace(verbatim, read_as=read_as))):
            is_held = held.mask(start, len(table))
            yield partial(keep_rows, table.select(request.columns), is_held == self.held_out)
            start += len(table)

    def _draw(self, table: pa.Table) -> tuple[Ints, Ints]:
        """Each row's lot, and a hash that tells different rows apart."""
        if self.holdout.rule == 1:
            hashes = row_hashes(_hashable_keys(table) if self.keys else table)
            return hashes % LOTS, hashes
        for position, name in enumerate(table.column_names):
            if self.keys and self.declared_types.get(name) == "decimal":
                table = table.set_column(position, name, as_key(one_chunk(table[name]), "decimal"))
        return draw_lots(table)

    def _is_hashed_as_typed(self, column: str) -> bool:
        """Whether its name occurs in a filter. Stored versions chose their rows by this rule."""
        name = column.casefold().replace('"', '""')
        return any(name in condition.casefold() for condition in self.conditions)

    def _held_bits(self, verbatim: Request) -> RowBits:
        """A bit for each row, set where it is held out."""

        def draw_batch(batch: Batch) -> tuple[Ints, Ints]:
            return self._draw(batch().select(self.hashed))

        layout = pa.schema({"row": pa.int64(), "lot": pa.int32(), "hash": pa.uint64()})
        kept = []
        rows = 0
        for lots, hashes in in_order(draw_batch, self.inner.batches(verbatim)):
            numbered = pa.table([np.arange(rows, rows + len(hashes)), lots, hashes], layout)
            kept.append(verbatim.spool.keep_table(numbered))
            rows += len(hashes)
        bits = RowBits()
        batches = (batch for load in kept for batch in load().to_batches())
        with connect() as connection:
            connection.register("hashed", pa.RecordBatchReader.from_batches(layout, batches))
            query = read_sql("counts/held_out").format(
                step=GOLDEN_STEP, lots=LOTS, held=self.holdout.lots
            )
            for batch in connection.sql(logged(query)).to_arrow_reader():
                bits.set(batch["row"].to_numpy())
        return bits


def _own_names(fragment: Fragment, names: Sequence[str]) -> list[str]:
    """The fragment's names for those that it has, in an order that a rename does not change."""
    matched = fragment.match(names)
    return [matched[name] for name in sorted(matched)]


def _hashable_keys(keys: pa.Table) -> pa.Table:
    """Keys such as UUIDs, which `row_hashes` passes over, as the text that databases give."""
    for position, field in enumerate(keys.schema):
        if column_type(field.type) is None:
            keys = keys.set_column(position, field.name, key_text(one_chunk(keys[position])))
    return keys


def row_hashes(table: pa.Table) -> Ints:
    """These must never change: versions of format 1 chose their held-out rows by them."""
    hashes = np.zeros(len(table), np.uint64)
    for array in map(one_chunk, table.columns):
        if column_type(array.type) in NUMERIC_TYPES:
            numbers = to_numbers(array)
            hashes += np.where(np.isnan(numbers), 0, (numbers + 0.0).view(np.uint64) + 1)
        elif column_type(array.type):
            indices, texts = to_distinct(array)
            own = [xxhash.xxh3_64_intdigest(text.encode()) if text else 0 for text in texts]
            hashes += np.array(own, np.uint64).take(indices)
        for _ in range(2):
            hashes ^= hashes >> 32
            hashes *= 0xD6E8FEB86659FD93
    return hashes ^ hashes >> 32
