"""A table or query of a SQL database, whole or split by the values of columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ...config.reading import ReadSettings
from ..columns import canonical_text, match_columns, no_such_column
from ..engine import quote, quote_table
from .base import Batch, Part, Request, Source, group_parts, partition_name, regroup


class Database(ABC):
    """A picklable handle. All its reads see the same rows while `pinned` lasts."""

    name: str
    row_hash: str  # SQL for a number that depends on the whole row `t`

    @abstractmethod
    def pinned(self) -> AbstractContextManager[object]: ...

    @abstractmethod
    def stream(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]: ...

    @abstractmethod
    def schema(self, sql: str) -> pa.Schema: ...

    @abstractmethod
    def literal(self, text: str) -> str: ...

    @abstractmethod
    def tables(self) -> list[str]: ...

    def expression(self, field: pa.Field, is_key: bool) -> str:
        """SQL that gives the column in a type that Arrow carries."""
        return quote(field.name)


class DatabasePart(Part):
    def __init__(
        self,
        name: str,
        database: Database,
        select: str,
        schema: pa.Schema | None = None,
        values: Mapping[str, Any] | None = None,
        digest: str | None = None,
    ) -> None:
        super().__init__(name, values)
        self.database, self.select, self.digest = database, select, digest
        with self.naming_errors():
            self.schema = schema or database.schema(select)

    def stored_columns(self) -> list[str]:
        return list(self.schema.names)

    def stamp(self) -> str | None:
        return self.digest

    def read(self, request: Request) -> Iterable[Batch]:
        columns = ", ".join(
            self.database.expression(self.schema.field(name), request.readings.get(name) == "key")
            for name in request.columns
        )
        sql = f"SELECT {columns} FROM ({self.select}) AS t"
        rows = request.rows // 2
        return self.staged(request, lambda: regroup(self.database.stream(sql, rows), rows), sql)


def whole_table(database: Database, settings: ReadSettings) -> DatabasePart:
    if settings.query:
        select = settings.query.strip().rstrip(";") + "\n"  # it may end in a comment
        return DatabasePart(f"{database.name} (query)", database, select)
    tables = [settings.table] if settings.table else database.tables()
    if len(tables) != 1:
        found = f"; it has {', '.join(tables[:20])}" if tables else ""
        raise TanError(f"{database.name}: say what to read with table or query{found}")
    select = f"SELECT * FROM {quote_table(tables[0])}"
    return DatabasePart(f"{database.name} table {tables[0]}", database, select)


def split_table(whole: DatabasePart, conditions: Sequence[str], by: Sequence[str]) -> Source:
    """The rows that meet the conditions. The database itself digests each partition."""
    database, schema = whole.database, whole.schema
    select = whole.select
    if conditions:
        select = f"SELECT * FROM ({select}) AS t WHERE " + " AND ".join(conditions)
    if not by:
        return group_parts(whole.name, [("", DatabasePart(whole.name, database, select, schema))])
    matched = match_columns(by, schema.names)
    if missing := [name for name in by if name not in matched]:
        raise no_such_column(missing[0], schema.names, whole)
    by = [matched[name] for name in by]
    typed = ", ".join(database.expression(schema.field(name), True) for name in by)
    spelled = ", ".join(f"CAST({quote(name)} AS text)" for name in by)
    sql = (
        f"SELECT {typed}, {spelled}, count(*) || ':' || sum({database.row_hash}) "
        f"FROM ({select}) AS t GROUP BY {', '.join(map(quote, by))}"
    )
    with whole.naming_errors():
        batches = [[c.to_pylist() for c in batch.columns] for batch in database.stream(sql, 4096)]
    parts: list[tuple[str, Part]] = []
    for *row, digest in (row for columns in batches for row in zip(*columns, strict=True)):
        values = dict(zip(by, row[: len(by)], strict=True))
        name = partition_name(
            {n: v if isinstance(v, str) else canonical_text(v) for n, v in values.items()}
        )
        own = " AND ".join(
            f"{quote(column)} " + ("IS NULL" if text is None else f"= {database.literal(text)}")
            for column, text in zip(by, row[len(by) :], strict=True)
        )
        rows = f"SELECT * FROM ({select}) AS t WHERE {own}"
        digest = f"{digest}:{schema.names}:{schema.types}"
        part = DatabasePart(f"{whole.name} {name}", database, rows, schema, values, digest)
        parts.append((name, part))
    return group_parts(whole.name, parts)
