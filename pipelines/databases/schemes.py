"""Which database a path, URL or dialect name means. Each is imported only when it is named."""

from __future__ import annotations

import importlib
import os
import re
from typing import Any

from tan_core.errors import TanError

from ..runtime.secrets import Address
from .base import Database
from .dialect import Dialect

# The module and class, by the scheme of a URL.
SCHEMES = {
    "postgresql": "postgres.Postgres",
    "postgres": "postgres.Postgres",
    "clickhouse": "clickhouse.ClickHouse",
    "chdb": "chdb_folder.ChdbFolder",
    "sc": "spark.Spark",
}
# The same, by the ending of a file.
ENDINGS = {
    ".duckdb": "duckdb_file.DuckDBFile",
    ".ddb": "duckdb_file.DuckDBFile",
    ".db": "duckdb_file.DuckDBFile",
    ".sqlite": "sqlite_file.SQLiteFile",
    ".sqlite3": "sqlite_file.SQLiteFile",
}
# The same, by the name of a SQLAlchemy dialect, whichever driver follows it after a `+`.
BACKENDS = {
    "sqlite": "sqlite_file.SQLiteFile",
    "mysql": "mysql.MySQL",
    "mariadb": "mysql.MySQL",
    "snowflake": "snowflake.Snowflake",
}
# These name files or lakes, even if not all can be read.
FILE_SCHEMES = frozenset(
    [
        "file",
        "s3",
        "s3a",
        "s3n",
        "gs",
        "gcs",
        "az",
        "azure",
        "abfs",
        "abfss",
        "adl",
        "wasb",
        "wasbs",
        "http",
        "https",
        "ftp",
        "hdfs",
        "dbfs",
        "iceberg",
    ]
)
DIALECTS = {
    "clickhouse": "clickhouse_dialect.DIALECT",
    "databricks": "spark_dialect.DATABRICKS",
    "duckdb": "duckdb_dialect.DIALECT",
    "mariadb": "mysql_dialect.DIALECT",
    "mysql": "mysql_dialect.DIALECT",
    "postgres": "postgres_dialect.DIALECT",
    "postgresql": "postgres_dialect.DIALECT",
    "snowflake": "snowflake_dialect.DIALECT",
    "spark": "spark_dialect.DIALECT",
    "sqlite": "sqlite.DIALECT",
}
_SQLITE_HEADER = b"SQLite format 3\0"
_SCHEME = re.compile(r"([a-z][a-z0-9_+.-]*)://")


def find_database(location: str | os.PathLike[str]) -> Database | None:
    """The database at a location, not yet connected to; None if the location names files."""
    address = Address(location)
    lowered = address.resolved.lower()
    url = _SCHEME.match(lowered)
    if url and url[1] in SCHEMES:
        return _named(SCHEMES[url[1]])(address)
    if url and url[1] not in FILE_SCHEMES:
        return _through_sqlalchemy(url[1], address)
    for ending, database in ENDINGS.items():
        if lowered.endswith(ending):
            is_sqlite = _starts_with(address.resolved, _SQLITE_HEADER)  # both kinds use `.db`
            return _named(BACKENDS["sqlite"] if is_sqlite else database)(address)
    return None


def find_dialect(name: str) -> Dialect:
    """A dialect by its name. No driver is needed."""
    if name not in DIALECTS:
        raise TanError(f"dialect: expected {', '.join(sorted(DIALECTS))}, not {name!r}")
    return _named(DIALECTS[name])


def _through_sqlalchemy(scheme: str, address: Address) -> Database:
    backend = scheme.partition("+")[0]
    if backend in BACKENDS:
        return _named(BACKENDS[backend])(address)
    if _named("alchemy.has_dialect")(scheme):
        return _named("alchemy.Alchemy")(address)
    known = ", ".join(f"{name}://" for name in SCHEMES | BACKENDS)
    raise TanError(
        f"unknown scheme {scheme}://: expected a path, files at s3://, gs:// or az://, or a "
        f"database at {known}. For any other database, run pip install '.[sqlalchemy]' in tan's "
        "checkout, and install its SQLAlchemy dialect"
    )


def _starts_with(path: str, header: bytes) -> bool:
    try:
        with open(os.path.expanduser(path.removeprefix("file://")), "rb") as file:
            return file.read(len(header)) == header
    except OSError:
        return False


def _named(dotted: str) -> Any:
    module, _, name = dotted.partition(".")
    return getattr(importlib.import_module(f".{module}", __package__), name)
