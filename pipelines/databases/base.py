"""What tan asks of a database."""

from __future__ import annotations

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Literal

import pyarrow as pa

from ..runtime.log import logged
from ..runtime.secrets import Address
from .dialect import Dialect
from .syntax import quote, split_table_name
from .tables import Table

# Types that a database has, but that its driver gives as text.
DeclaredType = Literal["uuid", "decimal"]
DECLARED = b"declared"  # the key of such a type in a field's metadata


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
    has_snapshots: ClassVar[bool] = True  # if not, readers must look out for changes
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

    def table(self, name: str) -> Table:
        """The table that a user means by `name` or `schema.name`."""
        *places, own_name = split_table_name(name)
        return Table(self.dialect, own_name, tuple(places))

    def select_all(self, table: Table) -> str:
        """A query for every column of a table that the user may read."""
        return f"SELECT * FROM {table}"

    def holding(self) -> AbstractContextManager[object]:
        """While this lasts, connections that are costly to make are kept for further use."""
        return nullcontext()

    @abstractmethod
    def pinned(self, select: str) -> AbstractContextManager[object]:
        """While this lasts, reads share a connection and, if the database has snapshots, see
        the same rows of whatever the query names."""

    @abstractmethod
    def stream(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        """A query's result, in batches of about `rows` rows where the driver allows."""

    def stream_as(
        self, sql: str, rows: int, fields: Sequence[pa.Field]
    ) -> Iterator[pa.RecordBatch]:
        """Like `stream`, told by the caller what the columns are, as some drivers do not say."""
        return self.stream(sql, rows)

    @abstractmethod
    def schema(self, sql: str) -> pa.Schema:
        """The columns that a query would give."""

    def declared_types(self, schema: pa.Schema) -> dict[str, DeclaredType]:
        """The true types of those columns of a `schema` that, read as keys, come as text."""
        declared = {}
        for field in schema:
            kind = declared_type(field)
            if kind:
                declared[field.name] = kind
        return declared

    def expression(self, field: pa.Field, is_key: bool) -> str:
        """SQL that gives a column in a type that Arrow carries. It has no alias."""
        return self.dialect.quote(field.name)

    def comparable(self, field: pa.Field) -> str:
        """SQL for a column that can be compared with a string, with any time read as UTC."""
        return self.dialect.quote(field.name)

    def spelling(self, field: pa.Field) -> str:
        """SQL for the text of a column's value, from which `equals` makes a condition."""
        return self.dialect.text(self.comparable(field))

    def equals(self, field: pa.Field, spelling: str) -> str:
        """The condition that a column has the value that is spelled so."""
        return f"{self.comparable(field)} = {self.dialect.literal(spelling)}"

    def bytes_of(self, text: str) -> str | None:
        """SQL that tells apart texts which a collation takes for equal, such as `a` and `A`."""
        return None

    @abstractmethod
    def row_hash(self, schema: pa.Schema) -> str | None:
        """SQL for a whole number that depends on all of the row `t`; None if there is no such.

        Without snapshots it is also fetched with the rows, and must fit in 64 bits.
        """

    def exact_sum(self, number: str) -> str:
        """SQL for the text of a sum of row hashes, which may have wrapped round at 64 bits."""
        return self.dialect.text(f"sum({number})")

    def needs_only(self, sql: str, columns: Sequence[str], condition: str) -> bool:
        """Whether a condition on a query's rows reads no columns but these."""
        narrow = f"SELECT {', '.join(map(self.dialect.quote, columns))} FROM ({sql}) AS t"
        try:
            self.schema(f"SELECT * FROM ({narrow}) AS t WHERE {condition}")
        except Exception:  # each driver has errors of its own
            return False
        return True

    @abstractmethod
    def writing(self, table: str) -> AbstractContextManager[object]:
        """While this lasts, keep out other runs that would write to a quoted table."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Transaction]:
        """A transaction, committed if the block ends well."""


def declared_type(field: pa.Field) -> DeclaredType | None:
    """The true type of a column that comes as text, if its metadata has one."""
    metadata = field.metadata or {}
    return metadata[DECLARED].decode() if DECLARED in metadata else None


def without_null_types(table: pa.Table) -> pa.Table:
    """A column of nothing but nulls as text, since a table's column needs a type."""
    for position, field in enumerate(table.schema):
        if pa.types.is_null(field.type):
            table = table.set_column(position, field.name, table.column(position).cast(pa.string()))
    return table


def select_each(expressions: Sequence[str], sql: str) -> str:
    """A query for expressions over the rows `t` of another.

    They are numbered, because in ClickHouse an alias hides the column of the same name.
    """
    columns = []
    for position, expression in enumerate(expressions):
        columns.append(f"{expression} AS tan_column_{position}")
    return f"SELECT {', '.join(columns)} FROM ({sql}) AS t"
