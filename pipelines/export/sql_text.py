"""Pieces of readable SQL."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tan_core.errors import TanError

from ..databases.dialect import Dialect

UNION_LIMIT = 400  # SQLite takes 500 terms in one compound SELECT
CHUNK = 100  # terms in each part of a longer union or list: SQLite takes 127 arguments
CHAIN = 40  # terms of a sum or a condition in one pair of brackets
LOWEST_EXPONENT = -700  # PostgreSQL raises an error where exp() would underflow


def comment(text: str) -> str:
    """A comment that no character of the text can end, and in which Spark replaces no ${name}."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    if printable.endswith("\\"):  # Spark would take the next line for more of the comment
        printable += " ."
    return "-- " + printable.replace("${", "$ {")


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
    most = dialect.most_named_queries
    if most and len(queries) > most:
        raise TanError(
            f"the SQL needs {len(queries)} named queries, and {dialect.name} takes {most}: "
            "use fewer columns or bags"
        )
    steps = []
    for named in queries:
        query = dialect.kept_apart(named.query) if named.keep else f"(\n{named.query}\n)"
        steps.append(f"{named.name} AS {query}")
    return "WITH " + ",\n".join(steps)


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


def chained(terms: Sequence[str], operator: str) -> str:
    """Terms with an operator between them. Brackets keep a long chain within a parser's depth."""
    if len(terms) > CHAIN:
        starts = range(0, len(terms), CHAIN)
        groups = [f"({operator.join(terms[start : start + CHAIN])})" for start in starts]
        return chained(groups, operator)
    return operator.join(terms)


def any_null(attributes: Sequence[int]) -> str:
    """Whether any of the columns x<i> is NULL."""
    return chained([f"x{attribute} IS NULL" for attribute in attributes], " OR ")


def all_null(columns: Sequence[str]) -> str:
    """Whether all of these columns are NULL."""
    return chained([f"{column} IS NULL" for column in columns], " AND ")
