"""Scores as a database table. A partition is replaced in one transaction.

Beside the table NAME are NAME_partitions with the records, NAME_history and
NAME_history_partitions with whatever was replaced, and NAME_monitor.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ...databases.base import Database
from ...databases.syntax import split_table_name
from ...databases.tables import SLOT, Table
from ...databases.transaction import EVERY_ROW, Change, Rows, Transaction
from ...export.score_columns import PARTITION_COLUMN
from ...runtime.digest import digest
from ...sources.arrays import one_chunk
from ...sources.key_types import as_key, key_text
from ...sources.selection import Selection
from ..record import RECORD_COLUMNS, PartitionRecord, read_record
from .base import Output, Stored
from .score_file import BATCH_ROWS
from .table_columns import fitted

REPLACED_AT = "replaced_at"
# The columns by which each table is known to be tan's, by the ending of its name.
MARKS = {
    "": (PARTITION_COLUMN, "prediction", "model_version"),
    "_partitions": (PARTITION_COLUMN, "tan_record"),
    "_history": (PARTITION_COLUMN, "model_version", REPLACED_AT),
    "_history_partitions": (PARTITION_COLUMN, "tan_record", REPLACED_AT),
    "_monitor": (PARTITION_COLUMN, "model_version", "coverage"),
}
MAX_LISTED_PARTITIONS = 1000  # in a WHERE clause; with more, all are counted
# Columns of tan's own whose types some databases lack.
_OWN_TYPES = {
    "scored_at": pa.timestamp("us", "UTC"),
    "measured_at": pa.timestamp("us", "UTC"),
    REPLACED_AT: pa.timestamp("us", "UTC"),
    "is_current": pa.bool_(),
}

SmallQuery = Callable[[str], list[tuple[Any, ...]]]


class ScoreTable(Output):
    """A table that someone else made beforehand is used if it is empty and has tan's columns."""

    keeps_order = False
    database: Database

    def __init__(self, database: Database, name: str) -> None:
        self.database = database
        self._name = name
        self._literal = database.dialect.literal
        self._partition = database.dialect.quote(PARTITION_COLUMN)
        self._replaced_at = database.dialect.quote(REPLACED_AT)
        own_name = split_table_name(name)[-1]
        if database.dialect.is_too_long(own_name):
            raise TanError(f"out_table: {database.dialect.name} would cut {own_name!r} short")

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
        records = self._beside("_partitions")
        with self.database.transaction() as transaction:
            present = self._present(transaction)
            if self._scores not in present:  # the user has started afresh
                return {}
            if transaction.is_unfinished(self._scores):
                raise Unavailable(
                    f"{self}: a run is replacing a partition, or was killed while doing so: "
                    "run again once it has ended, or once tan score has been run again"
                )
            counts = self._row_counts(transaction, checked)
            if records not in present and transaction.has_rows(self._scores):
                raise TanError(f"{self}: was not made by tan, so it is left alone: name another")
            rows = _read(transaction, records).to_pylist() if records in present else []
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
        old_records = self._beside("_history_partitions")
        with self.database.transaction() as transaction:
            if not transaction.column_types(old_records):
                return []
            rows = _read(transaction, old_records).sort_by(REPLACED_AT).to_pylist()
        history = []
        for row in rows:
            record = read_record(row["tan_record"], row)
            history.append(Stored(row[PARTITION_COLUMN], record, True, row[REPLACED_AT]))
        return history

    def select(self, stored: Stored) -> str:
        """A query for a partition's scores."""
        own = self._is_in(stored.partition)
        if stored.replaced_at is None:
            return f"SELECT * FROM {self._scores} WHERE {own}"
        then = f"{self._replaced_at} = {self.database.moment(stored.replaced_at)}"
        return f"SELECT * FROM {self._beside('_history')} WHERE {own} AND {then}"

    def columns(self, stored: Stored) -> list[str]:
        return self._selection(stored).schema.names

    def read(self, stored: Stored) -> Iterator[pa.Table]:
        selection = self._selection(stored)
        fields = list(selection.schema)
        expressions = [self.database.expression(field, True) for field in fields]
        for table in selection.fetch(expressions, fields, BATCH_ROWS):
            columns = {}
            for name in table.column_names:
                columns[name] = as_key(one_chunk(table[name]), selection.declared_types.get(name))
            yield pa.table(columns)

    def replace(
        self,
        partition: str,
        values: Mapping[str, pa.Array],
        scores: Iterator[pa.Table],
        make_record: Callable[[], PartitionRecord],
    ) -> PartitionRecord:
        constants = _constants(partition, values)
        with self.database.transaction(self._scores) as transaction:
            staged = transaction.load(self._with_constants(scores, constants))
            record = make_record()
            self._publish(transaction, partition, transaction.rows_of(staged), record)
        return record

    def replace_from(
        self,
        partition: str,
        values: Mapping[str, pa.Array],
        select: str,
        make_record: Callable[[SmallQuery, str], PartitionRecord],
        unpublished: Sequence[str] = (),
    ) -> PartitionRecord | None:
        """Like `replace`, for scores that a query computes inside the database.

        Args:
            partition: The partition's name.
            values: One value for each partition column.
            select: The query. It sees the source's snapshot, if there is one.
            make_record: Is given a way to run small queries, and the name of the staged rows.
            unpublished: Columns of the query that only `make_record` needs.

        Returns:
            The record; None if the query gave no rows, and so nothing has changed.
        """
        with self.database.transaction(self._scores) as transaction:
            staged = transaction.stage(select)
            if not transaction.has_rows(staged):
                return None
            record = make_record(transaction.rows, str(staged))
            rows = transaction.rows_of(staged, without=unpublished)
            rows = self._joined(transaction, rows, _constants(partition, values))
            self._publish(transaction, partition, rows, record)
        return record

    def remove(self, partition: str) -> None:
        with self.database.transaction(self._scores) as transaction:
            self._publish(transaction, partition, None, None)

    def expire(self, before: datetime) -> int:
        expired = 0
        for stored in self.history():
            if stored.replaced_at and stored.replaced_at < before:
                expired += 1
        is_old = f"{self._replaced_at} < {self.database.moment(before)}"
        with self.database.transaction(self._scores) as transaction:
            histories = map(self._beside, ["_history_partitions", "_history"])
            transaction.apply(
                [Change(table, is_old) for table in histories if transaction.column_types(table)]
            )
        return expired

    def settle(self, amended: Sequence[PartitionRecord]) -> None:
        if not amended:
            return
        names = ", ".join(self._literal(record.source_partition) for record in amended)
        with self.database.transaction(self._scores) as transaction:
            records = self._beside("_partitions")
            rows = fitted(transaction, _staged_records(transaction, amended), records)
            transaction.apply([Change(records, f"{self._partition} IN ({names})", rows)])

    def monitoring(self) -> pa.Table | None:
        table = self._beside("_monitor")
        with self.database.transaction() as transaction:
            return _read(transaction, table) if table in self._present(transaction) else None

    def save_monitoring(self, results: pa.Table) -> None:
        table = self._beside("_monitor")
        with self.database.writing(table), self.database.transaction(table) as transaction:
            self._present(transaction)
            rows = fitted(transaction, transaction.rows_of(transaction.load([results])), table)
            transaction.apply([Change(table, EVERY_ROW, rows)])

    @cached_property
    def _scores(self) -> Table:
        return self.database.table(self._name)

    def _beside(self, ending: str) -> Table:
        return self.database.companion(self._scores, ending)

    def _is_in(self, partition: str) -> str:
        return f"{self._partition} = {self._literal(partition)}"

    def _present(self, transaction: Transaction) -> set[Table]:
        """Those of the tables that exist. Raises if a table of the user's has one of the names."""
        present = set()
        for ending, marks in MARKS.items():
            table = self._beside(ending)
            columns = transaction.column_types(table)
            if not columns:
                continue
            lacking = [name for name in marks if name not in columns]
            if lacking:
                raise TanError(
                    f"{self.database} table {table}: was not made by tan, so it is left alone: "
                    f"name another out_table or, if it is meant for tan, add {', '.join(lacking)}"
                )
            transaction.require_safe(table)
            present.add(table)
        return present

    def _row_counts(self, transaction: Transaction, only: Collection[str] | None) -> dict[str, int]:
        condition = f"{self._partition} IS NOT NULL"
        if only is not None and len(only) <= MAX_LISTED_PARTITIONS:
            if not only:
                return {}
            condition = f"{self._partition} IN ({', '.join(map(self._literal, only))})"
        query = f"SELECT {self._partition}, count(*) FROM {self._scores} WHERE {condition}"
        return dict(transaction.rows(f"{query} GROUP BY {self._partition}"))

    def _selection(self, stored: Stored) -> Selection:
        select = self.select(stored)
        schema = pa.schema(field for field in self.database.schema(select) if field.name != SLOT)
        declared = self.database.declared_types(schema)
        return Selection(str(self), self.database, select, schema, declared)

    def _publish(
        self,
        transaction: Transaction,
        partition: str,
        scores: Rows | None,
        record: PartitionRecord | None,
    ) -> None:
        """Move a partition's scores and record to the history, and put any new ones in place."""
        records = self._beside("_partitions")
        new_record = _staged_records(transaction, [record]) if record else None
        transaction.exclude_others(self._scores)  # workers may all find the tables missing
        is_new = not transaction.column_types(self._scores)
        old_scores = self._rows_to_replace(transaction, self._scores, partition)
        # The records of a table that the user has dropped all go.
        old_records = self._rows_to_replace(transaction, records, None if is_new else partition)
        if scores and new_record:
            new_record = fitted(transaction, new_record, records)
            scores = fitted(transaction, scores, self._scores)
            if is_new:
                transaction.index(self._scores, PARTITION_COLUMN)
        now = datetime.now(UTC)
        changes = []
        if old_scores:
            history = self._beside("_history")
            rows = self._archived(
                transaction, transaction.rows_of(self._scores, old_scores), history, now
            )
            changes.append(Change(history, None, rows, digest(partition, now)))
        if old_records:
            history = self._beside("_history_partitions")
            rows = self._archived(
                transaction, transaction.rows_of(records, old_records), history, now
            )
            changes.append(Change(history, None, rows))
        changes.append(Change(self._scores, old_scores, scores, digest(partition)))
        changes.append(Change(records, old_records, new_record))
        transaction.apply(changes)

    def _rows_to_replace(
        self, transaction: Transaction, table: Table, partition: str | None
    ) -> str | None:
        """The condition for a partition's rows, or with None for all; None if there are none."""
        condition = EVERY_ROW if partition is None else self._is_in(partition)
        if not transaction.column_types(table):
            return None
        found = transaction.first_row(f"SELECT {self._partition} FROM {table} WHERE {condition}")
        if found and partition not in (None, found[0]):
            raise TanError(
                f"{self.database} table {table}: takes the partitions {partition} and {found[0]} "
                f"for the same: give its column {PARTITION_COLUMN} a binary collation"
            )
        return condition if found else None

    def _archived(
        self, transaction: Transaction, rows: Rows, history: Table, now: datetime
    ) -> Rows:
        dated = rows.with_column(REPLACED_AT, self.database.moment(now), transaction.moment_type)
        return fitted(transaction, dated, history)

    def _with_constants(
        self, tables: Iterable[pa.Table], constants: Mapping[str, pa.Scalar]
    ) -> Iterator[pa.Table]:
        for table in tables:
            columns = {name: self._stored(one_chunk(table[name])) for name in table.column_names}
            for name in sorted(constants.keys() - columns.keys()):
                columns[name] = self._stored(pa.repeat(constants[name], len(table)))
            yield pa.table(columns)

    def _joined(
        self, transaction: Transaction, rows: Rows, constants: Mapping[str, pa.Scalar]
    ) -> Rows:
        """Rows with the constants that they lack, in the types that `replace` would give them."""
        lacking = sorted(constants.keys() - rows.values.keys())
        one_row = {}
        for position, name in enumerate(lacking):
            one_row[f"tan_constant_{position}"] = self._stored(pa.repeat(constants[name], 1))
        loaded = transaction.rows_of(transaction.load([pa.table(one_row)]))
        rows = replace(rows, source=f"{rows.source} CROSS JOIN {loaded.source}")
        for name, column in zip(lacking, one_row, strict=True):
            rows = rows.with_column(name, loaded.values[column], loaded.types[column])
        return rows

    def _stored(self, array: pa.Array) -> pa.Array:
        """A key of a type that the database lacks is kept as the text by which keys are matched."""
        array = as_key(array)
        return array if self.database.holds(array.type) else key_text(array)


def _constants(partition: str, values: Mapping[str, pa.Array]) -> dict[str, pa.Scalar]:
    """The columns that are the same for all of a partition's scores."""
    constants = {name: value[0] for name, value in values.items() if not value.null_count}
    constants[PARTITION_COLUMN] = pa.scalar(partition)
    return constants


def _staged_records(transaction: Transaction, records: Sequence[PartitionRecord]) -> Rows:
    rows = pa.Table.from_pylist([record.as_row() for record in records], RECORD_COLUMNS)
    return transaction.rows_of(transaction.load([rows]))


def _read(transaction: Transaction, table: Table) -> pa.Table:
    rows = transaction.read(table)
    for position, name in enumerate(rows.column_names):
        if name not in _OWN_TYPES:
            continue
        column = rows[name]
        if pa.types.is_string(column.type):  # a time in UTC
            column = column.cast(pa.timestamp("us"))
        rows = rows.set_column(position, name, column.cast(_OWN_TYPES[name]))
    return rows
