"""A share of the rows, chosen by a hash of their values that no retraining changes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import xxhash

from tan_core.schema import NUMERIC_TYPES, Ints

from ..columns import column_type, keep_rows, match_columns, one_chunk, to_distinct, to_numbers
from ..engine import connect
from ..sql_files import read_sql
from ..threads import in_order
from .base import Batch, Part, Request, SomeRows

LOTS = 1_000_000


class SplitPart(SomeRows):
    """The held-out rows, or all the others. They are chosen by their keys or, without any, by
    all their values."""

    def __init__(self, inner: Part, keys: Sequence[str], share: float, held_out: bool) -> None:
        self.keys = sorted(match_columns(keys, inner.columns).values())
        self.lots, self.held_out = round(share * LOTS), held_out
        super().__init__(inner, f"{self.keys} {self.lots} {held_out}")

    def read(self, request: Request) -> Iterable[Batch]:
        return self._by_keys(request) if self.keys else self._by_values(request)

    def _by_keys(self, request: Request) -> Iterator[Batch]:
        def pick(batch: Batch) -> pa.Table:
            table = batch()
            is_held = row_hashes(table.select(self.keys)) % LOTS < self.lots
            return keep_rows(table.select(request.columns), is_held == self.held_out)

        columns = tuple(dict.fromkeys([*request.columns, *self.keys]))
        readings = dict(request.readings)
        readings.update(dict.fromkeys(self.keys, "key"))
        batches = self.inner.batches(replace(request, columns=columns, readings=readings))
        return (partial(pick, batch) for batch in batches)

    def _by_values(self, request: Request) -> Iterator[Batch]:
        """Both passes ask for every column, so that a database is fetched once, in one order."""
        columns = tuple(sorted(self.inner.columns))
        everything = Request(columns, request.scratch, dict.fromkeys(columns, "verbatim"))
        held = request.scratch.remember((self.inner, self.lots), lambda: self._held(everything))
        readings = {
            name: how for name, how in everything.readings.items() if name not in request.columns
        }
        typed, start = replace(everything, readings={**readings, **request.readings}), 0
        for table in in_order(lambda batch: batch(), self.inner.batches(typed)):
            bits = np.unpackbits(held[start // 8 :], count=start % 8 + len(table))[start % 8 :]
            yield partial(keep_rows, table.select(request.columns), bits == self.held_out)
            start += len(table)

    def _held(self, everything: Request) -> np.ndarray:
        """A bit for each row."""
        layout, rows = pa.schema({"row": pa.int64(), "hash": pa.uint64()}), 0

        def hashed() -> Iterator[pa.RecordBatch]:
            nonlocal rows
            for hashes in in_order(
                lambda batch: row_hashes(batch()), self.inner.batches(everything)
            ):
                yield pa.record_batch([np.arange(rows, rows + len(hashes)), hashes], layout)
                rows += len(hashes)

        kept = [everything.scratch.keep_table(pa.table(batch)) for batch in hashed()]
        bits = np.zeros(rows // 8 + 1, np.uint8)
        with connect() as connection:
            batches = (batch for load in kept for batch in load().to_batches())
            connection.register("hashed", pa.RecordBatchReader.from_batches(layout, batches))
            for batch in connection.sql(
                read_sql("counts/held_out").format(lots=self.lots)
            ).to_arrow_reader():
                chosen = batch["row"].to_numpy()
                np.bitwise_or.at(bits, chosen // 8, (128 >> chosen % 8).astype(np.uint8))
        return bits


def row_hashes(table: pa.Table) -> Ints:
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
