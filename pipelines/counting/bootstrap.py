"""Bootstrap replicates of encoded rows, as Poisson weights."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tan_core.counts import Scope
from tan_core.inference import code_type
from tan_core.sample import Sample, patterns_per_class
from tan_core.schema import Floats, Ints, Schema

from ..runtime.engine import connect
from ..runtime.log import logged
from ..runtime.spool import Spool
from ..runtime.sql_files import read_sql
from .flat_tables import split_tables, table_shapes
from .group_by import JOINED_ROWS, GroupBy
from .rows import Rows
from .sampled_text import with_text_hashes
from .sampling import RowHasher, sample_rows


class Patterns:
    """The distinct rows with their copies, spooled so that no bag reads the source.

    If text is to be weighted, `text_pool` is the sample of all rows. Bags then take theirs from it.
    """

    def __init__(
        self, batches: Iterable[Rows], schema: Schema, text_pool: Sample | None = None
    ) -> None:
        self.schema = schema
        self.text_pool = text_pool
        self.group_by = GroupBy()
        # For each batch: its codes, hashes, labels, copies and summed weights.
        self.spooled: list[list[Callable[[], np.ndarray]]] = []
        spool = Spool()
        with_text = text_pool is not None
        record = _record_type(schema, with_text)
        with connect() as connection:
            connection.register("encoded", _as_arrow(batches, schema, with_text))
            distinct = connection.sql(logged(read_sql("counts/patterns")))
            for batch in distinct.to_arrow_reader(JOINED_ROWS):
                data = batch["codes"].cast(pa.binary(record.itemsize)).buffers()[1]
                records = np.frombuffer(data, record, len(batch))
                arrays = [records["codes"].T, records["hash"].ravel()]
                arrays += [batch[name].to_numpy() for name in ("label", "copies", "weight")]
                self.spooled.append([spool.keep_array(array.copy()) for array in arrays])


class Replicate:
    """A count source in which each row appears a Poisson(1) number of times."""

    def __init__(self, patterns: Patterns, seed: int, bag: int) -> None:
        self._patterns = patterns
        self._schema = patterns.schema
        self._seed = (seed, bag)

    def counts(self, scopes: Sequence[Scope]) -> list[Floats]:
        """A table for each scope."""
        if not scopes:
            return []
        flat = self._patterns.group_by.count(self._rows(), self._schema, scopes)
        return split_tables(flat, table_shapes(self._schema, scopes))

    def sample(self) -> Sample:
        """The candidates for a sample of the drawn rows."""
        if self._patterns.text_pool is not None:
            return self._redrawn(self._patterns.text_pool)
        return sample_rows(self._rows(), self._schema, patterns_per_class(self._schema))

    def _redrawn(self, pool: Sample) -> Sample:
        """The sample of all rows, with the copies that this replicate has of each."""
        wanted = pa.array(pool.hashes + pool.labels.astype(np.uint64))  # a key for each pattern
        copies = np.zeros(len(pool))
        for _, hashes, labels, drawn in self._draws():
            found = pc.index_in(hashes + labels.astype(np.uint64), wanted)
            places = found.fill_null(-1).to_numpy()
            copies[places[places >= 0]] = drawn[places >= 0]
        return replace(pool, copies=copies, originals=pool.copies)

    def _rows(self) -> Iterator[Rows]:
        for codes, _, labels, drawn in self._draws():
            rows = np.flatnonzero(drawn)
            yield Rows(codes.take(rows, axis=1), labels[rows], drawn[rows])

    def _draws(self) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
        """Each batch's codes, hashes, labels and drawn copies. The same on every pass."""
        random = np.random.default_rng(self._seed)
        for loaders in self._patterns.spooled:
            codes, hashes, labels, copies, weights = (load() for load in loaders)
            one_row = np.minimum(weights / copies, 1)  # a weight of 5 is five rows; of 0.2, one
            yield codes, hashes, labels, random.poisson(weights / one_row) * one_row


def _record_type(schema: Schema, with_text: bool) -> np.dtype[np.void]:
    """What goes through DuckDB as one string of bytes for each row. Only text needs the hash."""
    codes = ("codes", code_type(schema.sizes), (len(schema.variables),))
    return np.dtype([codes, ("hash", np.uint64, (int(with_text),))])


def _as_arrow(batches: Iterable[Rows], schema: Schema, with_text: bool) -> pa.RecordBatchReader:
    """The rows as DuckDB takes them. `with_text` keeps rows apart that differ only in text."""
    hasher = RowHasher(schema)
    record = _record_type(schema, with_text)
    as_bytes = pa.binary(record.itemsize)
    label = pa.from_numpy_dtype(schema.target.dtype)
    layout = pa.schema(
        {"hash": pa.uint64(), "label": label, "weight": pa.float64(), "codes": as_bytes}
    )

    def convert(rows: Rows) -> pa.RecordBatch:
        hashes = with_text_hashes(hasher(rows.codes), rows.texts if with_text else None)
        records = np.empty(len(rows), record)
        records["codes"] = rows.codes.T
        records["hash"] = hashes[:, None]
        data = pa.py_buffer(records.view(np.uint8))
        codes = pa.Array.from_buffers(as_bytes, len(rows), [None, data])
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        return pa.record_batch([hashes, rows.labels, weights, codes], layout)

    return pa.RecordBatchReader.from_batches(layout, map(convert, batches))
