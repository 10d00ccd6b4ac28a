"""What the databases without snapshots share: connections, statements and errors."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, ClassVar

import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..runtime.log import logged
from ..runtime.secrets import Address
from .base import Database, as_tuples
from .lease import Lease
from .plain_types import plain_type
from .staging import StagingTransaction
from .tables import Table

LONGEST_MESSAGE = 500  # characters of a driver's error; the rest is a query or a stack trace
SMALL_BATCH_ROWS = 4096


class Connected(Database):
    """A subclass says how to connect, to run a statement and to fetch.

    While it is pinned or being written, connections are kept and used again.
    """

    has_snapshots = False
    is_exclusive = True
    shares_connection: ClassVar[bool] = False  # whether one serves all threads at once

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._pool = _Pool()

    @abstractmethod
    def connect(self) -> Any:
        """A new connection of the driver's."""

    def disconnect(self, connection: Any) -> None:
        """Close a connection, which undoes whatever it has not committed."""
        connection.close()

    @abstractmethod
    def execute(self, connection: Any, sql: str) -> None:
        """Have the driver run a statement."""

    @abstractmethod
    def fetch(self, connection: Any, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        """Have the driver run a query."""

    @abstractmethod
    def may_pass(self, error: Exception) -> bool:
        """Whether another try might go without this error of the driver's."""

    @abstractmethod
    def names_beside(self, table: Table) -> list[str]:
        """The tables and views in a table's schema."""

    @abstractmethod
    def new_transaction(self, connection: Any, writing: Table | None) -> StagingTransaction:
        """A transaction of this database's own kind."""

    def stands_in_for(self, twin: Database) -> bool:
        """Another login may have other rights."""
        return self.address.resolved == twin.address.resolved

    def table_names(self) -> list[str]:
        return sorted(self.names_beside(Table(self.dialect, "")))

    def pinned(self, select: str) -> AbstractContextManager[object]:
        return self.holding()

    def stream(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        with self.connection() as connection, self.naming_errors():
            yield from self.fetch(connection, logged(sql), rows)

    def run(self, sql: str) -> None:
        with self.connection() as connection:
            self.run_on(connection, sql)

    def run_on(self, connection: Any, sql: str) -> None:
        """Run a statement on a given connection."""
        with self.naming_errors():
            self.execute(connection, logged(sql))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Run a query whose result is small."""
        with self.connection() as connection:
            return self.rows_on(connection, sql)

    def rows_on(self, connection: Any, sql: str) -> list[tuple[Any, ...]]:
        """Run a query whose result is small, on a given connection."""
        rows: list[tuple[Any, ...]] = []
        with self.naming_errors():
            for batch in self.fetch(connection, logged(sql), SMALL_BATCH_ROWS):
                rows += as_tuples(batch)
        return rows

    def holds(self, arrow_type: pa.DataType) -> bool:
        return plain_type(arrow_type) is not None

    @contextmanager
    def writing(self, table: Table) -> Iterator[None]:
        with self.locked(table), self.holding():
            with self.transaction(table):
                pass  # it begins by clearing up after any killed run
            yield

    def locked(self, table: Table) -> AbstractContextManager[object]:
        """Wait for the lock on a table, and hold it."""
        return self._leased(table)

    @contextmanager
    def _leased(self, table: Table) -> Iterator[None]:
        with self.holding(), Lease(self, table) as lease:
            self._pool.leases[table] = lease
            try:
                yield
            finally:
                del self._pool.leases[table]

    def require_lock(self, table: Table) -> None:
        """Raise if the lock on a table has been lost."""
        if table in self._pool.leases:
            self._pool.leases[table].require()

    @contextmanager
    def transaction(self, writing: Table | None = None) -> Iterator[StagingTransaction]:
        transaction = None
        with self.holding():
            try:
                with self.connection() as connection:
                    transaction = self.new_transaction(connection, writing)
                    if writing:
                        self.require_lock(writing)
                        transaction.recover()
                    yield transaction
                    transaction.drop_staged()
            finally:
                if transaction and transaction.staged:
                    # The first connection is closed by now, so this cannot commit its work.
                    with suppress(TanError), self.connection() as transaction.connection:
                        transaction.drop_staged()

    def tables_for(self, table: Table, purpose: str) -> list[Table]:
        """The short-lived tables that runs have made for a purpose while writing this one."""
        prefix = table.prefix(purpose)
        return [table.beside(name) for name in self.names_beside(table) if name.startswith(prefix)]

    @contextmanager
    def holding(self) -> Iterator[None]:
        pool = self._pool
        with pool.lock:
            pool.holders += 1
        try:
            yield
        finally:
            with pool.lock:
                pool.holders -= 1
                while pool.idle and not pool.holders:
                    self._discard(pool.idle.pop())

    @contextmanager
    def connection(self) -> Iterator[Any]:
        """A connection for this thread. After an error it is closed, as it may be broken."""
        pool = self._pool
        with self.holding():
            with pool.lock, self.naming_errors():
                if not pool.idle:
                    pool.idle.append(self.connect())
                connection = pool.idle[-1] if self.shares_connection else pool.idle.pop()
            if self.shares_connection:
                yield connection
                return
            try:
                yield connection
            except BaseException:
                self._discard(connection)
                raise
            with pool.lock:
                pool.idle.append(connection)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Turn a driver's error into one that names this database, and none of its secrets."""
        try:
            yield
        except (TanError, MemoryError):
            raise
        except Exception as error:
            message = f"{self}: {self.address.redact(error)[:LONGEST_MESSAGE]}"
            # The driver's own error may quote the password, so it is not chained.
            if isinstance(error, OSError) or self.may_pass(error):
                raise Unavailable(f"{message} (this may pass: run again)") from None
            raise TanError(message) from None

    def _discard(self, connection: Any) -> None:
        with suppress(Exception):  # a broken one must not hide the error that broke it
            self.disconnect(connection)


class _Pool:
    """Idle connections, how many blocks want them kept, and locks. A worker gets an empty one."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.idle: list[Any] = []
        self.holders = 0
        self.leases: dict[Table, Lease] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Pool, ()
