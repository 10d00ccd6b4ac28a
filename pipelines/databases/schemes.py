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
    "snowflake": "snowflake.Snowflake",
}
# The same, by the ending of a file.
ENDINGS = {
    ".duckdb": "duckdb_file.DuckDBFile",
    ".ddb": "duckdb_file.DuckDBFile",
    ".db": "duckdb_file.DuckDBFile",
}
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
_SCHEME = re.compile(r"([a-z][a-z0-9_+.-]*)://")


def find_database(location: str | os.PathLike[str]) -> Database | None:
    """The database at a location, not yet connected to; None if the location names files."""
    address = Address(location)
    lowered = address.resolved.lower()
    url = _SCHEME.match(lowered)
    if url and url[1] in SCHEMES:
        return _named(SCHEMES[url[1]])(address)
    for ending, database in ENDINGS.items():
        if lowered.endswith(ending):
            return _named(database)(address)
    return None


def find_dialect(name: str) -> Dialect:
    """A dialect by its name. No driver is needed."""
    if name not in DIALECTS:
        raise TanError(f"dialect: expected {', '.join(sorted(DIALECTS))}, not {name!r}")
    return _named(DIALECTS[name])


def _named(dotted: str) -> Any:
    module, _, name = dotted.partition(".")
    return getattr(importlib.import_module(f".{module}", __package__), name)
