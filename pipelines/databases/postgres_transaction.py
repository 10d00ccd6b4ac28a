"""A transaction of PostgreSQL's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Self

import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.extras import require
from ..runtime.log import logged
from .postgres_dialect import DIALECT, postgres_literal
from .syntax import quote
from .tables import Table
from .transaction import Rows, Transaction, require_distinct_names, unique_name, without_null_types

# A second connection's read queues behind a reload, which itself waits for this run: give up.
SECOND_LOCK_TIMEOUT = "60s"
_HOLDS_UNSIGNED = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
}


class PostgresTransaction(Transaction):
    """A context that commits if it ends well. Nothing outlasts it, because a pooler may hand its
    connection to another.

    The driver's own transactions would refuse to go back to a savepoint after an error.
    """

    moment_type = "timestamp with time zone"

    def __init__(self, cursor: Any, source_snapshot: str | None) -> None:
        super().__init__(DIALECT)
        self.cursor = cursor
        self._source_snapshot = source_snapshot
        self._staged: list[Table] = []

    def __enter__(self) -> Self:
        self.run("BEGIN")
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure is None:
            self._drop_staged_and_commit()
        elif self._staged:  # `stage` may have committed one
            with suppress(driver().Error):
                self.run("ROLLBACK AND CHAIN")
                self._drop_staged_and_commit()

    def run(self, sql: str) -> None:
        self.cursor.execute(logged(sql))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        self.run(sql)
        return list(self.cursor.fetchall())

    def see(self, snapshot: str | None) -> None:
        """Read in UTC from another transaction's snapshot or, without one, from a new one."""
        self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        if snapshot:
            self.run(f"SET TRANSACTION SNAPSHOT {postgres_literal(snapshot)}")
            self.run(f"SET LOCAL lock_timeout = '{SECOND_LOCK_TIMEOUT}'")
        self.run("SET LOCAL TimeZone = 'UTC'")

    def read(self, table: Table) -> pa.Table:
        self.run(f"SELECT * FROM {table}")
        return self.cursor.fetch_arrow_table()

    def column_types(self, table: Table) -> dict[str, str]:
        query = f"SELECT attname::text, format_type(atttypid, atttypmod) {columns_of(table)}"
        return dict(self.rows(query))

    def survives_cast(self, rows: Rows, name: str, other_type: str) -> bool:
        value = rows.values[name]
        there_and_back = self.cast(self.cast(value, other_type), rows.types[name])
        changed = f"{there_and_back} IS DISTINCT FROM {value}"
        self.run("SAVEPOINT trying")
        try:
            return not self.has_rows(rows.source, f"{rows.where} AND {changed}")
        except (driver().DataError, driver().ProgrammingError):
            self.run("ROLLBACK TO SAVEPOINT trying")
            return False

    def load(self, tables: Iterable[pa.Table]) -> Table:
        staged = self._new_table()
        uuids: list[str] = []
        for position, table in enumerate(tables):
            require_distinct_names(table.column_names, DIALECT)
            uuids = [field.name for field in table.schema if isinstance(field.type, pa.UuidType)]
            mode = "append" if position else "create"
            self.cursor.adbc_ingest(staged.name, _in_driver_types(table), mode, temporary=True)
        for column in map(quote, uuids):
            values = f"CAST(encode({column}, 'hex') AS uuid)"
            self.run(f"ALTER TABLE {staged} ALTER {column} TYPE uuid USING {values}")
        return staged

    def stage(self, select: str) -> Table:
        """The source's snapshot is too old to show the output, so it is left afterwards. A
        chained transaction keeps its connection, even behind a pooler."""
        staged = self._new_table()
        self.see(self._source_snapshot)
        self.run(f"CREATE TEMP TABLE {staged} AS {select}")
        self.run("COMMIT AND CHAIN")
        self.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        return staged

    def exclude_others(self, table: Table) -> None:
        self.wait_for_lock(f"tan write {table}")

    def wait_for_lock(self, name: str) -> None:
        """Take a lock that lasts as long as the transaction."""
        number = f"hashtextextended({postgres_literal(name)}, 0)"
        self.rows(f"SELECT pg_advisory_xact_lock({number})::text")

    def create_table(self, table: Table, types: Mapping[str, str]) -> None:
        try:
            super().create_table(table, types)
        except driver().ProgrammingError as error:
            statement = self.create_statement(table, types)
            cause = str(error).partition("\n")[0]
            raise TanError(f"{cause}: have someone who may do so run: {statement}") from None
        # Without this, a database that publishes all its tables refuses to delete rows.
        self.run(f"ALTER TABLE {table} REPLICA IDENTITY FULL")

    def index(self, table: Table, column: str) -> None:
        self.run(f"CREATE INDEX ON {table} USING hash ({quote(column)})")  # any length will do

    def _new_table(self) -> Table:
        self._staged.append(Table(DIALECT, f"tan_incoming_{unique_name()}"))
        return self._staged[-1]

    def _drop_staged_and_commit(self) -> None:
        for staged in self._staged:
            self.run(f"DROP TABLE IF EXISTS {staged}")
        self.run("COMMIT")


def driver() -> Any:
    """ADBC's module for PostgreSQL."""
    return require("adbc_driver_postgresql.dbapi", "postgres")


def columns_of(table: Table) -> str:
    """The end of a query on a table's columns in the catalog."""
    return (
        f"FROM pg_attribute WHERE attrelid = to_regclass({postgres_literal(str(table))}) "
        "AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
    )


def _in_driver_types(table: pa.Table) -> pa.Table:
    """The driver would wrap large unsigned numbers round, and drop nanoseconds, in silence."""
    table = without_null_types(table)
    for position, field in enumerate(table.schema):
        if isinstance(field.type, pa.UuidType):
            wanted = pa.binary()
        elif pa.types.is_timestamp(field.type):
            wanted = pa.timestamp("us", field.type.tz)
        else:
            wanted = _HOLDS_UNSIGNED.get(field.type, field.type)
        try:
            table = table.set_column(position, field.name, table.column(position).cast(wanted))
        except pa.ArrowInvalid as error:
            raise TanError(f"PostgreSQL cannot hold column {field.name!r}: {error}") from error
    return table
