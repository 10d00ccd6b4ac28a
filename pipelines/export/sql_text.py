"""Pieces of readable SQL."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

UNION_LIMIT = 400  # SQLite takes 500 terms in one compound SELECT


def comment(text: str) -> str:
    return "-- " + "".join(character if character.isprintable() else " " for character in text)


def select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


def named_query(name: str, query: str, keep: bool = False) -> str:
    """`keep` stops the database from copying the query into each use of its columns."""
    return f"{name} AS {'MATERIALIZED ' * keep}(\n{query}\n)"


def values_table(name: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [f"({', '.join(row)})" for row in rows]
    step = max(100 // len(cells[0]), 1)
    lines = (", ".join(cells[start : start + step]) for start in range(0, len(cells), step))
    return named_query(f"{name} ({', '.join(columns)})", "VALUES\n" + ",\n".join(lines), keep=True)


def union_all(queries: Sequence[str]) -> str:
    if len(queries) > UNION_LIMIT:
        chunks = (queries[start : start + 100] for start in range(0, len(queries), 100))
        queries = [f"SELECT * FROM (\n{union_all(chunk)}\n) AS chunk" for chunk in chunks]
    return "\nUNION ALL ".join(queries)
