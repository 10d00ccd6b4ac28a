"""Scores as a table of a DuckDB file."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..data.engine import literal
from ..data.sources import duckdb_file
from .score_folder import Record
from .score_table import ScoreTable


class DuckDBScores(ScoreTable):
    literal = staticmethod(literal)

    def records(self) -> dict[str, Record]:
        return super().records() if os.path.exists(self.location) else {}

    def writing(self) -> AbstractContextManager[object]:
        return duckdb_file.cursor(self.location, writable=True)

    @contextmanager
    def transaction(self) -> Iterator[Any]:
        try:
            with duckdb_file.cursor(self.location) as opened:
                yield opened.begin()
                opened.commit()
        except duckdb.Error as error:
            raise Unavailable(f"{self}: {' '.join(str(error).split())}") from None

    def load(self, cursor: Any, table: pa.Table, first: bool) -> None:
        if len({name.lower() for name in table.column_names}) < table.num_columns:
            raise TanError(f"{self}: DuckDB cannot hold columns that differ only in letter case")
        cursor.register("tan_batch", table)
        verb = "CREATE TEMP TABLE tan_incoming AS" if first else "INSERT INTO tan_incoming"
        cursor.execute(f"{verb} SELECT * FROM tan_batch")

    def column_types(self, cursor: Any, table: str) -> dict[str, str]:
        # A failed query would abort the transaction, so what may be missing is asked for outside.
        with duckdb_file.cursor(self.location) as outside:
            try:
                asked = cursor if table == "tan_incoming" else outside
                return {name: kind for name, kind, *_ in asked.sql(f"DESCRIBE {table}").fetchall()}
            except duckdb.CatalogException:
                return {}
