"""Writing to ClickHouse, which replaces a partition of a MergeTree table in one step."""

from __future__ import annotations

import re
from collections.abc import Mapping

import pyarrow as pa

from tan_core.errors import TanError

from .clickhouse_dialect import DIALECT
from .journal import JournaledTransaction
from .plain_types import INSTANT, LOCAL_TIME
from .tables import SLOT, Table

_ENGINE = "ENGINE = MergeTree ORDER BY tuple()"
# ClickHouse Cloud makes the second when asked for the first. Other engines merge rows away, or
# cannot take a partition from a table like themselves.
_SAFE_ENGINES = ("MergeTree", "SharedMergeTree")
_WRAPPERS = re.compile(r"(?:LowCardinality|Nullable)\((.*)\)")
_NEVER_NULL = ("Array", "Map", "Tuple")


class ClickHouseTransaction(JournaledTransaction):
    """Types are named without `Nullable`, which every column and cast is given."""

    moment_type = "DateTime64(6, 'UTC')"
    text_type = "String"
    sql_types = {
        pa.bool_(): "Bool",
        pa.int64(): "Int64",
        pa.float64(): "Float64",
        pa.string(): text_type,
        pa.date32(): "Date32",
        LOCAL_TIME: moment_type,
        INSTANT: moment_type,
    }

    def all_column_types(self, table: Table) -> dict[str, str]:
        columns = self.rows(
            f"SELECT name, type FROM system.columns WHERE database = {database_of(table)} "
            f"AND table = {DIALECT.literal(table.name)} ORDER BY position"
        )
        return {name: bare_type(sql_type) for name, sql_type in columns}

    def insert(self, table: Table, rows: pa.Table) -> None:
        data = pa.BufferOutputStream()
        with pa.ipc.new_stream(data, rows.schema) as writer:
            writer.write_table(rows)
        block = data.getvalue().to_pybytes()
        self.connection.raw_insert(str(table), insert_block=block, fmt="ArrowStream")

    def cast(self, value: str, sql_type: str) -> str:
        return super().cast(value, _nullable(sql_type))

    def column_definition(self, name: str, sql_type: str) -> str:
        return super().column_definition(name, sql_type if name == SLOT else _nullable(sql_type))

    def create_statement(self, table: Table, types: Mapping[str, str]) -> str:
        return f"{super().create_statement(table, types)} {_ENGINE}"

    def create_as_statement(self, table: Table, select: str) -> str:
        return f"CREATE TABLE {table} {_ENGINE} AS {select}"

    def create_slotted(self, table: Table, types: Mapping[str, str]) -> None:
        statement = self.create_statement(table, {**types, SLOT: self.text_type})
        self.run(f"{statement} PARTITION BY {SLOT}")

    def create_twin(self, staged: Table, table: Table) -> None:
        self.run(f"CREATE TABLE {staged} AS {table}")

    def replace_slot(self, table: Table, slot: str, staged: Table) -> None:
        self.run(f"ALTER TABLE {table} REPLACE PARTITION {DIALECT.literal(slot)} FROM {staged}")

    def drop_slot(self, table: Table, slot: str) -> None:
        self.run(f"ALTER TABLE {table} DROP PARTITION {DIALECT.literal(slot)}")

    def drop(self, table: Table) -> None:
        """Otherwise its data is deleted minutes later, by a process that may be gone by then."""
        self.run(f"DROP TABLE IF EXISTS {table} SYNC")

    def widen(self, table: Table, name: str, sql_type: str) -> None:
        self.run(f"ALTER TABLE {table} MODIFY COLUMN {self.column_definition(name, sql_type)}")

    def index(self, table: Table, column: str) -> None:
        self.run(f"ALTER TABLE {table} ADD INDEX tan_index {DIALECT.quote(column)} TYPE minmax")

    def require_safe(self, table: Table) -> None:
        [(engine, partition_key)] = self.rows(
            f"SELECT engine, partition_key FROM system.tables "
            f"WHERE database = {database_of(table)} AND name = {DIALECT.literal(table.name)}"
        )
        if engine not in _SAFE_ENGINES or partition_key != SLOT:
            raise TanError(
                f"{self.database} table {table}: its rows cannot be replaced in one step: it must "
                f"be a MergeTree with a String column {SLOT} and PARTITION BY {SLOT}, or be left "
                "for tan to make"
            )

    def replace_table(self, table: Table, staged: Table) -> None:
        self.run(f"CREATE OR REPLACE TABLE {table} {_ENGINE} AS SELECT * FROM {staged}")


def database_of(table: Table) -> str:
    """SQL for the name of the database that a table is in."""
    return DIALECT.literal(table.places[-1]) if table.places else "currentDatabase()"


def bare_type(sql_type: str) -> str:
    """A type without the wrappers that leave its values as they are."""
    while _WRAPPERS.fullmatch(sql_type):
        sql_type = _WRAPPERS.sub(r"\1", sql_type)
    return sql_type


def _nullable(sql_type: str) -> str:
    return sql_type if sql_type.startswith(_NEVER_NULL) else f"Nullable({sql_type})"
