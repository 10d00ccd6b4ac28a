"""Bootstrap replicates of encoded rows, as Poisson weights."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from tan_core.counts import Scope
from tan_core.inference import code_type
from tan_core.sample import Sample, patterns_per_class
from tan_core.schema import Floats, Schema

from .counting import Rows, count_rows, split_tables, table_shapes
from .engine import connect
from .sampling import RowHasher, sample_rows
from .scratch import Scratch
from .sql_files import read_sql


class Patterns:
    """The distinct rows with their copies, kept in a scratch so that no bag reads the source."""

    def __init__(self, rows: Iterable[Rows], schema: Schema) -> None:
        self.schema = schema
        hasher, scratch, dtype = RowHasher(schema), Scratch(), code_type(schema.sizes)
        width = len(schema.variables)
        packed = pa.binary(width * dtype.itemsize)
        label = pa.from_numpy_dtype(schema.target.dtype)
        layout = pa.schema(
            {"hash": pa.uint64(), "label": label, "weight": pa.float64(), "codes": packed}
        )

        def arrow(piece: Rows) -> pa.RecordBatch:
            data = pa.py_buffer(np.ascontiguousarray(piece.codes.T))
            codes = pa.Array.from_buffers(packed, len(piece), [None, data])
            weights = np.ones(len(piece)) if piece.weights is None else piece.weights
            return pa.record_batch([hasher(piece.codes), piece.labels, weights, codes], layout)

        self.kept = []
        with connect() as connection:
            connection.register(
                "encoded", pa.RecordBatchReader.from_batches(layout, map(arrow, rows))
            )
            for batch in connection.sql(read_sql("counts/patterns")).to_arrow_reader(2**17):
                data = batch["codes"].cast(packed).buffers()[1]
                codes = np.frombuffer(data, dtype, len(batch) * width).reshape(-1, width).T.copy()
                rest = (batch[name].to_numpy().copy() for name in ("label", "copies", "weight"))
                self.kept.append([scratch.keep_array(array) for array in (codes, *rest)])


class Replicate:
    """A count source in which each row appears a Poisson(1) number of times."""

    def __init__(self, patterns: Patterns, seed: int, bag: int) -> None:
        self.patterns, self.seed, self.schema = patterns, (seed, bag), patterns.schema

    def _rows(self) -> Iterator[Rows]:
        random = np.random.default_rng(self.seed)
        for kept in self.patterns.kept:
            codes, labels, copies, weights = (load() for load in kept)
            unit = np.minimum(weights / copies, 1)  # a weight of 5 is five rows; of 0.2, one
            drawn = random.poisson(weights / unit) * unit
            rows = np.flatnonzero(drawn)
            yield Rows(codes.take(rows, axis=1), labels[rows], drawn[rows])

    def counts(self, scopes: Sequence[Scope]) -> list[Floats]:
        flat = count_rows(self._rows(), self.schema, scopes) if scopes else np.zeros(0)
        return split_tables(flat, table_shapes(self.schema, scopes))

    def sample(self) -> Sample:
        return sample_rows(self._rows(), self.schema, patterns_per_class(self.schema))
