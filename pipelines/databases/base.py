"""What tan asks of a database."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import Any, ClassVar, Literal

import pyarrow as pa

from ..runtime.secrets import Address
from .syntax import Syntax, split_table_name
from .tables import Table
from .transaction import Transaction

# Types that a database has, but that its driver gives as text.
DeclaredType = Literal["uuid", "decimal"]
DECLARED = b"declared"  # the key of such a type in a field's metadata


class Database(ABC):
    """One database: its connection, dialect, types, reading and writing.

    It can be pickled for a worker, which then makes connections of its own.
    """

    dialect: Syntax
    has_snapshots: ClassVar[bool] = True  # if not, readers must look out for changes
    is_exclusive: ClassVar[bool] = False  # whether only the run itself can write, and no worker

    def __init__(self, address: Address) -> None:
        self.address = address

    def __str__(self) -> str:
        return str(self.address)

    @property
    def identity(self) -> str:
        """The same for every address of this database, and free of secrets."""
        return str(self)

    def stands_in_for(self, twin: Database) -> bool:
        """Whether a run that holds this should use it for another of the same identity."""
        return False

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

    def companion(self, table: Table, ending: str) -> Table:
        """The table whose name is another's with an ending."""
        return table.with_ending(ending)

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

    def as_value(self, field: pa.Field) -> pa.Field:
        """A column as `stream_as` should give it when it is no key, and so may be parsed."""
        return field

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

    def moment(self, time: datetime) -> str:
        """SQL for a time in UTC, of the type that its transactions call `moment_type`."""
        return f"CAST('{time.isoformat(' ')}' AS TIMESTAMP WITH TIME ZONE)"

    def holds(self, arrow_type: pa.DataType) -> bool:
        """Whether values of a type come back from a table as that type."""
        return True

    def sharing_snapshot(self, source: Database) -> AbstractContextManager[object]:
        """While this lasts, `Transaction.stage` sees what a pinned twin of this database sees."""
        return nullcontext()

    @abstractmethod
    def writing(self, table: Table) -> AbstractContextManager[object]:
        """While this lasts, keep out other runs that would write to a table or its companions."""

    @abstractmethod
    def transaction(self, writing: Table | None = None) -> AbstractContextManager[Transaction]:
        """A transaction. One that stages or changes rows names the table given to `writing`."""

    def run(self, sql: str) -> None:
        """Run a statement by itself."""
        with self.transaction() as transaction:
            transaction.run(sql)

    def create_schema(self, name: str) -> None:
        """Make a schema, unless it exists."""
        self.run(f"CREATE SCHEMA IF NOT EXISTS {self.table(f'{name}.any').place}")

    def write_table(self, name: str, rows: pa.Table) -> None:
        """Make or replace a table. Its columns must be of plain types: no lists or structs."""
        with self.holding():
            table = self.table(name)
            with self.writing(table), self.transaction(table) as transaction:
                transaction.replace_table(table, transaction.load([rows]))


def declared_type(field: pa.Field) -> DeclaredType | None:
    """The true type of a column that comes as text, if its metadata has one."""
    metadata = field.metadata or {}
    return metadata[DECLARED].decode() if DECLARED in metadata else None


def select_each(expressions: Sequence[str], sql: str) -> str:
    """A query for expressions over the rows `t` of another.

    They are numbered, because in ClickHouse an alias hides the column of the same name.
    """
    columns = []
    for position, expression in enumerate(expressions):
        columns.append(f"{expression} AS tan_column_{position}")
    return f"SELECT {', '.join(columns)} FROM ({sql}) AS t"


def as_tuples(rows: pa.Table | pa.RecordBatch) -> list[tuple[Any, ...]]:
    """Rows as Python's values, even if their columns share a name."""
    columns = [column.to_pylist() for column in rows.columns]
    return list(zip(*columns, strict=True))
