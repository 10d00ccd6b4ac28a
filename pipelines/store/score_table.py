"""Scores as a database table. A partition is replaced in one transaction.

The table `<name>_partitions` beside it holds each partition's record, and marks the scores as
tan's own.
"""

from __future__ import annotations

import csv
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ..data.engine import quote
from ..data.secrets import without_password
from .score_columns import PARTITION_COLUMN
from .score_folder import Record


class ScoreTable(ABC):
    literal: Callable[[str], str]

    def __init__(self, location: str, table: str) -> None:
        self.location = location
        *self.prefix, self.name = next(csv.reader([table], delimiter="."))
        self.table, self.ledger = (
            ".".join(map(quote, [*self.prefix, name]))
            for name in (self.name, f"{self.name}_partitions")
        )

    def __str__(self) -> str:
        return f"{without_password(self.location)} table {'.'.join([*self.prefix, self.name])}"

    @abstractmethod
    def writing(self) -> AbstractContextManager[object]:
        """Keep other runs out."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def load(self, cursor: Any, table: pa.Table, first: bool) -> None:
        """Add rows to the temporary table `tan_incoming`."""

    @abstractmethod
    def column_types(self, cursor: Any, table: str) -> dict[str, str]:
        """Empty if there is no such table."""

    def records(self) -> dict[str, Record]:
        with self.transaction() as cursor:
            if not self.column_types(cursor, self.table):
                return {}
            if "tan_record" not in self.column_types(cursor, self.ledger):
                raise TanError(f"{self}: was not made by tan, so it is left alone: name another")
            cursor.execute(f"SELECT {PARTITION_COLUMN}, tan_record FROM {self.ledger}")
            return {name: json.loads(record) for name, record in cursor.fetchall()}

    def replace(
        self,
        partition: str,
        values: Mapping[str, Any],
        tables: Iterator[pa.Table],
        record: Callable[[], Record],
    ) -> None:
        constants = {PARTITION_COLUMN: partition} | {
            k: v for k, v in values.items() if v is not None
        }
        with self.transaction() as cursor:
            for position, table in enumerate(tables):
                plain = [f.with_type(getattr(f.type, "value_type", f.type)) for f in table.schema]
                table = table.cast(pa.schema(plain))
                for name in constants.keys() - set(table.column_names):
                    table = table.append_column(name, pa.repeat(constants[name], len(table)))
                extra = sorted(set(table.column_names) - {field.name for field in plain})
                self.load(cursor, table.select([*(f.name for f in plain), *extra]), position == 0)
            incoming = self.column_types(cursor, "tan_incoming")
            self._make_room(cursor, incoming)
            self._delete(cursor, partition)
            columns = ", ".join(map(quote, incoming))
            cursor.execute(
                f"INSERT INTO {self.table} ({columns}) SELECT {columns} FROM tan_incoming"
            )
            entry = ", ".join(map(self.literal, (partition, json.dumps(record()))))
            cursor.execute(
                f"INSERT INTO {self.ledger} ({PARTITION_COLUMN}, tan_record) VALUES ({entry})"
            )

    def delete(self, partition: str) -> None:
        with self.transaction() as cursor:
            if self.column_types(cursor, self.table):
                self._delete(cursor, partition)

    def _make_room(self, cursor: Any, incoming: Mapping[str, str]) -> None:
        """Create the tables, or add the columns of new classes."""
        if not (existing := self.column_types(cursor, self.table)):
            cursor.execute(f"CREATE TABLE {self.table} AS SELECT * FROM tan_incoming LIMIT 0")
            columns = f"{PARTITION_COLUMN} text, tan_record text"
            cursor.execute(f"CREATE TABLE IF NOT EXISTS {self.ledger} ({columns})")
            cursor.execute(f"DELETE FROM {self.ledger} WHERE tan_record IS NOT NULL")
            return
        for name in (name for name in incoming if name not in existing):
            cursor.execute(f"ALTER TABLE {self.table} ADD COLUMN {quote(name)} {incoming[name]}")

    def _delete(self, cursor: Any, partition: str) -> None:
        for table in (self.table, self.ledger):
            cursor.execute(
                f"DELETE FROM {table} WHERE {PARTITION_COLUMN} = {self.literal(partition)}"
            )
