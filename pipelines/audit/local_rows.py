"""A recount on this machine: the source is read into the audit's own DuckDB, as levels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..counting.contents import Contents
from ..counting.sampling import RowHasher
from ..databases.duckdb_dialect import DIALECT
from ..export.sql_text import with_clause
from ..registry.trained import Trained
from ..runtime.log import logged
from ..runtime.sql_files import read_sql
from ..sources.source import Source
from .blocks import MOST_CELLS, Block, slots_of
from .local_levels import LocalLevels
from .moments import NumberRows
from .partitions import Share
from .recount_sql import CELL_SUMS, counted_one_by_one, margins

BLOCKS_PER_QUERY = 16  # DuckDB holds the hash tables of a query's group-bys together
HASHED_ROWS = 2**17  # at a time
# Up to this many bits of key, DuckDB groups in an array and needs no hashing. A block's cell and
# its class are each rounded up to whole bits.
DIRECT_KEY_BITS = MOST_CELLS.bit_length() + 2


class LocalRows:
    """See `recount.Rows` for what each method does."""

    def __init__(self, connection: Any, trained: Trained, source: Source) -> None:
        self._connection = connection
        self._schema = trained.model.schema
        self._names = [partition.name for partition in source.partitions]
        LocalLevels(connection, trained).add(source)

    def contents(self) -> dict[str, Contents]:
        return dict(zip(self._names, self._contents("true"), strict=True))

    def first_contents(self, partition: str, rows: int) -> Contents:
        position = self._names.index(partition)
        return self._contents(f"partition = {position} AND place < {rows}")[position]

    def count(self, shares: Mapping[str, Share], blocks: Sequence[Block]) -> None:
        connection = self._connection
        if shares != dict.fromkeys(self._names, Share(1.0)):
            self._keep(shares)
        connection.execute(f"SET perfect_ht_threshold = {DIRECT_KEY_BITS}")
        slots = slots_of(self._schema)
        for start in range(0, len(blocks), BLOCKS_PER_QUERY):
            some = blocks[start : start + BLOCKS_PER_QUERY]
            steps = [
                counted_one_by_one(some, slots, "encoded", DIALECT),
                *margins(some, slots, DIALECT),
            ]
            query = f"{with_clause(steps, DIALECT)}\n{CELL_SUMS}"
            connection.execute(logged(f"INSERT INTO recounted_counts {query}"))

    def numbers(self, shares: Mapping[str, Share]) -> NumberRows:
        def run(query: str) -> list[pa.Array]:
            table = self._connection.sql(logged(query)).to_arrow_table()
            return [column.combine_chunks() for column in table.columns]

        return NumberRows("SELECT *, 0 AS part, class_index AS label FROM encoded", DIALECT, run)

    def _keep(self, shares: Mapping[str, Share]) -> None:
        layout = pa.schema(
            {"partition": pa.int32(), "decay": pa.float64(), "first_rows": pa.int64()}
        )
        kept = []
        for position, name in enumerate(self._names):
            if name in shares:
                kept.append({"partition": position, **vars(shares[name])})
        self._connection.register("trained_partitions", pa.Table.from_pylist(kept, layout))
        for table in ("encoded", "found_tokens"):
            self._connection.execute(logged(read_sql("recount/trained_rows").format(table=table)))

    def _contents(self, condition: str) -> list[Contents]:
        """Of the rows of each partition that meet a condition."""
        schema = self._schema
        hasher = RowHasher(schema)
        sizes = np.array([*schema.sizes, schema.target.size])[:, None]
        levels = [f"level{attribute}" for attribute in range(len(schema.variables))]
        columns = ", ".join([*levels, "class_index", "partition", "weight"])
        contents = [Contents() for _ in self._names]
        result = self._connection.sql(logged(f"SELECT {columns} FROM encoded WHERE {condition}"))
        for batch in result.to_arrow_reader(HASHED_ROWS):
            *found, owners, weights = (column.to_numpy() for column in batch.columns)
            codes = np.array(found, np.uint16)
            is_unknown = codes >= sizes.astype(np.uint16)
            codes[is_unknown] = 0
            has_unknown = np.logical_or.reduce(is_unknown)
            hashes = hasher(codes[:-1])
            for position in np.unique(owners).tolist():
                own = owners == position
                more = Contents.of(schema, hashes[own], codes[-1, own], weights[own])
                more.hash_sum += int(has_unknown[own].sum())  # no trained row was like these
                contents[position].add(more)
        return contents
