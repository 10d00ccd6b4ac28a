"""Scores as a PostgreSQL table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ..data.sources import postgres
from .score_table import ScoreTable


class PostgresScores(ScoreTable):
    literal = staticmethod(postgres.escaped)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.transaction() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            self._lock(cursor, "run")
            yield

    def transaction(self) -> AbstractContextManager[Any]:
        return postgres.transaction(self.location)

    def load(self, cursor: Any, table: pa.Table, first: bool) -> None:
        if long := [name for name in table.column_names if len(name.encode()) > 63]:
            raise TanError(f"{self}: PostgreSQL would cut the column name {long[0]!r} short")
        cursor.adbc_ingest("tan_incoming", table, "create" if first else "append", temporary=True)

    def column_types(self, cursor: Any, table: str) -> dict[str, str]:
        cursor.execute(
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute"
            f" WHERE attrelid = to_regclass({postgres.escaped(table)})"
            " AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        return dict(cursor.fetchall())

    def _make_room(self, cursor: Any, incoming: Mapping[str, str]) -> None:
        self._lock(cursor, "write")  # workers of one run may all find the table missing
        super()._make_room(cursor, incoming)

    def _lock(self, cursor: Any, purpose: str) -> None:
        name = postgres.escaped(f"tan {purpose} {self.table}")
        cursor.execute(f"SELECT pg_advisory_xact_lock(hashtextextended({name}, 0))::text")
        cursor.fetchall()
