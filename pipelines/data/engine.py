"""The one place that opens DuckDB, and the quoting of names and values in SQL."""

from __future__ import annotations

import csv
import os
import tempfile
import uuid
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

OFFLINE = {"autoinstall_known_extensions": False}


def connect(threads: int | None = None) -> DuckDBPyConnection:
    """An in-memory database that downloads nothing and spills large work to a temporary folder."""
    import duckdb

    spill = os.path.join(tempfile.gettempdir(), f"tan-{uuid.uuid4().hex}")
    limits = {"memory_limit": "768MB", "temp_directory": spill}
    connection = duckdb.connect(config=OFFLINE | limits | ({"threads": threads} if threads else {}))
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def open_database(path: str, writable: bool) -> DuckDBPyConnection:
    """A user's database file, as the default catalog of a connection like those above."""
    connection = connect()
    name = quote(os.path.splitext(os.path.basename(path))[0])
    name = "source" if name in ('"main"', '"memory"', '"temp"', '"system"') else name
    mode = "" if writable else ", READ_ONLY"
    connection.execute(f"ATTACH {literal(path)} AS {name} (TYPE duckdb{mode}); USE {name}")
    return connection


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_table(name: str) -> str:
    """`schema.table`; a name that itself holds a dot is written in double quotes."""

    return ".".join(quote(part) for part in next(csv.reader([name], delimiter=".")))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
