"""PostgreSQL, through ADBC."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..runtime.extras import require
from ..runtime.secrets import Address
from .base import Database, DeclaredType, Transaction, create_statement, without_null_types
from .postgres_dialect import DIALECT, postgres_literal
from .syntax import literal, quote
from .tables import Table

DEFAULT_PORT = 5432
# A table reloaded this many times in a row, each between two of our statements, is left for later.
PINNING_TRIES = 5
# A worker's read queues behind a reload, which itself waits for this run: give up instead.
WORKER_LOCK_TIMEOUT = "60s"
# TRUNCATE and some forms of ALTER TABLE give a table a new file, which older snapshots see as
# empty. pg_class is read through the snapshot, but pg_relation_filenode gives the newest file.
_REWRITTEN_SINCE_SNAPSHOT = """SELECT count(*) FROM pg_locks LEFT JOIN pg_class ON oid = relation
WHERE pid = pg_backend_pid() AND locktype = 'relation'
  AND (oid IS NULL OR relfilenode NOT IN (0, pg_relation_filenode(relation)))"""
_AS_TEXT: dict[str, DeclaredType] = {"uuid": "uuid", "numeric": "decimal", "money": "decimal"}
# The driver wraps an infinite time round. These lie just outside Python's calendar, and so are
# read as infinite again.
_FINITE = """CASE {0} WHEN 'infinity' THEN '10000-01-01' WHEN '-infinity' THEN '0001-12-31 BC'
ELSE {0} END"""
_HOLDS_UNSIGNED = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
}


class Postgres(Database):
    """A run reads through one transaction, which holds a snapshot and a lock on its tables."""

    dialect = DIALECT

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._snapshot: str | None = None
        self._pinned: _SharedTransaction | None = None

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_pinned": None}

    @property
    def identity(self) -> str:
        """The host, port and database; who logs in does not matter."""
        url = urlsplit("//" + self.address.resolved.partition("://")[2].rpartition("@")[2])
        return f"postgresql://{url.netloc.removesuffix(f':{DEFAULT_PORT}')}{url.path}"

    def table_names(self) -> list[str]:
        with self._reading() as transaction:
            query = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'"
            return sorted(name for (name,) in transaction.rows(query))

    def select_all(self, table: Table) -> str:
        """Under grants on single columns, `SELECT *` would be refused."""
        with self._reading() as transaction:
            columns = transaction.rows(
                "SELECT attname::text, has_column_privilege(attrelid, attnum, 'SELECT') "
                + _columns_of(str(table))
            )
        readable = [quote(name) for name, may_read in columns if may_read]
        if len(readable) in (0, len(columns)):
            return super().select_all(table)
        return f"SELECT {', '.join(readable)} FROM {table}"

    @contextmanager
    def pinned(self, select: str) -> Iterator[None]:
        for _ in range(PINNING_TRIES):
            with self._reading() as transaction:
                transaction.rows(f"SELECT 1 FROM ({select}) AS t LIMIT 0")  # takes the locks
                if transaction.rows(_REWRITTEN_SINCE_SNAPSHOT) != [(0,)]:
                    continue
                [(self._snapshot,)] = transaction.rows("SELECT pg_export_snapshot()")
                self._pinned = _SharedTransaction(transaction)
                try:
                    yield
                finally:
                    self._pinned = self._snapshot = None
                return
        raise Unavailable(f"{self}: the table keeps being reloaded; run again")

    def stream(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        with self._reading() as transaction:
            transaction.run(sql)
            with transaction.cursor.fetch_record_batch() as batches:
                yield from batches

    def schema(self, sql: str) -> pa.Schema:
        with self._reading() as transaction:
            transaction.run(f"SELECT * FROM ({sql}) AS t LIMIT 0")
            return transaction.cursor.fetch_arrow_table().schema

    def declared_types(self, schema: pa.Schema) -> dict[str, DeclaredType]:
        names = {field.name: _declared_type(field) for field in schema}
        return {column: _AS_TEXT[name] for column, name in names.items() if name in _AS_TEXT}

    def expression(self, field: pa.Field, is_key: bool) -> str:
        name = quote(field.name)
        declared = _declared_type(field)
        if declared == "money":  # the driver would give cents
            return f"CAST(CAST({name} AS numeric) AS text)"
        if not is_key and (pa.types.is_date(field.type) or pa.types.is_timestamp(field.type)):
            return _FINITE.format(name)
        if pa.types.is_interval(field.type):
            return f"CAST(extract(epoch FROM {name}) AS double precision)"
        is_opaque = isinstance(field.type, pa.BaseExtensionType) or pa.types.is_binary(field.type)
        if declared or is_opaque:
            return f"CAST({name} AS text)"
        return name

    def bytes_of(self, text: str) -> str:
        return f'CAST({text} AS text) COLLATE "C"'

    def row_hash(self, schema: pa.Schema) -> str:
        return "CAST(hashtextextended(CAST(ROW(t.*) AS text), 0) AS numeric)"

    @contextmanager
    def writing(self, table: str) -> Iterator[None]:
        with self.transaction() as transaction:
            transaction.run("SET LOCAL idle_in_transaction_session_timeout = 0")
            _wait_for_lock(transaction, f"tan run {table}")
            yield

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        driver = _driver()
        with (
            self._naming_errors(),
            driver.connect(self.address.resolved, autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            # The driver's own transactions refuse to go back to a savepoint after an error.
            transaction = _PostgresTransaction(cursor)
            transaction.run("BEGIN")
            yield transaction
            for statement in transaction.at_commit:
                transaction.run(statement)
            transaction.run("COMMIT")

    @contextmanager
    def _reading(self) -> Iterator[Transaction]:
        """The pinned transaction or, on a worker, one that sees the same snapshot."""
        if self._pinned is not None:
            with self._naming_errors(), self._pinned.turn() as transaction:
                yield transaction
            return
        with self.transaction() as transaction:
            transaction.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            if self._snapshot:
                transaction.run(f"SET TRANSACTION SNAPSHOT {literal(self._snapshot)}")
                transaction.run(f"SET LOCAL lock_timeout = '{WORKER_LOCK_TIMEOUT}'")
            transaction.run("SET LOCAL TimeZone = 'UTC'")
            transaction.run("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield transaction

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        driver = _driver()
        try:
            yield
        except driver.Error as error:
            kind = TanError if isinstance(error, driver.ProgrammingError) else Unavailable
            # The driver's own error may quote the password, so it is not chained.
            raise kind(f"{self}: {self.address.redact(error)[:500]}") from None


class _SharedTransaction:
    """One transaction, at which threads take turns.

    A second connection would queue behind a reload that is itself waiting for this one's lock.
    """

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._lock = threading.Lock()
        transaction.run("SAVEPOINT pinned")

    @contextmanager
    def turn(self) -> Iterator[Transaction]:
        with self._lock:
            try:
                yield self._transaction
            finally:
                # A failed query must not end the snapshot, nor any query keep further locks.
                self._transaction.run("ROLLBACK TO SAVEPOINT pinned")


class _PostgresTransaction(Transaction):
    """Nothing outlasts the transaction, because a pooler may hand its connection to another."""

    def __init__(self, cursor: Any) -> None:
        super().__init__(cursor)
        self.at_commit: list[str] = []

    def read(self, table: str) -> pa.Table:
        self.run(f"SELECT * FROM {table}")
        return self.cursor.fetch_arrow_table()

    def column_types(self, table: str) -> dict[str, str]:
        query = f"SELECT attname::text, format_type(atttypid, atttypmod) {_columns_of(table)}"
        return dict(self.rows(query))

    def types_of(self, rows: str) -> dict[str, str]:
        name = self._temporary_name()
        self.run(f"CREATE TEMP TABLE {name} ON COMMIT DROP AS SELECT * FROM {rows} WITH NO DATA")
        return self.column_types(name)

    def survives_cast(self, rows: str, column: str, own_type: str, other_type: str) -> bool:
        there_and_back = f"CAST(CAST({column} AS {other_type}) AS {own_type})"
        self.run("SAVEPOINT trying")
        try:
            return not self.has_rows(rows, f"{there_and_back} IS DISTINCT FROM {column}")
        except (_driver().DataError, _driver().ProgrammingError):
            self.run("ROLLBACK TO SAVEPOINT trying")
            return False

    def load(self, tables: Iterable[pa.Table]) -> str:
        name = self._temporary_name()
        uuids: list[str] = []
        for position, table in enumerate(tables):
            for column in filter(DIALECT.is_too_long, table.column_names):
                raise TanError(f"PostgreSQL would cut the column name {column!r} short")
            uuids = [field.name for field in table.schema if isinstance(field.type, pa.UuidType)]
            mode = "append" if position else "create"
            self.cursor.adbc_ingest(name, _in_driver_types(table), mode, temporary=True)
        columns = []
        for column in self.column_types(name):
            as_uuid = f"CAST(encode({quote(column)}, 'hex') AS uuid) AS " if column in uuids else ""
            columns.append(as_uuid + quote(column))
        self.at_commit.append(f"DROP TABLE {name}")
        return f"(SELECT {', '.join(columns)} FROM {name}) AS {name}"

    def exclude_others(self, table: str) -> None:
        _wait_for_lock(self, f"tan write {table}")

    def create_table(self, table: str, types: Mapping[str, str]) -> None:
        try:
            super().create_table(table, types)
        except _driver().ProgrammingError as error:
            statement = create_statement(table, types)
            cause = str(error).partition("\n")[0]
            raise TanError(f"{cause}: have someone who may do so run: {statement}") from None
        # Without this, a database that publishes all its tables refuses to delete rows.
        self.run(f"ALTER TABLE {table} REPLICA IDENTITY FULL")

    def index(self, table: str, column: str) -> None:
        self.run(f"CREATE INDEX ON {table} USING hash ({quote(column)})")  # any length will do


def _driver() -> Any:
    return require("adbc_driver_postgresql.dbapi", "postgres")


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


def _wait_for_lock(transaction: Transaction, name: str) -> None:
    number = f"hashtextextended({postgres_literal(name)}, 0)"
    transaction.rows(f"SELECT pg_advisory_xact_lock({number})::text")


def _columns_of(table: str) -> str:
    return (
        f"FROM pg_attribute WHERE attrelid = to_regclass({postgres_literal(table)}) "
        "AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
    )


def _declared_type(field: pa.Field) -> str:
    """PostgreSQL's name for a type that Arrow has no equal of; otherwise empty."""
    if isinstance(field.type, pa.UuidType):
        return "uuid"
    metadata = field.metadata or {}
    if metadata.get(b"POSTGRESQL:type") == b"money":  # it passes for an int64
        return "money"
    in_metadata = metadata.get(b"ADBC:postgresql:typname", b"")
    return getattr(field.type, "type_name", None) or in_metadata.decode()
