"""Which database a path, URL or dialect name means."""

from __future__ import annotations

import os

from tan_core.errors import TanError

from ..runtime.secrets import Address
from . import sqlite
from .base import Database
from .dialect import Dialect
from .duckdb_file import DuckDBFile
from .postgres import Postgres

# By the start of a URL, or the ending of a file.
SCHEMES: dict[str, type[Database]] = {
    "postgresql://": Postgres,
    "postgres://": Postgres,
    ".duckdb": DuckDBFile,
    ".ddb": DuckDBFile,
    ".db": DuckDBFile,
}
EXPORT_ONLY = (sqlite.DIALECT,)


def find_database(location: str | os.PathLike[str]) -> Database | None:
    """The database at a location, not yet connected to; None if the location names files."""
    address = Address(location)
    lowered = address.resolved.lower()
    for scheme, database in SCHEMES.items():
        if lowered.startswith(scheme) if scheme.endswith("://") else lowered.endswith(scheme):
            return database(address)
    return None


def find_dialect(name: str) -> Dialect:
    """A dialect by its name, or by the URL scheme of its database."""
    if f"{name}://" in SCHEMES:
        return SCHEMES[f"{name}://"].dialect
    known = [database.dialect for database in SCHEMES.values()]
    dialects = {dialect.name: dialect for dialect in (*known, *EXPORT_ONLY)}
    if name not in dialects:
        raise TanError(f"dialect: expected {', '.join(sorted(dialects))}, not {name!r}")
    return dialects[name]
