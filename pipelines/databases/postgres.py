"""PostgreSQL, through ADBC."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..runtime.secrets import Address
from .base import Database, DeclaredType
from .postgres_dialect import DIALECT
from .postgres_transaction import PostgresTransaction, columns_of, driver
from .syntax import quote
from .tables import Table

DEFAULT_PORT = 5432
# A table reloaded this many times in a row, each between two of our statements, is left for later.
PINNING_TRIES = 5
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


class Postgres(Database):
    """A run reads through one transaction, which holds a snapshot and a lock on its tables."""

    dialect = DIALECT

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._snapshot: str | None = None
        self._source_snapshot: str | None = None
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
                + columns_of(table)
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
    def sharing_snapshot(self, source: Database) -> Iterator[None]:
        assert isinstance(source, Postgres)
        self._source_snapshot = source._snapshot
        try:
            yield
        finally:
            self._source_snapshot = None

    @contextmanager
    def writing(self, table: Table) -> Iterator[None]:
        with self.transaction() as transaction:
            transaction.run("SET LOCAL idle_in_transaction_session_timeout = 0")
            transaction.wait_for_lock(f"tan run {table}")
            yield

    @contextmanager
    def transaction(self, writing: Table | None = None) -> Iterator[PostgresTransaction]:
        with (
            self._naming_errors(),
            driver().connect(self.address.resolved, autocommit=True) as connection,
            connection.cursor() as cursor,
            PostgresTransaction(cursor, self._source_snapshot) as transaction,
        ):
            yield transaction

    @contextmanager
    def _reading(self) -> Iterator[PostgresTransaction]:
        """The pinned transaction or, on a worker, one that sees the same snapshot."""
        if self._pinned is not None:
            with self._naming_errors(), self._pinned.turn() as transaction:
                yield transaction
            return
        with self.transaction() as transaction:
            transaction.see(self._snapshot)
            transaction.run("SET TRANSACTION READ ONLY")
            transaction.run("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield transaction

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        errors = driver()
        try:
            yield
        except errors.Error as error:
            is_lasting = isinstance(error, errors.ProgrammingError | errors.DataError)
            kind = TanError if is_lasting else Unavailable
            # The driver's own error may quote the password, so it is not chained.
            raise kind(f"{self}: {self.address.redact(error)[:500]}") from None


class _SharedTransaction:
    """One transaction, at which threads take turns.

    A second connection would queue behind a reload that is itself waiting for this one's lock.
    """

    def __init__(self, transaction: PostgresTransaction) -> None:
        self._transaction = transaction
        self._lock = threading.Lock()
        transaction.run("SAVEPOINT pinned")

    @contextmanager
    def turn(self) -> Iterator[PostgresTransaction]:
        with self._lock:
            try:
                yield self._transaction
            finally:
                # A failed query must not end the snapshot, nor any query keep further locks.
                self._transaction.run("ROLLBACK TO SAVEPOINT pinned")


def _declared_type(field: pa.Field) -> str:
    """PostgreSQL's name for a type that Arrow has no equal of; otherwise empty."""
    if isinstance(field.type, pa.UuidType):
        return "uuid"
    metadata = field.metadata or {}
    if metadata.get(b"POSTGRESQL:type") == b"money":  # it passes for an int64
        return "money"
    in_metadata = metadata.get(b"ADBC:postgresql:typname", b"")
    return getattr(field.type, "type_name", None) or in_metadata.decode()
