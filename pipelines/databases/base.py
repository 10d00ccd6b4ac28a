"""What tan asks of a database."""

from __future__ import annotations

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Literal

import pyarrow as pa

from ..runtime.log import logged
from ..runtime.secrets import Address
from .dialect import Dialect
from .syntax import quote

# Types that a database has, but that its driver gives as text.
DeclaredType = Literal["uuid", "decimal"]


class Transaction(ABC):
    """Statements that take effect together or not at all. Names come quoted."""

    def __init__(self, cursor: Any) -> None:
        self.cursor = cursor

    def run(self, sql: str) -> None:
        """Run a statement."""
        self.cursor.execute(logged(sql))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Run a query whose result is small."""
        self.run(sql)
        return list(self.cursor.fetchall())

    def has_rows(self, table: str, where: str = "true") -> bool:
        """Whether any row of a table meets a condition."""
        return bool(self.rows(f"SELECT 1 FROM {table} WHERE {where} LIMIT 1"))

    @abstractmethod
    def read(self, table: str) -> pa.Table:
        """All of a small table."""

    @abstractmethod
    def column_types(self, table: str) -> dict[str, str]:
        """The SQL type of each column of a table; empty if there is no such table."""

    @abstractmethod
    def types_of(self, rows: str) -> dict[str, str]:
        """The SQL type of each column of a named subquery."""

    @abstractmethod
    def survives_cast(self, rows: str, column: str, own_type: str, other_type: str) -> bool:
        """Whether every value of a column comes back unchanged from another type."""

    @abstractmethod
    def load(self, tables: Iterable[pa.Table]) -> str:
        """Put rows of one schema in a table that ends with the transaction, and give its name."""

    @abstractmethod
    def exclude_others(self, table: str) -> None:
        """Wait until no other transaction that asked this of the table is under way."""

    def create_table(self, table: str, types: Mapping[str, str]) -> None:
        """Make a table from which rows can later be deleted."""
        self.run(create_statement(table, types))

    def index(self, table: str, column: str) -> None:  # noqa: B027 (most engines need none)
        """Make it quick to find a new table's rows by a column."""

    def _temporary_name(self) -> str:
        return f"tan_incoming_{uuid.uuid4().hex[:12]}"


def create_statement(table: str, types: Mapping[str, str]) -> str:
    """The SQL that makes a table with these columns."""
    columns = ", ".join(f"{quote(name)} {sql_type}" for name, sql_type in types.items())
    return f"CREATE TABLE {table} ({columns})"


class Database(ABC):
    """One database: its connection, dialect, types, reading and writing.

    It can be pickled for a worker, which then makes connections of its own.
    """

    dialect: ClassVar[Dialect]
    row_digest: ClassVar[str]  # SQL for a number that depends on the whole row `t`
    # Whether writing takes all of it. Then workers cannot write, and a run that also reads from
    # it must do so through the same object.
    is_exclusive: ClassVar[bool] = False

    def __init__(self, address: Address) -> None:
        self.address = address

    def __str__(self) -> str:
        return str(self.address)

    @property
    def identity(self) -> str:
        """The same for every address of this database, and free of secrets."""
        return str(self)

    def exists(self) -> bool:
        """False if there is nothing to connect to until something is written."""
        return True

    @abstractmethod
    def table_names(self) -> list[str]:
        """The tables that a user may mean when naming none."""

    def select_all(self, table: str) -> str:
        """A query for every column of a quoted table that the user may read."""
        return f"SELECT * FROM {table}"

    @abstractmethod
    def pinned(self, select: str) -> AbstractContextManager[object]:
        """While this lasts, every read of what the query names sees the same rows."""

    @abstractmethod
    def stream(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        """A query's result, in batches of about `rows` rows where the driver allows."""

    @abstractmethod
    def schema(self, sql: str) -> pa.Schema:
        """The columns that a query would give."""

    @abstractmethod
    def declared_types(self, sql: str) -> dict[str, DeclaredType]:
        """The true types of a query's columns that, read as keys, come as text."""

    def expression(self, field: pa.Field, is_key: bool) -> str:
        """SQL that gives a column in a type that Arrow carries."""
        return quote(field.name)

    @abstractmethod
    def writing(self, table: str) -> AbstractContextManager[object]:
        """While this lasts, keep out other runs that would write to a quoted table."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Transaction]:
        """A transaction, committed if the block ends well."""


def without_null_types(table: pa.Table) -> pa.Table:
    """A column of nothing but nulls as text, since a table's column needs a type."""
    for position, field in enumerate(table.schema):
        if pa.types.is_null(field.type):
            table = table.set_column(position, field.name, table.column(position).cast(pa.string()))
    return table
