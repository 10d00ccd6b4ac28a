"""A source's rows as levels, encoded by SQL. Only the readers are shared with training."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.schema import Variable

from ..databases.dialect import literal
from ..databases.duckdb_file import DIALECT
from ..encoding.roles import Roles
from ..encoding.sql import amount_expression, bin_expression, text_expression
from ..registry.trained import Trained
from ..runtime.log import logged
from ..runtime.sql_files import read_sql
from ..sources.arrays import NO_AMOUNT, column_type, one_chunk

_NEEDLESS_ENDING = r"\.0+$|( 00:00:00)?\+00$| 00:00:00$|^-?nan$"  # of a number or time as text


class SourceRows:
    """Fills the tables `encoded` and `found_tokens` of sql/counts/recount_tables.sql.

    A value that the model has no level for gets level -1.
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
        columns = "".join(f"a{attribute} INTEGER, " for attribute in range(len(schema.variables)))
        connection.execute(logged(read_sql("counts/recount_tables").format(columns=columns)))
        for position, variable in enumerate(self._variables):
            if variable.edges is None:
                known = {"value": list(variable.codes), "level": list(variable.codes.values())}
                connection.register(f"known{position}", pa.table(known))

    def add(self, table: pa.Table, partition: int) -> int:
        """Encode the next batch of a partition, and give its number of rows."""
        connection = self._connection
        columns = {name: f"c{position}" for position, name in enumerate(table.column_names)}
        numbered = table.rename_columns(list(columns.values()))
        connection.register("batch", numbered.append_column("row", [np.arange(len(table))]))
        levels = []
        joins = []
        for position, variable in enumerate(self._variables):
            stored_type = table.schema.field(variable.name).type
            level, join = self._level(position, variable, columns[variable.name], stored_type)
            levels.append(level)
            joins.append(join)
        weight = f"CAST({columns[self.roles.weight]} AS DOUBLE)" if self.roles.weight else "1"
        encode = read_sql("counts/encode").format(
            partition=partition,
            rows_so_far=self._rows_so_far[partition],
            attributes="".join(f"{level}, " for level in levels[:-1]),
            label=levels[-1],
            weight=weight,
            joins=" ".join(joins),
        )
        [(added,)] = connection.execute(logged(encode)).fetchall()
        self._rows_so_far[partition] += added
        for name in self.roles.texts:
            self._add_tokens(name, one_chunk(table[name]))
        return len(table)

    def _level(
        self, position: int, variable: Variable, column: str, stored_type: pa.DataType
    ) -> tuple[str, str]:
        """SQL for a column's level, and the join that it needs."""
        if variable.edges is not None:
            amount = amount_expression(variable, _amount(column, stored_type), DIALECT)
            return bin_expression(variable, amount, DIALECT, unobserved="-1"), ""
        text = text_expression("raw", DIALECT)
        if column_type(stored_type) in ("number", "timestamp"):
            text = f"nullif(regexp_replace({text}, '{_NEEDLESS_ENDING}', ''), '')"
        if variable is self._variables[-1]:
            null = "NULL"  # a row without a label
        else:
            null = str(variable.null_code) if variable.has_null else "-1"
        spelled = f"SELECT raw, {text} AS value FROM (SELECT DISTINCT {column} AS raw FROM batch)"
        join = (
            f"LEFT JOIN (SELECT raw, coalesce(level, -1) AS level FROM ({spelled}) LEFT JOIN "
            f"known{position} USING (value) WHERE value IS NOT NULL) AS m{position} "
            f"ON m{position}.raw = {column}"
        )
        return f"coalesce(m{position}.level, {null})", join

    def _add_tokens(self, name: str, texts: pa.Array) -> None:
        from ..encoding.tokens import Tokeniser  # it imports Polars, which is slow

        self._connection.register("words", Tokeniser.of(self._trained.settings)(texts).to_arrow())
        self._connection.execute(
            logged(
                f"INSERT INTO found_tokens SELECT partition, place, {literal(name)}, token, "
                "class_index, weight FROM words JOIN piece USING (row)"
            )
        )


def _amount(column: str, stored_type: pa.DataType) -> str:
    """The column in a form that can be cast to a number or a date."""
    if column_type(stored_type) == "text":
        markers = ", ".join(map(literal, sorted(NO_AMOUNT)))
        return f"CASE WHEN lower(trim({column})) NOT IN ({markers}) THEN {column} END"
    is_span = pa.types.is_duration(stored_type) or pa.types.is_time(stored_type)
    return f"epoch({column})" if is_span else column
