"""Pieces of readable SQL."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..databases.dialect import Dialect

UNION_LIMIT = 400  # SQLite takes 500 terms in one compound SELECT
CHUNK = 100  # terms in each part of a longer union, condition or list: SQLite takes 127 arguments
LINE_WIDTH = 100
LOWEST_EXPONENT = -700  # PostgreSQL raises an error where exp() would underflow


def comment(text: str) -> str:
    """A comment that no character of the text can end."""
    return "-- " + "".join(character if character.isprintable() else " " for character in text)


def select(columns: Sequence[str], source: str) -> str:
    """A SELECT with one column on each line."""
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


@dataclass(frozen=True)
class NamedQuery:
    """One step of a WITH clause."""

    name: str
    query: str
    keep: bool = False  # stops the database from copying the query into each use of its columns


def with_clause(queries: Sequence[NamedQuery], dialect: Dialect) -> str:
    """The start of a statement that can mention these queries."""
    steps = []
    for named in queries:
        materialized = "MATERIALIZED " if named.keep and dialect.materializes else ""
        steps.append(f"{named.name} AS {materialized}(\n{named.query}\n)")
    return "WITH " + ",\n".join(steps)


def values_table(name: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> NamedQuery:
    """A named query of constant rows, whose values are SQL already."""
    cells = [f"({', '.join(row)})" for row in rows]
    step = max(LINE_WIDTH // len(cells[0]), 1)
    lines = (", ".join(cells[start : start + step]) for start in range(0, len(cells), step))
    return NamedQuery(f"{name} ({', '.join(columns)})", "VALUES\n" + ",\n".join(lines), keep=True)


def union_all(queries: Sequence[str]) -> str:
    """The rows of all the queries, however many those are."""
    if len(queries) > UNION_LIMIT:
        chunks = (queries[start : start + CHUNK] for start in range(0, len(queries), CHUNK))
        queries = [f"SELECT * FROM (\n{union_all(chunk)}\n) AS chunk" for chunk in chunks]
    return "\nUNION ALL ".join(queries)


def spread(dialect: Dialect, kept: str, cells: Sequence[str], source: str) -> str:
    """`Dialect.spread` of any number of cells, each on a line of its own.

    A UNION with a SELECT for each cell would do the same, but SQLite copies all the queries that
    lead to `source` wherever it is named.
    """
    lines = [f"\n  {cell}" for cell in cells]
    queries = []
    for first in range(0, len(lines), CHUNK):
        queries.append(dialect.spread(kept, lines[first : first + CHUNK], source, first))
    return union_all(queries)


def any_null(attributes: Sequence[int]) -> str:
    """Whether any of the columns x<i> is NULL. Brackets keep a long test within SQLite's depth."""
    tests = [f"x{attribute} IS NULL" for attribute in attributes]
    if len(tests) > CHUNK:
        starts = range(0, len(tests), CHUNK)
        tests = [f"({any_null(attributes[start : start + CHUNK])})" for start in starts]
    return " OR ".join(tests)
