"""A table or query of a database as a source, whole or split by the values of columns."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tan_core.errors import TanError, Unavailable

from ..config.source import SourceSettings
from ..databases.base import Database, DeclaredType
from ..databases.syntax import quote, quote_table
from .arrays import EXACT_FLOATS, dictionary_columns, one_chunk
from .batches import regroup
from .column_names import find_column
from .fragment import Fragment, naming_errors
from .key_types import as_key
from .partition_names import partition_name
from .request import Batch, Request
from .source import Source, group_fragments
from .window import Window

SHOWN_TABLES = 20
LISTING_BATCH_ROWS = 4096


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
        return replace(self, sql=_filtered(self.sql, conditions))


@dataclass(frozen=True)
class _Listed:
    """A partition, as the database describes it."""

    values: Mapping[str, Any]
    conditions: list[str]  # that choose its rows
    aggregates: Sequence[Any]


class DatabaseFragment(Fragment):
    """A selection, with the number and digest of its rows if the database has given those."""

    is_ordered = False

    def __init__(
        self,
        selection: Selection,
        values: Mapping[str, Any] | None = None,
        rows: int | None = None,
        digest: str | None = None,
    ) -> None:
        super().__init__(f"{selection.name} {partition_name(values or {})}".rstrip(), values)
        self.selection = selection
        self.declared_types = selection.declared_types
        self._rows = rows
        self._digest = digest

    def stored_columns(self) -> list[str]:
        return list(self.selection.schema.names)

    def declared_categorical(self) -> Collection[str]:
        return dictionary_columns(self.selection.schema)

    def stamp(self) -> str | None:
        return self._digest

    def read(self, request: Request) -> Iterable[Batch]:
        selection = self.selection
        expressions: list[str] = []
        decimals = []
        for name in request.columns:
            is_key = request.read_as.get(name) == "key"
            if not is_key and selection.declared_types.get(name) == "decimal":
                decimals.append(len(expressions))
            expressions.append(selection.database.expression(selection.schema.field(name), is_key))
        sql = f"SELECT {', '.join(expressions)} FROM ({selection.sql}) AS t"

        def fetch() -> Iterator[pa.Table]:
            for table in self._fetch(sql, request.rows // 2):
                for position in decimals:
                    numbers = _exact_numbers(one_chunk(table.column(position)))
                    table = table.set_column(position, table.field(position).name, numbers)
                yield table

        return self.fetched_once(request, fetch, f"{sql} {decimals}")

    def _fetch(self, sql: str, batch_rows: int) -> Iterator[pa.Table]:
        fetched = 0
        for table in regroup(self.selection.database.stream(sql, batch_rows), batch_rows):
            fetched += table.num_rows
            yield table
        if self._rows not in (None, fetched):
            raise Unavailable(
                f"{self}: had {self._rows:,} rows when counted and {fetched:,} when fetched: "
                "run again, and see that the query and filter give the same rows each time"
            )


@contextmanager
def open_database(
    database: Database, settings: SourceSettings, row_window: Window | None, list_all: bool
) -> Iterator[Source]:
    """The rows that pass the filters, which the database runs itself.

    `list_all` asks for the partitions that `where` leaves out too, which takes another query.
    """
    name, sql = _table_or_query(database, settings)
    conditions = []
    if settings.where:
        conditions.append(f"({settings.where}\n)")  # it may end in a comment
    if row_window:
        conditions.append(row_window.condition(database.dialect.literal))
    # The filter may name other tables, which must be pinned too.
    with database.pinned(_filtered(sql, conditions)):
        with naming_errors(name):
            everything = Selection(
                name, database, sql, database.schema(sql), database.declared_types(sql)
            )
            source = _split(everything, conditions, settings.partition_by, list_all)
        yield replace(source, identity=database.identity + name.removeprefix(str(database)))


def _exact_numbers(array: pa.Array) -> pa.Array:
    """Decimals that came as text: as floats, unless those would lose a whole number's digits."""
    if not pa.types.is_string(array.type):
        return array
    floats = array.cast(pa.float64())
    if not pc.greater_equal(pc.abs(floats), float(EXACT_FLOATS)).true_count:
        return floats
    decimals = as_key(pc.if_else(pc.is_nan(floats), None, array), "decimal")
    return decimals if pa.types.is_decimal(decimals.type) else floats


def _filtered(sql: str, conditions: Sequence[str]) -> str:
    if not conditions:
        return sql
    return f"SELECT * FROM ({sql}) AS t WHERE {' AND '.join(conditions)}"


def _table_or_query(database: Database, settings: SourceSettings) -> tuple[str, str]:
    """A name for what is to be read, and its SQL."""
    if settings.query:
        return f"{database} (query)", settings.query.strip().rstrip(";") + "\n"
    tables = [settings.table] if settings.table else database.table_names()
    if len(tables) != 1:
        found = f"; it has {', '.join(tables[:SHOWN_TABLES])}" if tables else ""
        raise TanError(f"{database}: say what to read with table or query{found}")
    return f"{database} table {tables[0]}", database.select_all(quote_table(tables[0]))


def _split(
    everything: Selection, conditions: Sequence[str], partition_by: Sequence[str], list_all: bool
) -> Source:
    """The database digests every partition in one scan, so that only changed ones are fetched."""
    selected = everything.where(conditions)
    if not partition_by:
        fragment = DatabaseFragment(selected)
        fragment.is_whole = not conditions
        return group_fragments(everything.name, [("", fragment)])
    schema = everything.schema
    columns = [find_column(name, schema.names, everything.name) for name in partition_by]
    is_whole = _read_only_columns(everything, conditions, columns)
    aggregates = ["count(*)", f"CAST(sum({everything.database.row_digest}) AS text)"]
    fragments: dict[str, Fragment] = {}
    for listed in _list_partitions(selected, columns, aggregates):
        rows, row_sum = listed.aggregates
        digest = f"{rows}:{row_sum}:{schema.names}:{schema.types}"
        fragment = DatabaseFragment(selected.where(listed.conditions), listed.values, rows, digest)
        fragment.is_whole = is_whole
        name = partition_name(listed.values)
        if name in fragments:
            raise TanError(f"{everything.name}: two partitions would both be named {name}")
        fragments[name] = fragment
    source = group_fragments(everything.name, list(fragments.items()))
    if not (conditions and list_all):
        return source
    existing = {partition_name(each.values) for each in _list_partitions(everything, columns, [])}
    return replace(source, unselected=tuple(sorted(existing - fragments.keys())))


def _list_partitions(
    selection: Selection, columns: Sequence[str], aggregates: Sequence[str]
) -> Iterator[_Listed]:
    database = selection.database
    typed = [database.expression(selection.schema.field(name), True) for name in columns]
    # The database's own spelling of a value is the one sure to compare equal to it.
    spelled = [f"CAST({quote(name)} AS text)" for name in columns]
    sql = (
        f"SELECT {', '.join([*typed, *spelled, *aggregates])} FROM ({selection.sql}) AS t "
        f"GROUP BY {', '.join(map(quote, columns))}"
    )
    width = len(columns)
    for batch in list(database.stream(sql, LISTING_BATCH_ROWS)):
        for row in zip(*(array.to_pylist() for array in batch.columns), strict=True):
            conditions = []
            for name, text in zip(columns, row[width : 2 * width], strict=True):
                test = "IS NULL" if text is None else f"= {database.dialect.literal(text)}"
                conditions.append(f"{quote(name)} {test}")
            values = dict(zip(columns, row[:width], strict=True))
            yield _Listed(values, conditions, row[2 * width :])


def _read_only_columns(
    selection: Selection, conditions: Sequence[str], columns: Sequence[str]
) -> bool:
    """Whether the conditions need no other columns, and so take or leave whole partitions."""
    if not conditions:
        return True
    narrow = f"SELECT {', '.join(map(quote, columns))} FROM ({selection.sql}) AS t"
    try:
        with naming_errors(selection.name):
            selection.database.schema(_filtered(narrow, conditions))
    except TanError:
        return False
    return True
