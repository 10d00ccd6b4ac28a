"""Scores as a database table. A partition is replaced in one transaction.

Beside the table NAME are NAME_partitions with the records, NAME_history and
NAME_history_partitions with whatever was replaced, and NAME_monitor.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime

import pyarrow as pa

from tan_core.errors import TanError

from ...databases.base import Database, Transaction, select_each
from ...databases.syntax import quote, split_table_name
from ...export.score_columns import PARTITION_COLUMN
from ...runtime.digest import digest
from ...sources.arrays import one_chunk
from ...sources.batches import regroup
from ...sources.key_types import as_key
from ..record import RECORD_COLUMNS, PartitionRecord, read_record
from .base import Output, Stored
from .score_file import BATCH_ROWS
from .table_columns import copy_rows

# The columns by which each table is known to be tan's, by the ending of its name.
MARKS = {
    "": (PARTITION_COLUMN, "prediction", "model_version"),
    "_partitions": (PARTITION_COLUMN, "tan_record"),
    "_history": (PARTITION_COLUMN, "model_version", "replaced_at"),
    "_history_partitions": (PARTITION_COLUMN, "tan_record", "replaced_at"),
    "_monitor": (PARTITION_COLUMN, "model_version", "coverage"),
}
MAX_LISTED_PARTITIONS = 1000  # in a WHERE clause; with more, all are counted


class ScoreTable(Output):
    """A table that someone else made beforehand is used if it is empty and has tan's columns."""

    keeps_order = False
    database: Database

    def __init__(self, database: Database, name: str) -> None:
        self.database = database
        self._name = name
        self._literal = database.dialect.literal
        self._tables = {ending: self._quoted(ending) for ending in MARKS}
        self._scores = self._tables[""]
        self._records = self._tables["_partitions"]
        self._old_scores = self._tables["_history"]
        self._old_records = self._tables["_history_partitions"]

    def __str__(self) -> str:
        return f"{self.database} table {self._name}"

    @property
    def identity(self) -> str:
        return f"{self.database.identity} table {self._name}"

    def writing(self) -> AbstractContextManager[object]:
        return self.database.writing(self._scores)

    def reading(self) -> AbstractContextManager[object]:
        return self.database.pinned("SELECT 1")

    def current(self, checked: Collection[str] | None = None) -> dict[str, Stored]:
        if not self.database.exists():
            return {}
        with self.database.transaction() as transaction:
            present = self._present(transaction)
            if self._scores not in present:  # the user has started afresh
                return {}
            counts = self._row_counts(transaction, checked)
            if self._records not in present and transaction.has_rows(self._scores):
                raise TanError(f"{self}: was not made by tan, so it is left alone: name another")
            rows = transaction.read(self._records).to_pylist() if self._records in present else []
        found = {name: Stored(name, None, is_intact=False) for name in counts}
        for row in rows:
            name = row[PARTITION_COLUMN]
            record = read_record(row["tan_record"], row)
            is_checked = checked is None or name in checked
            is_intact = record is not None and (not is_checked or counts.get(name) == record.rows)
            if name is not None:
                found[name] = Stored(name, record, is_intact)
        return found

    def history(self) -> list[Stored]:
        if not self.database.exists():
            return []
        with self.database.transaction() as transaction:
            if not transaction.column_types(self._old_records):
                return []
            rows = transaction.read(self._old_records).sort_by("replaced_at").to_pylist()
        history = []
        for row in rows:
            record = read_record(row["tan_record"], row)
            history.append(Stored(row[PARTITION_COLUMN], record, True, row["replaced_at"]))
        return history

    def columns(self, stored: Stored) -> list[str]:
        return list(self.database.schema(self.select(stored)).names)

    def read(self, stored: Stored) -> Iterator[pa.Table]:
        select = self.select(stored)
        schema = self.database.schema(select)
        declared = self.database.declared_types(schema)
        columns = [self.database.expression(field, True) for field in schema]
        batches = self.database.stream(select_each(columns, select), BATCH_ROWS)
        for table in regroup(batches, BATCH_ROWS):
            names = schema.names
            table = table.rename_columns(names)
            yield pa.table([as_key(one_chunk(table[n]), declared.get(n)) for n in names], names)

    def replace(
        self,
        partition: str,
        values: Mapping[str, pa.Array],
        scores: Iterator[pa.Table],
        make_record: Callable[[], PartitionRecord],
    ) -> PartitionRecord:
        constants = {name: value[0] for name, value in values.items() if not value.null_count}
        constants[PARTITION_COLUMN] = pa.scalar(partition)
        with self.database.transaction() as transaction:
            incoming = transaction.load(_with_constants(scores, constants))
            record = make_record()
            transaction.exclude_others(self._scores)  # workers may all find the tables missing
            if transaction.column_types(self._scores):
                self._archive(transaction, partition)
                copy_rows(transaction, incoming, self._scores)
            else:
                self._archive(transaction, None)  # the records of a table that was dropped
                copy_rows(transaction, incoming, self._scores)
                transaction.index(self._scores, PARTITION_COLUMN)
            self._add_records(transaction, [record])
        return record

    def remove(self, partition: str) -> None:
        with self.database.transaction() as transaction:
            self._archive(transaction, partition)

    def expire(self, before: datetime) -> int:
        expired = sum(bool(x.replaced_at and x.replaced_at < before) for x in self.history())
        with self.database.transaction() as transaction:
            for table in self._present(transaction) & {self._old_scores, self._old_records}:
                transaction.run(f"DELETE FROM {table} WHERE replaced_at < {_moment(before)}")
        return expired

    def settle(self, amended: Sequence[PartitionRecord]) -> None:
        if not amended:
            return
        names = ", ".join(self._literal(record.source_partition) for record in amended)
        with self.database.transaction() as transaction:
            transaction.run(f"DELETE FROM {self._records} WHERE {PARTITION_COLUMN} IN ({names})")
            self._add_records(transaction, amended)

    def monitoring(self) -> pa.Table | None:
        table = self._tables["_monitor"]
        with self.database.transaction() as transaction:
            return transaction.read(table) if table in self._present(transaction) else None

    def save_monitoring(self, results: pa.Table) -> None:
        table = self._tables["_monitor"]
        with self.database.writing(table), self.database.transaction() as transaction:
            if table in self._present(transaction):
                transaction.run(f"DELETE FROM {table} WHERE true")
            copy_rows(transaction, transaction.load([results]), table)

    def _quoted(self, ending: str) -> str:
        """A name that would be cut short gives up its end for a digest of the whole."""
        *schema, name = split_table_name(self._name)
        is_too_long = self.database.dialect.is_too_long
        if is_too_long(name):
            raise TanError(f"out_table: {self.database.dialect.name} would cut {name!r} short")
        own = name + ending
        stem = name
        while is_too_long(own):
            stem = stem[:-1]
            own = f"{stem}_{digest(name)[:8]}{ending}"
        return ".".join(map(quote, [*schema, own]))

    def _present(self, transaction: Transaction) -> set[str]:
        """Those of the tables that exist. Raises if a table of the user's has one of the names."""
        present = set()
        for ending, table in self._tables.items():
            columns = transaction.column_types(table)
            lacking = [name for name in MARKS[ending] if name not in columns]
            if columns and lacking:
                raise TanError(
                    f"{self.database} table {table}: was not made by tan, so it is left alone: "
                    f"name another out_table or, if it is meant for tan, add {', '.join(lacking)}"
                )
            if columns:
                present.add(table)
        return present

    def _row_counts(self, transaction: Transaction, only: Collection[str] | None) -> dict[str, int]:
        condition = f"{PARTITION_COLUMN} IS NOT NULL"
        if only is not None and len(only) <= MAX_LISTED_PARTITIONS:
            condition = f"{PARTITION_COLUMN} IN ({', '.join(map(self._literal, only)) or 'NULL'})"
        query = f"SELECT {PARTITION_COLUMN}, count(*) FROM {self._scores} WHERE {condition}"
        return dict(transaction.rows(f"{query} GROUP BY {PARTITION_COLUMN}"))

    def select(self, stored: Stored) -> str:
        """A query for a partition's scores."""
        own = f"{PARTITION_COLUMN} = {self._literal(stored.partition)}"
        if stored.replaced_at is None:
            return f"SELECT * FROM {self._scores} WHERE {own}"
        then = f"replaced_at = {_moment(stored.replaced_at)}"
        return f"SELECT * FROM {self._old_scores} WHERE {own} AND {then}"

    def _archive(self, transaction: Transaction, partition: str | None) -> None:
        """Move a partition's scores and record to the history; with None, every partition's."""
        own = "true" if partition is None else f"{PARTITION_COLUMN} = {self._literal(partition)}"
        now = f"{_moment(datetime.now(UTC))} AS replaced_at"
        for table, history in (
            (self._scores, self._old_scores),
            (self._records, self._old_records),
        ):
            if transaction.column_types(table) and transaction.has_rows(table, own):
                copy_rows(transaction, table, history, own, now)
                transaction.run(f"DELETE FROM {table} WHERE {own}")

    def _add_records(self, transaction: Transaction, records: Sequence[PartitionRecord]) -> None:
        rows = pa.Table.from_pylist([record.as_row() for record in records], RECORD_COLUMNS)
        copy_rows(transaction, transaction.load([rows]), self._records)


def _with_constants(
    tables: Iterable[pa.Table], constants: Mapping[str, pa.Scalar]
) -> Iterator[pa.Table]:
    for table in tables:
        columns = {name: as_key(one_chunk(table[name])) for name in table.column_names}
        for name in sorted(constants.keys() - columns.keys()):
            columns[name] = pa.repeat(constants[name], len(table))
        yield pa.table(columns)


def _moment(time: datetime) -> str:
    return f"CAST('{time.isoformat()}' AS TIMESTAMP WITH TIME ZONE)"
