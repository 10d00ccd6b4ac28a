"""What tan asks of a database that it writes to.

Writing has three steps: rows are staged, the tables are made fit to hold them, and then `apply`
makes all the changes or none. The first two come first because in many databases a change to a
table's columns ends a transaction.
"""

from __future__ import annotations

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from .syntax import Syntax
from .tables import Table

EVERY_ROW = "1 = 1"


@dataclass(frozen=True)
class Rows:
    """Rows inside a database."""

    source: str  # what follows FROM
    values: Mapping[str, str]  # SQL for each column, by name
    types: Mapping[str, str]  # the SQL type of each
    where: str = EVERY_ROW

    def select(self, values: Iterable[str]) -> str:
        """A query for some SQL over these rows."""
        return f"SELECT {', '.join(values)} FROM {self.source} WHERE {self.where}"

    def with_column(self, name: str, value: str, sql_type: str) -> Rows:
        """The same rows with one more column."""
        values = {**self.values, name: value}
        return Rows(self.source, values, {**self.types, name: sql_type}, self.where)


@dataclass(frozen=True)
class Change:
    """Rows to take out of a table, and rows to put in."""

    table: Table
    remove: str | None = None  # a condition
    add: Rows | None = None  # in the table's own types
    # A name for rows that come and go together. Only databases without transactions use it.
    slot: str = "all"


class Transaction(ABC):
    """A connection through which tables are changed. What it stages goes when it ends."""

    moment_type = "TIMESTAMP WITH TIME ZONE"
    text_type = "text"

    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax

    @abstractmethod
    def run(self, sql: str) -> None:
        """Run a statement."""

    @abstractmethod
    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Run a query whose result is small."""

    @abstractmethod
    def read(self, table: Table) -> pa.Table:
        """All of a small table."""

    @abstractmethod
    def column_types(self, table: Table) -> dict[str, str]:
        """The SQL type of each column of a table; empty if there is no such table."""

    @abstractmethod
    def load(self, tables: Iterable[pa.Table]) -> Table:
        """Stage rows of one schema."""

    @abstractmethod
    def stage(self, select: str) -> Table:
        """Stage the rows of a query, which never leave the database. Call this first."""

    @abstractmethod
    def survives_cast(self, rows: Rows, name: str, other_type: str) -> bool:
        """Whether every value of a column comes back unchanged from another type."""

    def first_row(self, select: str) -> tuple[Any, ...] | None:
        """Any one row of a query."""
        found = self.rows(f"{select} LIMIT 1")
        return found[0] if found else None

    def has_rows(self, source: Table | str, where: str = EVERY_ROW) -> bool:
        """Whether any row of a table meets a condition."""
        return self.first_row(f"SELECT 1 AS one FROM {source} WHERE {where}") is not None

    def rows_of(self, table: Table, where: str = EVERY_ROW, without: Sequence[str] = ()) -> Rows:
        """The rows of a table that meet a condition."""
        types = self.column_types(table)
        for name in without:
            types.pop(name, None)
        values = {name: self.syntax.quote(name) for name in types}
        return Rows(str(table), values, types, where)

    def cast(self, value: str, sql_type: str) -> str:
        """SQL for a value in a type that `column_types` gave."""
        return f"CAST({value} AS {sql_type})"

    def create_table(self, table: Table, types: Mapping[str, str]) -> None:
        """Make a table to which changes can be applied."""
        self.run(self.create_statement(table, types))

    def create_statement(self, table: Table, types: Mapping[str, str]) -> str:
        """The SQL that makes a table with these columns."""
        columns = map(self.column_definition, types.keys(), types.values())
        return f"CREATE TABLE {table} ({', '.join(columns)})"

    def column_definition(self, name: str, sql_type: str) -> str:
        """A column that may hold nulls, as CREATE TABLE and ALTER TABLE declare it."""
        return f"{self.syntax.quote(name)} {sql_type}"

    def add_column(self, table: Table, name: str, sql_type: str) -> None:
        """Give a table one more column."""
        self.run(f"ALTER TABLE {table} ADD COLUMN {self.column_definition(name, sql_type)}")

    def widen(self, table: Table, name: str, sql_type: str) -> None:
        """Give a column a type that holds all its values."""
        column = self.syntax.quote(name)
        values = self.cast(column, sql_type)
        self.run(f"ALTER TABLE {table} ALTER {column} TYPE {sql_type} USING {values}")

    def index(self, table: Table, column: str) -> None:  # noqa: B027 (some engines need none)
        """Make it quick to find a new table's rows by a column."""

    def exclude_others(self, table: Table) -> None:  # noqa: B027 (most have only one writer)
        """Wait until no other transaction that asked this of the table is under way."""

    def require_safe(self, table: Table) -> None:  # noqa: B027 (in most, every table is)
        """Raise unless changes to an existing table can be made in one step."""

    def is_unfinished(self, table: Table) -> bool:
        """Whether changes that were begun while writing this table are only partly made."""
        return False

    def apply(self, changes: Sequence[Change]) -> None:
        """Make the changes in their order, all or none."""
        for statement in self.statements(changes):
            self.run(statement)

    def statements(self, changes: Sequence[Change]) -> list[str]:
        """The changes as SQL."""
        statements = []
        for change in changes:
            if change.remove:
                statements.append(f"DELETE FROM {change.table} WHERE {change.remove}")
            if change.add:
                statements.append(self.insert_statement(change.table, change.add))
        return statements

    def insert_statement(self, table: Table, rows: Rows) -> str:
        """The SQL that adds rows to a table."""
        columns = ", ".join(map(self.syntax.quote, rows.values))
        return f"INSERT INTO {table} ({columns}) {rows.select(rows.values.values())}"

    def replace_table(self, table: Table, staged: Table) -> None:
        """Make a table a copy of another. If its columns stay, so do its views and grants."""
        rows = self.rows_of(staged)
        existing = self.column_types(table)
        if existing != rows.types:
            if existing:
                self.run(f"DROP TABLE {table}")
            self.create_table(table, rows.types)
        self.apply([Change(table, EVERY_ROW, rows)])


def unique_name() -> str:
    """Part of a name that no other run will choose."""
    return uuid.uuid4().hex[:12]


def without_null_types(table: pa.Table) -> pa.Table:
    """A column of nothing but nulls as text, since a table's column needs a type."""
    for position, field in enumerate(table.schema):
        if pa.types.is_null(field.type):
            table = table.set_column(position, field.name, table.column(position).cast(pa.string()))
    return table


def require_distinct_names(names: Sequence[str], syntax: Syntax) -> None:
    """Raise if a database would confuse or shorten the names of columns."""
    if syntax.ignores_name_case and len({name.lower() for name in names}) < len(names):
        raise TanError(f"{syntax.name} cannot hold columns that differ only in letter case")
    for name in filter(syntax.is_too_long, names):
        raise TanError(f"{syntax.name} would cut the column name {name!r} short")
