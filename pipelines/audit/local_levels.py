"""A source's rows as levels, encoded by SQL. Only the readers are shared with training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..databases.duckdb_dialect import DIALECT
from ..databases.syntax import literal
from ..encoding.roles import Roles
from ..encoding.sql import CategoryLookup, amount_expression, bin_expression
from ..registry.trained import Trained
from ..runtime.log import logged
from ..runtime.sql_files import read_sql
from ..sources.arrays import one_chunk


class LocalLevels:
    """Fills the tables `encoded` and `found_tokens` of sql/recount/tables.sql.

    A value that the model has no level for gets the number after the last level.
    """

    def __init__(self, connection: Any, trained: Trained) -> None:
        self._connection = connection
        self._trained = trained
        settings = trained.settings
        schema = trained.model.schema
        self._variables = (*schema.variables, schema.target)
        self._rows_so_far: Counter[int] = Counter()
        texts = tuple(settings.text)
        self.roles = Roles(
            settings.target, schema.names, texts, settings.weight, trained.lineage.read_as
        )
        columns = "".join(
            f"level{attribute} INTEGER, " for attribute in range(len(schema.variables))
        )
        connection.execute(logged(read_sql("recount/tables").format(columns=columns)))
        self._lookups: dict[int, CategoryLookup] = {}
        for position, variable in enumerate(self._variables):
            if variable.edges is None:
                lookup = self._lookups[position] = CategoryLookup(variable, DIALECT)
                connection.register(f"by_text{position}", _code_table(lookup.by_text))
                connection.register(f"by_key{position}", _code_table(lookup.by_key))

    def add(self, table: pa.Table, partition: int) -> int:
        """Encode the next batch of a partition, and give its number of rows."""
        connection = self._connection
        columns = {name: f"c{position}" for position, name in enumerate(table.column_names)}
        numbered = table.rename_columns(list(columns.values()))
        connection.register("batch", numbered.append_column("row", [np.arange(len(table))]))
        amounts = []
        levels = []
        joins = []
        for position, variable in enumerate(self._variables):
            column = columns[variable.name]
            if variable.edges is not None:
                amount = amount_expression(variable.type, column, DIALECT)
                amounts.append(f", {amount} AS amount{position}")
            level, join = self._level(position, column)
            levels.append(level)
            joins.append(join)
        weight = "1"
        if self.roles.weight:
            weight = amount_expression("number", columns[self.roles.weight], DIALECT)
        encode = read_sql("recount/encode").format(
            partition=partition,
            rows_so_far=self._rows_so_far[partition],
            attributes="".join(f"{level}, " for level in levels[:-1]),
            amounts="".join(amounts),
            label=levels[-1],
            weight=weight,
            joins=" ".join(joins),
        )
        [(added,)] = connection.execute(logged(encode)).fetchall()
        self._rows_so_far[partition] += added
        for name in self.roles.texts:
            self._add_tokens(name, one_chunk(table[name]))
        return len(table)

    def _level(self, position: int, column: str) -> tuple[str, str]:
        """SQL for a column's level, and the join that it needs."""
        variable = self._variables[position]
        no_level = str(variable.size)
        if variable.edges is not None:
            return bin_expression(variable, f"amount{position}", DIALECT, no_level), ""
        lookup = self._lookups[position]
        is_target = position == len(self._variables) - 1
        null = "NULL" if is_target else lookup.null(no_level)  # a row without a label is left out
        is_dropping = is_target and self._trained.settings.small_classes == "drop"
        unknown = "NULL" if is_dropping else no_level
        level = lookup.level("key", ["by_text.code", "by_key.code"], unknown)
        join = read_sql("recount/spellings").format(
            position=position,
            column=column,
            text=lookup.text("raw"),
            key=lookup.key("text"),
            level=level,
        )
        return f"coalesce(levels{position}.level, {null})", join

    def _add_tokens(self, name: str, texts: pa.Array) -> None:
        from ..encoding.tokens import Tokeniser  # it imports Polars, which is slow

        self._connection.register("words", Tokeniser.of(self._trained.settings)(texts).to_arrow())
        self._connection.execute(
            logged(
                f"INSERT INTO found_tokens SELECT partition, place, {literal(name)}, token, "
                "class_index, weight FROM words JOIN piece USING (row)"
            )
        )


def _code_table(codes: Mapping[str, int]) -> pa.Table:
    layout = pa.schema({"spelling": pa.string(), "code": pa.int32()})
    return pa.table([list(codes), list(codes.values())], layout)
