"""The schema that holds an audit, and how each database makes one."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tan_core.errors import TanError

from ..databases.dialect import Dialect
from ..databases.syntax import split_table_name


@dataclass(frozen=True)
class Habits:
    """What a database needs beyond its dialect's expressions."""

    create_schema: str | None = "CREATE SCHEMA IF NOT EXISTS {}"  # None if it has no schemas
    whole_quotient: str = "a DIV b"
    table_ending: str = ""
    after_loading: str | None = None  # a statement on each table
    session: tuple[str, ...] = ()  # statements that open a script
    has_transactions: bool = False  # that also undo CREATE and DROP
    has_lists: bool = False
    can_replace_views: bool = True
    # Set where a view would look for a table in its own schema, unless it is told another.
    default_schema: str | None = None
    folds_to_upper_case: bool = False


HABITS = {
    "duckdb": Habits(
        whole_quotient="a // b", has_transactions=True, has_lists=True, default_schema="main"
    ),
    "postgres": Habits(
        whole_quotient="a / b",
        after_loading="ANALYZE {}",
        session=(
            "SET client_encoding = 'UTF8'",
            "SET client_min_messages = warning",  # no notice that there is nothing to drop
            "SET jit = off",  # these queries are long to compile, and their tables small
        ),
        has_transactions=True,
    ),
    "sqlite": Habits(
        create_schema=None,
        can_replace_views=False,
        whole_quotient="a / b",
        after_loading="ANALYZE {}",
        has_transactions=True,
    ),
    "mysql": Habits(
        # The usual collations take `a`, `A` and `á` for the same.
        table_ending=" CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
        # Only MariaDB reads the comment. It has to be asked for hash joins.
        session=("SET NAMES utf8mb4", "/*M! SET join_cache_level = 4 */"),
    ),
    "clickhouse": Habits(
        create_schema="CREATE DATABASE IF NOT EXISTS {}",
        whole_quotient="intDiv(a, b)",
        table_ending=" ENGINE = MergeTree ORDER BY tuple()",
        session=(f"SET max_query_size = {2**30}",),
    ),
    "snowflake": Habits(
        # It would round a quotient before its fraction could be cut off.
        whole_quotient="CAST((a - a % b) / b AS BIGINT)",
        default_schema="public",
        folds_to_upper_case=True,
    ),
}


def versioned(schema: str, version: str) -> str:
    """The name of a schema that only this version can have been put in."""
    *above, last = split_table_name(schema)
    pieces = [*above, f"{last}_{re.sub('[^a-z0-9]', '_', version.lower())}"]
    return ".".join('"' + piece.replace('"', '""') + '"' for piece in pieces)


class AuditSchema:
    """A schema in one database's SQL. Where there are no schemas, its name starts each table's."""

    def __init__(self, name: str, dialect: Dialect) -> None:
        self.dialect = dialect
        self.habits = HABITS.get(dialect.name, Habits())
        self._pieces = [self.folded(piece) for piece in split_table_name(name)]
        if dialect.is_too_long(self._pieces[-1]):
            raise TanError(f"{dialect.name} would cut the schema name {self._pieces[-1]!r} short")

    def __str__(self) -> str:
        return ".".join(self._pieces)

    def folded(self, name: str) -> str:
        """A plain name in the case that lets people write it without quotes."""
        is_plain = re.fullmatch("[a-z_][a-z0-9_]*", name)
        return name.upper() if is_plain and self.habits.folds_to_upper_case else name

    def column(self, name: str) -> str:
        """One of the audit's own columns, quoted."""
        return self.dialect.quote(self.folded(name))

    def holding(self, name: str) -> str:
        """One of the audit's own tables or views, with its schema and quoted."""
        if self.habits.create_schema is None:
            return self.dialect.quote(f"{self}_{name}")
        return f"{self._quoted()}.{self.column(name)}"

    def create(self) -> list[str]:
        """The statements that make the schema, unless it exists."""
        if self.habits.create_schema is None:
            return []
        return [self.habits.create_schema.format(self._quoted())]

    def replace_view(self, name: str, query: str) -> list[str]:
        """The statements that make a view anew, keeping its grants where the database can."""
        view = self.holding(name)
        if self.habits.can_replace_views:
            return [f"CREATE OR REPLACE VIEW {view} AS {query}"]
        return [f"DROP VIEW IF EXISTS {view}", f"CREATE VIEW {view} AS {query}"]

    def _quoted(self) -> str:
        return ".".join(map(self.dialect.quote, self._pieces))
