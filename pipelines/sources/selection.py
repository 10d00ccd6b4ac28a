"""Rows of a database, and what the database can say about them without sending them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from ..databases.base import Database, DeclaredType, as_tuples, select_each
from .batches import regroup
from .checksum import Checksum

LISTING_BATCH_ROWS = 4096
_COUNT = pa.field("count", pa.int64())
_HASH = pa.field("hash", pa.int64())
_TEXT = pa.field("text", pa.string())


@dataclass(frozen=True)
class Listed:
    """A partition, as the database describes it."""

    values: Mapping[str, Any]
    conditions: tuple[str, ...]  # that choose its rows
    rows: int
    hash_sum: str | None  # None if it was not asked for, or the database cannot hash rows


@dataclass(frozen=True)
class Selection:
    """Rows of a database, as the query that gives them."""

    name: str
    database: Database
    sql: str
    schema: pa.Schema
    declared_types: Mapping[str, DeclaredType]

    def where(self, conditions: Sequence[str]) -> Selection:
        """Those of the rows that meet every condition."""
        return replace(self, sql=filtered(self.sql, conditions))

    @property
    def row_hash(self) -> str | None:
        """SQL for the hash of a row, if the database has any."""
        return self.database.row_hash(self.schema)

    def fetch(
        self, expressions: Sequence[str], fields: Sequence[pa.Field], rows: int
    ) -> Iterator[pa.Table]:
        """Expressions over its rows, in tables of about `rows` rows with the names of `fields`."""
        batches = self.database.stream_as(select_each(expressions, self.sql), rows, fields)
        for table in regroup(batches, rows):
            yield table.rename_columns([field.name for field in fields])

    def fetch_with_checksums(
        self, expressions: Sequence[str], fields: Sequence[pa.Field], rows: int
    ) -> Iterator[tuple[pa.Table, Checksum]]:
        """Like `fetch`, with the checksum of the whole rows that each table was taken from."""
        row_hash = self.row_hash
        if row_hash:
            more_expressions = [row_hash]
            more_fields = [_HASH]
        else:
            more_expressions = [self.database.expression(field, True) for field in self.schema]
            more_fields = list(self.schema)
        asked = range(len(fields))
        for table in self.fetch([*expressions, *more_expressions], [*fields, *more_fields], rows):
            more = table.select(range(len(fields), table.num_columns))
            checksum = Checksum.of_hashes(more[0]) if row_hash else Checksum.of_rows(more)
            yield table.select(asked), checksum

    def checksum(self) -> Checksum:
        """That of its rows as they are now, which takes a scan."""
        if self.row_hash:
            [whole] = self.partitions([], with_hashes=True)
            return Checksum.of_aggregates(whole.rows, whole.hash_sum)
        total = Checksum()
        for _, checksum in self.fetch_with_checksums([], [], LISTING_BATCH_ROWS):
            total += checksum
        return total

    def partitions(self, columns: Sequence[str], with_hashes: bool) -> list[Listed]:
        """One for each combination of values that the columns have, found in one scan."""
        database = self.database
        fields = [self.schema.field(name) for name in columns]
        expressions = [database.expression(field, True) for field in fields]
        # The database's own spelling of a value is the one sure to compare equal to it.
        expressions += [database.spelling(field) for field in fields]
        expressions.append("count(*)")
        result_fields = [*fields, *[_TEXT] * len(fields), _COUNT]
        row_hash = self.row_hash if with_hashes else None
        if row_hash:
            expressions.append(database.exact_sum(row_hash))
            result_fields.append(_TEXT)
        sql = select_each(expressions, self.sql) + self._group_by(fields)
        listed = []
        width = len(fields)
        for batch in database.stream_as(sql, LISTING_BATCH_ROWS, result_fields):
            for row in as_tuples(batch):
                values = dict(zip(columns, row[:width], strict=True))
                conditions = map(self._has_value, fields, row[:width], row[width : 2 * width])
                hash_sum = row[-1] if row_hash else None
                listed.append(Listed(values, tuple(conditions), row[2 * width], hash_sum))
        return listed

    def _group_by(self, fields: Sequence[pa.Field]) -> str:
        keys = []
        for field in fields:
            keys.append(self.database.dialect.quote(field.name))
            exact = self._bytes_of(field)
            if exact:
                keys.append(exact)
        return f" GROUP BY {', '.join(keys)}" if keys else ""

    def _has_value(self, field: pa.Field, value: Any, spelling: str | None) -> str:
        """The plain comparison comes first, as it can use an index."""
        database = self.database
        if spelling is None:
            return f"{database.dialect.quote(field.name)} IS NULL"
        condition = database.equals(field, spelling)
        exact = self._bytes_of(field)
        if not exact:
            return condition
        return f"{condition} AND {exact} = {database.bytes_of(database.dialect.literal(value))}"

    def _bytes_of(self, field: pa.Field) -> str | None:
        is_text = pa.types.is_string(field.type) or pa.types.is_large_string(field.type)
        if not is_text or field.name in self.declared_types:
            return None
        return self.database.bytes_of(self.database.expression(field, True))


def filtered(sql: str, conditions: Sequence[str]) -> str:
    """A query for those rows of another that meet every condition."""
    if not conditions:
        return sql
    return f"SELECT * FROM ({sql}) AS t WHERE {' AND '.join(conditions)}"
