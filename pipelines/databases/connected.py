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
from .base import Database, Transaction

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

    def pinned(self, select: str) -> AbstractContextManager[object]:
        return self.holding()

    def stream(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        with self.connection() as connection, self.naming_errors():
            yield from self.fetch(connection, logged(sql), rows)

    def run(self, sql: str) -> None:
        """Run a statement by itself."""
        with self.connection() as connection, self.naming_errors():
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
                columns = [column.to_pylist() for column in batch.columns]
                rows += zip(*columns, strict=True)
        return rows

    def writing(self, table: str) -> AbstractContextManager[object]:
        raise TanError(f"{self}: cannot be written to")

    def transaction(self) -> AbstractContextManager[Transaction]:
        raise TanError(f"{self}: cannot be written to")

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
            kind = Unavailable if isinstance(error, OSError) or self.may_pass(error) else TanError
            # The driver's own error may quote the password, so it is not chained.
            raise kind(f"{self}: {self.address.redact(error)[:LONGEST_MESSAGE]}") from None

    def _discard(self, connection: Any) -> None:
        with suppress(Exception):  # a broken one must not hide the error that broke it
            self.disconnect(connection)


class _Pool:
    """Idle connections, and how many blocks want them kept. A worker gets an empty one."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.idle: list[Any] = []
        self.holders = 0

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Pool, ()
