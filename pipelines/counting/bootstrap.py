"""Bootstrap replicates of encoded rows, as Poisson weights."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from tan_core.counts import Scope
from tan_core.inference import code_type
from tan_core.sample import Sample, patterns_per_class
from tan_core.schema import Floats, Schema

from ..runtime.engine import connect
from ..runtime.log import logged
from ..runtime.spool import Spool
from ..runtime.sql_files import read_sql
from .flat_tables import split_tables, table_shapes
from .group_by import JOINED_ROWS, GroupBy
from .rows import Rows
from .sampling import RowHasher, sample_rows


class Patterns:
    """The distinct rows with their copies, spooled so that no bag reads the source."""

    def __init__(self, batches: Iterable[Rows], schema: Schema) -> None:
        self.schema = schema
        self.group_by = GroupBy()
        # For each batch: its codes, labels, copies and summed weights.
        self.spooled: list[list[Callable[[], np.ndarray]]] = []
        spool = Spool()
        code = code_type(schema.sizes)
        width = len(schema.variables)
        row_of_codes = pa.binary(width * code.itemsize)
        with connect() as connection:
            connection.register("encoded", _as_arrow(batches, schema, row_of_codes))
            distinct = connection.sql(logged(read_sql("counts/patterns")))
            for batch in distinct.to_arrow_reader(JOINED_ROWS):
                data = batch["codes"].cast(row_of_codes).buffers()[1]
                by_row = np.frombuffer(data, code, len(batch) * width).reshape(-1, width)
                arrays = [by_row.T]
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
        return sample_rows(self._rows(), self._schema, patterns_per_class(self._schema))

    def _rows(self) -> Iterator[Rows]:
        """The same draw on every pass."""
        random = np.random.default_rng(self._seed)
        for loaders in self._patterns.spooled:
            codes, labels, copies, weights = (load() for load in loaders)
            one_row = np.minimum(weights / copies, 1)  # a weight of 5 is five rows; of 0.2, one
            drawn = random.poisson(weights / one_row) * one_row
            rows = np.flatnonzero(drawn)
            yield Rows(codes.take(rows, axis=1), labels[rows], drawn[rows])


def _as_arrow(
    batches: Iterable[Rows], schema: Schema, row_of_codes: pa.DataType
) -> pa.RecordBatchReader:
    """The rows as DuckDB takes them, with each row's codes as one string of bytes."""
    hasher = RowHasher(schema)
    label = pa.from_numpy_dtype(schema.target.dtype)
    layout = pa.schema(
        {"hash": pa.uint64(), "label": label, "weight": pa.float64(), "codes": row_of_codes}
    )

    def convert(rows: Rows) -> pa.RecordBatch:
        data = pa.py_buffer(np.ascontiguousarray(rows.codes.T))
        codes = pa.Array.from_buffers(row_of_codes, len(rows), [None, data])
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        return pa.record_batch([hasher(rows.codes), rows.labels, weights, codes], layout)

    return pa.RecordBatchReader.from_batches(layout, map(convert, batches))
