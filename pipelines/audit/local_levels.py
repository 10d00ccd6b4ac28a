"""A source's rows as levels, encoded by SQL. Only the readers are shared with training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.schema import Ints

from ..databases.duckdb_dialect import DIALECT
from ..databases.syntax import literal
from ..encoding.roles import Roles
from ..encoding.sql import amount_expression, bin_expression
from ..registry.trained import Trained
from ..runtime.log import logged
from ..runtime.progress import advance
from ..runtime.sql_files import read_sql
from ..runtime.threads import in_order
from ..sources.arrays import one_chunk
from ..sources.request import Batch, Request
from ..sources.source import Source
from .local_categories import Categories
from .moments import gaussian_attributes


class LocalLevels:
    """Fills the tables `encoded` and `found_tokens` of sql/recount/tables.sql.

    A value that the model has no level for gets the number after the last level.
    """

    def __init__(self, connection: Any, trained: Trained) -> None:
        self._connection = connection
        self._trained = trained
        self._rows_so_far: Counter[int] = Counter()
        settings = trained.settings
        schema = trained.model.schema
        self._roles = Roles(
            settings.target,
            schema.columns(),
            tuple(settings.text),
            settings.weight,
            trained.lineage.read_as,
        )
        columns = "".join(f"level{place} USMALLINT, " for place in range(len(schema.variables)))
        self._gaussian = gaussian_attributes(trained)
        columns += "".join(f"number{place} DOUBLE, " for place in self._gaussian)
        connection.execute(logged(read_sql("recount/tables").format(columns=columns)))
        self._categories = {}
        for place, variable in enumerate(schema.variables):
            if variable.edges is None:
                size = variable.size
                self._categories[place] = Categories(connection, variable, place, size, size)
        self._no_label = schema.target.size + 1
        unseen = self._no_label if settings.small_classes == "drop" else schema.target.size
        place = len(schema.variables)
        self._classes = Categories(connection, schema.target, place, self._no_label, unseen)

    def add(self, source: Source) -> None:
        """Encode all of a source. Its partitions go by their positions."""
        for table, partitions in _gathered(source, self._roles.request()):
            self._add_batch(table, partitions)
            advance(len(table))

    def _add_batch(self, table: pa.Table, partitions: Ints) -> None:
        schema = self._trained.model.schema
        amounts = self._bins_and_weights(table)
        labels = self._classes.levels(one_chunk(table[self._roles.target]))
        has_weight = amounts["weight"].fill_null(0).to_numpy() > 0
        counted = np.flatnonzero((labels != self._no_label) & has_weight)
        columns = {"partition": partitions}
        for place, name in enumerate(schema.names):
            if place in self._categories:
                columns[f"level{place}"] = self._categories[place].levels(one_chunk(table[name]))
            else:
                columns[f"level{place}"] = amounts[f"level{place}"]
        for place in self._gaussian:
            columns[f"number{place}"] = amounts[f"amount{place}"]
        piece = pa.table({**columns, "class_index": labels, "weight": amounts["weight"]})
        if len(counted) < len(piece):
            piece = piece.take(counted)
        piece = piece.append_column("place", [self._next_places(partitions[counted])])
        self._connection.register("piece", piece.append_column("row", [counted]))
        self._connection.execute(
            logged("INSERT INTO encoded BY NAME SELECT * EXCLUDE row FROM piece")
        )
        for name in self._roles.texts:
            self._add_tokens(name, one_chunk(table[name]))

    def _bins_and_weights(self, table: pa.Table) -> pa.Table:
        """The levels of the binned attributes, any Gaussian amounts, and each row's weight."""
        inputs = {"row": np.arange(len(table))}
        weight = "1"
        if self._roles.weight:
            inputs["raw_weight"] = table[self._roles.weight]
            weight = amount_expression("number", "raw_weight", DIALECT)
        amounts = [f"CAST({weight} AS DOUBLE) AS weight"]
        levels = ["weight", *(f"amount{place}" for place in self._gaussian)]
        for place, variable in enumerate(self._trained.model.schema.variables):
            if variable.edges is not None:
                inputs[f"raw{place}"] = table[variable.column]
                amount = amount_expression(variable.type, f"raw{place}", DIALECT)
                amounts.append(f"{amount} AS amount{place}")
                level = bin_expression(variable, f"amount{place}", DIALECT, str(variable.size))
                levels.append(f"CAST({level} AS USMALLINT) AS level{place}")
        self._connection.register("batch", pa.table(inputs))
        query = f"SELECT {', '.join(levels)} FROM (SELECT {', '.join(amounts)} FROM batch)"
        return self._connection.sql(logged(query)).to_arrow_table()  # DuckDB keeps the rows' order

    def _next_places(self, partitions: Ints) -> Ints:
        """Each row's place among its partition's counted rows, from partitions that ascend."""
        places = [np.zeros(0, np.int64)]
        for partition, rows in zip(*np.unique(partitions, return_counts=True), strict=True):
            places.append(self._rows_so_far[partition] + np.arange(rows))
            self._rows_so_far[partition] += rows
        return np.concatenate(places)

    def _add_tokens(self, name: str, texts: pa.Array) -> None:
        from ..encoding.tokens import Tokeniser  # it imports Polars, which is slow

        self._connection.register("words", Tokeniser.of(self._trained.settings)(texts).to_arrow())
        self._connection.execute(
            logged(
                f"INSERT INTO found_tokens SELECT partition, place, {literal(name)}, token, "
                "class_index, weight FROM words JOIN piece USING (row)"
            )
        )


def _gathered(source: Source, request: Request) -> Iterator[tuple[pa.Table, Ints]]:
    """Batches with their rows' partitions. Small ones are joined, as a query has a fixed cost."""
    tables: list[pa.Table] = []
    owners: list[Ints] = []
    rows = 0
    for position, table in in_order(_read, _numbered_batches(source, request)):
        if tables and (rows + len(table) > request.rows or table.schema != tables[0].schema):
            yield pa.concat_tables(tables), np.concatenate(owners)
            tables = []
            owners = []
            rows = 0
        tables.append(table)
        owners.append(np.full(len(table), position, np.int32))
        rows += len(table)
    if tables:
        yield pa.concat_tables(tables), np.concatenate(owners)


def _numbered_batches(source: Source, request: Request) -> Iterator[tuple[int, Batch]]:
    for position, partition in enumerate(source.partitions):
        for batch in partition.batches(request):
            yield position, batch


def _read(numbered: tuple[int, Batch]) -> tuple[int, pa.Table]:
    position, batch = numbered
    return position, batch()
