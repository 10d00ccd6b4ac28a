"""A SQLite file, through Python's own driver."""

from __future__ import annotations

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash
from filelock import FileLock

from tan_core.errors import TanError

from ..runtime.location import Location
from ..runtime.secrets import Address
from .plain_types import INSTANT, LOCAL_TIME, plain_type
from .python_values import PythonRows, RowDatabase
from .sqlite import DIALECT
from .staging import StagingTransaction
from .syntax import literal, quote
from .tables import Table
from .transaction import unique_name

BUSY_SECONDS = 60  # to wait for another program's lock on the file
MOST_ARGUMENTS = 100  # of a function; older versions allow 127
# A value's storage class or, for text in ISO form that is a real day or time, which kind it is.
_KIND = """CASE WHEN typeof({0}) <> 'text' THEN typeof({0})
WHEN {0} NOT GLOB '[1-9]???-??-??*' OR date(substr({0}, 1, 10), '+0 days') IS NOT substr({0}, 1, 10)
  OR datetime({0}) IS NULL THEN 'text'
WHEN length({0}) = 10 THEN 'date'
WHEN {0} NOT GLOB '??????????[ T][0-2]?:*[0-9Z]' OR substr({0}, 12, 2) = '24' THEN 'text'
WHEN {0} GLOB '*Z' OR {0} GLOB '*:*[+-]??:??' THEN 'zoned' ELSE 'local' END"""
_TIME_TYPES = {"date": pa.date32(), "local": LOCAL_TIME, "zoned": INSTANT}  # each holds the last
_TIME_KIND = b"sqlite"  # the key of one of those kinds in a field's metadata


class SQLiteFile(RowDatabase):
    """A column's type is that of its values. Text in ISO form is a time, unless it is a key.

    No read lock is kept between queries, since that would stop the run's own writing.
    """

    dialect = DIALECT

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        file = Location.of(re.sub(r"(?i)^sqlite(\+\w+)?:///", "", address.resolved))
        if not file.is_local:
            raise TanError(f"{file}: a SQLite file must be on a local disk")
        self.path = os.path.realpath(file.path)

    def __str__(self) -> str:
        return self.path

    def exists(self) -> bool:
        return os.path.isfile(self.path)

    def connect(self) -> sqlite3.Connection:
        if not self.exists():
            raise TanError(f"{self}: no such local file")
        connection = sqlite3.connect(
            self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.create_function("tan_hash", -1, _hash, deterministic=True)
        connection.create_aggregate("tan_sum", 1, _ExactSum)  # type: ignore[arg-type]
        return connection

    def execute(self, connection: Any, sql: str) -> None:
        connection.execute(sql)

    def fetch_rows(
        self, connection: Any, sql: str, rows: int
    ) -> Iterator[tuple[list[str], PythonRows]]:
        with closing(connection.execute(sql)) as cursor:
            while batch := cursor.fetchmany(rows):
                yield [column[0] for column in cursor.description], batch

    def may_pass(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))

    def names_beside(self, table: Table) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
        return [name for (name,) in self.rows(f"{query} AND name NOT GLOB 'sqlite_*'")]

    def schema(self, sql: str) -> pa.Schema:
        names = self._names(sql)
        kinds = [f"group_concat(DISTINCT {_KIND.format(quote(name))})" for name in names]
        [found] = self.rows(f"SELECT {', '.join(kinds)} FROM ({sql}) AS t")
        return pa.schema(map(_field, names, found))

    def as_value(self, field: pa.Field) -> pa.Field:
        time_kind = (field.metadata or {}).get(_TIME_KIND)
        return field.with_type(_TIME_TYPES[time_kind.decode()]) if time_kind else field

    def spelling(self, field: pa.Field) -> str:
        """As a literal, since the text `1` need not equal the number."""
        return f"quote({quote(field.name)})"

    def equals(self, field: pa.Field, spelling: str) -> str:
        return f"{quote(field.name)} IS {spelling}"

    def bytes_of(self, text: str) -> str:
        return f"CAST({text} AS BLOB)"

    def row_hash(self, schema: pa.Schema) -> str:
        hashed = "0"
        for start in range(0, len(schema), MOST_ARGUMENTS):
            columns = map(quote, schema.names[start : start + MOST_ARGUMENTS])
            hashed = f"tan_hash({hashed}, {', '.join(columns)})"
        return hashed

    def exact_sum(self, number: str) -> str:
        return f"tan_sum({number})"

    def needs_only(self, sql: str, columns: Sequence[str], condition: str) -> bool:
        """SQLite takes an unknown name in quotes for a string, but refuses an ambiguous one."""
        tables = [f"(SELECT {', '.join(map(quote, columns))} FROM ({sql})) AS t"]
        others = [f"NULL AS {quote(name)}" for name in self._names(sql) if name not in columns]
        if others:
            tables += [f"(SELECT {', '.join(others)})"] * 2
        try:
            self.rows(f"SELECT 1 FROM {', '.join(tables)} WHERE {condition} LIMIT 0")
        except TanError:
            return False
        return True

    def moment(self, time: datetime) -> str:
        return f"'{time:%Y-%m-%d %H:%M:%S.%f}'"

    def holds(self, arrow_type: pa.DataType) -> bool:
        return plain_type(arrow_type) in (pa.int64(), pa.float64(), pa.string())

    def create_schema(self, name: str) -> None:
        raise TanError(f"{self}: SQLite has no schemas")

    def locked(self, table: Table) -> AbstractContextManager[object]:
        with self.naming_errors():
            if not self.exists():
                Path(self.path).touch()
        return FileLock(f"{self.path}.{table.prefix('lock')}file")

    def new_transaction(self, connection: Any, writing: Table | None) -> _SQLiteTransaction:
        return _SQLiteTransaction(self, connection, writing)

    def _names(self, sql: str) -> list[str]:
        with self.connection() as connection, self.naming_errors():
            cursor = connection.execute(f"SELECT * FROM ({sql}) AS t LIMIT 0")
            return [column[0] for column in cursor.description]


class _SQLiteTransaction(StagingTransaction):
    """Rows are staged in temporary tables, which takes no lock on the file."""

    moment_type = "TEXT"
    text_type = "TEXT"
    sql_types = {
        pa.bool_(): "INTEGER",
        pa.int64(): "INTEGER",
        pa.float64(): "REAL",
        pa.string(): "TEXT",
        pa.date32(): "TEXT",
        LOCAL_TIME: "TEXT",
        INSTANT: "TEXT",
    }

    def new_table(self) -> Table:
        self.staged.append(Table(DIALECT, f"tan_incoming_{unique_name()}", ("temp",)))
        return self.staged[-1]

    def column_types(self, table: Table) -> dict[str, str]:
        return dict(self.rows(f"SELECT name, type FROM pragma_table_info({literal(table.name)})"))

    def sql_type(self, plain: pa.DataType) -> str:
        return self.sql_types.get(plain, "TEXT")  # a decimal would be rounded to a float

    def insert(self, table: Table, rows: pa.Table) -> None:
        columns = []
        for column in rows.columns:
            if column.type == INSTANT:
                column = column.cast(LOCAL_TIME)
            is_text = self.sql_type(column.type) == "TEXT"
            columns.append((column.cast(pa.string()) if is_text else column).to_pylist())
        marks = ", ".join("?" * len(columns))
        self.run("BEGIN")
        self.connection.executemany(
            f"INSERT INTO {table} VALUES ({marks})", zip(*columns, strict=True)
        )
        self.run("COMMIT")

    def cast(self, value: str, sql_type: str) -> str:
        return super().cast(value, sql_type) if sql_type else value  # a column may have no type

    def run_together(self, statements: Sequence[str]) -> None:
        """A transaction that began by reading would not wait for another writer."""
        for statement in ["BEGIN IMMEDIATE", *statements, "COMMIT"]:
            self.run(statement)

    def widen(self, table: Table, name: str, sql_type: str) -> None:
        column = quote(name)
        self.run_together(
            [
                f"ALTER TABLE {table} ADD COLUMN tan_wider {sql_type}",
                f"UPDATE {table} SET tan_wider = {column}",
                f"ALTER TABLE {table} DROP COLUMN {column}",
                f"ALTER TABLE {table} RENAME COLUMN tan_wider TO {column}",
            ]
        )

    def index(self, table: Table, column: str) -> None:
        self.run(f"CREATE INDEX tan_index_{unique_name()} ON {quote(table.name)} ({quote(column)})")


class _ExactSum:
    """SQLite's own sum fails beyond 64 bits."""

    def __init__(self) -> None:
        self._total = 0

    def step(self, number: int) -> None:
        self._total += number

    def finalize(self) -> str:
        return str(self._total)


def _hash(*values: object) -> int:
    return xxhash.xxh3_64_intdigest(repr(values).encode()) >> 1  # SQLite's integers are signed


def _field(name: str, kinds: str | None) -> pa.Field:
    """A column that has values of these kinds."""
    found = set((kinds or "null").split(",")) - {"null"}
    if found == {"integer"}:
        return pa.field(name, pa.int64())
    if found and found <= {"integer", "real"}:
        return pa.field(name, pa.float64())
    if found and found <= _TIME_TYPES.keys():
        widest = max(found, key=list(_TIME_TYPES).index)
        return pa.field(name, pa.string(), metadata={_TIME_KIND: widest})
    return pa.field(name, pa.binary() if found == {"blob"} else pa.string())
