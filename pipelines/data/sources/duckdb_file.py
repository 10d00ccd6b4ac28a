"""A DuckDB database file as a source."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from tan_core.errors import Unavailable

from ..engine import literal, open_database, quote
from .database import Database

# A process can hold a file only once, so a run that reads and writes it shares the connection.
_held: dict[str, duckdb.DuckDBPyConnection] = {}


@contextmanager
def cursor(path: str, writable: bool = False) -> Iterator[Any]:
    """A cursor on the file, which other processes cannot write to meanwhile."""
    if (connection := _held.get(path)) is not None:
        catalog = connection.sql("SELECT current_database()").fetchall()[0][0]
        with connection.cursor() as opened:
            yield opened.execute(f"USE {quote(catalog)}; SET TimeZone = 'UTC'")
        return
    try:
        _held[path] = open_database(path, writable)
    except duckdb.Error as error:
        raise Unavailable(f"{path}: cannot be opened: {' '.join(str(error).split())}") from None
    try:
        with cursor(path) as opened:
            yield opened
    finally:
        _held.pop(path).close()


class DuckDBFile(Database):
    row_hash = "hash(struct_pack(*COLUMNS(*)))"

    def __init__(self, path: str) -> None:
        self.name = path

    def pinned(self) -> Any:
        return cursor(self.name)

    def stream(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        with cursor(self.name) as opened:
            yield from opened.sql(sql).to_arrow_reader(rows)

    def schema(self, sql: str) -> pa.Schema:
        with cursor(self.name) as opened:
            return opened.sql(f"SELECT * FROM ({sql}) AS t LIMIT 0").to_arrow_table().schema

    def literal(self, text: str) -> str:
        return literal(text)

    def tables(self) -> list[str]:
        with cursor(self.name) as opened:
            return [name for (name,) in opened.sql("SHOW TABLES").fetchall()]
