"""PostgreSQL as a source, streamed through ADBC from one snapshot."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..engine import literal, quote
from ..extras import require
from ..secrets import redact, resolve, without_password
from .database import Database

SCHEMES = ("postgresql://", "postgres://")


@contextmanager
def transaction(location: str) -> Iterator[Any]:
    """A cursor whose work is committed if the block ends well. Errors never show a password."""
    dbapi = require("adbc_driver_postgresql.dbapi", "postgres")
    try:
        with dbapi.connect(resolve(location)) as connection, connection.cursor() as cursor:
            yield cursor
            connection.commit()
    except dbapi.Error as error:
        kind = TanError if isinstance(error, dbapi.ProgrammingError) else Unavailable
        raise kind(f"{without_password(location)}: {redact(str(error))[:500]}") from None


def escaped(text: str) -> str:
    """A literal that means the same whatever standard_conforming_strings says."""
    return "E" + literal(text.replace("\\", "\\\\"))


class Postgres(Database):
    row_hash = "CAST(hashtextextended(CAST(ROW(t.*) AS text), 0) AS numeric)"

    def __init__(self, location: str) -> None:
        self.location = location
        self.name = without_password(location)
        self.snapshot: str | None = None

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Export a snapshot, which every later connection, on any machine, then reads from."""
        with self._reading() as cursor:
            cursor.execute("SELECT pg_export_snapshot()")
            self.snapshot = cursor.fetchall()[0][0]
            yield

    @contextmanager
    def _reading(self) -> Iterator[Any]:
        with transaction(self.location) as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            if self.snapshot:
                cursor.execute(f"SET TRANSACTION SNAPSHOT {literal(self.snapshot)}")
            cursor.execute("SET LOCAL TimeZone = 'UTC'")
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield cursor

    def stream(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        with self._reading() as cursor:
            cursor.execute(sql)
            yield from cursor.fetch_record_batch()

    def schema(self, sql: str) -> pa.Schema:
        with self._reading() as cursor:
            cursor.execute(f"SELECT * FROM ({sql}) AS t LIMIT 0")
            return cursor.fetch_arrow_table().schema

    def literal(self, text: str) -> str:
        return escaped(text)

    def tables(self) -> list[str]:
        with self._reading() as cursor:
            cursor.execute("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
            return sorted(name for (name,) in cursor.fetchall())

    def expression(self, field: pa.Field, is_key: bool) -> str:
        name = quote(field.name)
        declared = (
            getattr(field.type, "type_name", None)
            or (field.metadata or {}).get(b"ADBC:postgresql:typname", b"").decode()
        )
        if declared in ("numeric", "money") and not is_key:  # ADBC would give these as text
            return f"CAST(CAST({name} AS numeric) AS double precision)"
        if pa.types.is_interval(field.type):
            return f"CAST(extract(epoch FROM {name}) AS double precision)"
        is_opaque = isinstance(field.type, pa.BaseExtensionType) or pa.types.is_binary(field.type)
        return f"CAST({name} AS text)" if declared or is_opaque else name
