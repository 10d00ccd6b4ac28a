"""A table or query of a database as a source, whole or split by the values of columns.

Where the database has no snapshots, each partition's checksum is taken first. Whatever is fetched
later comes with the hashes of its rows, and is refused unless they add up to that checksum.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from tan_core.errors import TanError, Unavailable

from ..config.source import SourceSettings
from ..databases.base import Database
from .arrays import EXACT_FLOATS, dictionary_columns, one_chunk
from .checksum import Checksum
from .column_names import find_column
from .fragment import Fragment, naming_errors
from .key_types import as_key
from .partition_names import partition_name
from .request import Batch, Request
from .selection import Listed, Selection, filtered
from .source import Source, group_fragments
from .window import Window

SHOWN_TABLES = 20
_REMEDY = "run again, and see that the query and filter give the same rows each time"


class DatabaseFragment(Fragment):
    """One partition of a table or query, or all of it.

    Attributes:
        selected: The rows of all partitions that pass the filters.
        own_conditions: SQL conditions that pick its own rows out of those.
        selection: Its own rows.
        listed_rows: How many those were when the partitions were listed, if they were.
    """

    is_ordered = False

    def __init__(self, selected: Selection, listed: Listed | None = None) -> None:
        values = listed.values if listed else {}
        super().__init__(f"{selected.name} {partition_name(values)}".rstrip(), values)
        self.selected = selected
        self.own_conditions = listed.conditions if listed else ()
        self.selection = selected.where(self.own_conditions)
        self.listed_rows = listed.rows if listed else None
        self.declared_types = selected.declared_types
        self._listed = listed
        self._checksum = None
        if listed and listed.hash_sum is not None:
            self._checksum = Checksum.of_aggregates(listed.rows, listed.hash_sum)

    def stored_columns(self) -> list[str]:
        return list(self.selection.schema.names)

    def declared_categorical(self) -> Collection[str]:
        return dictionary_columns(self.selection.schema)

    def stamp(self) -> str | None:
        schema = self.selection.schema
        if not self.selection.database.has_snapshots:
            rows = f"{self.checksum.rows}:{self.checksum.hash_sum}"
        elif self._listed:
            rows = f"{self._listed.rows}:{self._listed.hash_sum}"
        else:
            return None
        return f"{rows}:{schema.names}:{schema.types}"

    @property
    def checksum(self) -> Checksum:
        """That of its rows when the partitions were listed, or else when they were first read."""
        if self._checksum is None:
            checksum = self.selection.checksum()
            self._require_rows(checksum.rows)
            self._checksum = checksum
        return self._checksum

    def require(self, checksum: Checksum | None) -> None:
        """Raise unless a later checksum shows the same rows."""
        if checksum != self.checksum:
            raise Unavailable(f"{self}: its rows changed while they were being read: {_REMEDY}")

    def read(self, request: Request) -> Iterable[Batch]:
        selection = self.selection
        fields = []
        expressions: list[str] = []
        decimals = []
        for field in map(selection.schema.field, request.columns):
            is_key = request.read_as.get(field.name) == "key"
            fields.append(field if is_key else selection.database.as_value(field))
            if not is_key and selection.declared_types.get(field.name) == "decimal":
                decimals.append(len(expressions))
            expressions.append(selection.database.expression(field, is_key))

        def fetch() -> Iterator[pa.Table]:
            for table in self._fetch(expressions, fields, request.rows // 2):
                for position in decimals:
                    numbers = _exact_numbers(one_chunk(table.column(position)))
                    table = table.set_column(position, table.field(position).name, numbers)
                yield table

        return self.fetched_once(request, fetch, f"{expressions} {fields} {decimals}")

    def _fetch(
        self, expressions: Sequence[str], fields: Sequence[pa.Field], rows: int
    ) -> Iterator[pa.Table]:
        if self.selection.database.has_snapshots:
            fetched_rows = 0
            for table in self.selection.fetch(expressions, fields, rows):
                fetched_rows += table.num_rows
                yield table
            self._require_rows(fetched_rows)
            return
        fetched = Checksum()
        for table, checksum in self.selection.fetch_with_checksums(expressions, fields, rows):
            fetched += checksum
            yield table
        if self._checksum is None:  # the first pass saves a scan
            self._require_rows(fetched.rows)
            self._checksum = fetched
        self.require(fetched)

    def _require_rows(self, fetched: int) -> None:
        if self.listed_rows not in (None, fetched):
            raise Unavailable(
                f"{self}: had {self.listed_rows:,} rows when counted and {fetched:,} when "
                f"fetched: {_REMEDY}"
            )


@contextmanager
def unchanged(fragments: Sequence[DatabaseFragment]) -> Iterator[None]:
    """For SQL that reads fragments of one source inside their database, where tan cannot see it.

    When the block ends, it raises `Unavailable` if their rows are not as they were first found.
    That takes one scan, and another before the block if the source has no partitions. With
    snapshots it takes none.
    """
    if not fragments or fragments[0].selection.database.has_snapshots:
        yield
        return
    first = fragments[0]
    before = [fragment.checksum for fragment in fragments]
    yield
    if len(before) == 1 or not first.selected.row_hash:
        for fragment in fragments:
            fragment.require(fragment.selection.checksum())
        return
    now = {}
    for listed in first.selected.partitions(list(first.values), with_hashes=True):
        now[listed.conditions] = Checksum.of_aggregates(listed.rows, listed.hash_sum)
    for fragment in fragments:
        fragment.require(now.get(fragment.own_conditions))


@contextmanager
def open_database(
    database: Database, settings: SourceSettings, row_window: Window | None, list_all: bool
) -> Iterator[Source]:
    """The rows that pass the filters, which the database runs itself.

    `list_all` asks for the partitions that `where` leaves out too, which takes another query.
    """
    conditions = []
    if settings.where:
        conditions.append(f"({settings.where}\n)")  # it may end in a comment
    with database.holding():
        name, sql = _table_or_query(database, settings)
        # The filter may name other tables, which must be pinned too.
        with database.pinned(filtered(sql, conditions)):
            with naming_errors(name):
                schema = database.schema(sql)
                everything = Selection(name, database, sql, schema, database.declared_types(schema))
                if row_window:
                    conditions.append(_within(everything, row_window))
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


def _table_or_query(database: Database, settings: SourceSettings) -> tuple[str, str]:
    """A name for what is to be read, and its SQL."""
    if settings.query:
        return f"{database} (query)", settings.query.strip().rstrip(";") + "\n"
    tables = [settings.table] if settings.table else database.table_names()
    if len(tables) != 1:
        found = f"; it has {', '.join(tables[:SHOWN_TABLES])}" if tables else ""
        raise TanError(f"{database}: say what to read with table or query{found}")
    return f"{database} table {tables[0]}", database.select_all(database.table(tables[0]))


def _within(selection: Selection, window: Window) -> str:
    name = find_column(str(window.column), selection.schema.names, selection.name)
    column = selection.database.comparable(selection.schema.field(name))
    return window.condition(selection.database.dialect.literal, column)


def _split(
    everything: Selection, conditions: Sequence[str], partition_by: Sequence[str], list_all: bool
) -> Source:
    """The database digests every partition in one scan, so that only changed ones are fetched."""
    selected = everything.where(conditions)
    if not partition_by:
        fragment = DatabaseFragment(selected)
        fragment.is_whole = not conditions
        return group_fragments(everything.name, [("", fragment)])
    columns = [find_column(name, everything.schema.names, everything.name) for name in partition_by]
    is_whole = True
    if conditions:  # those that need no other columns take or leave whole partitions
        is_whole = everything.database.needs_only(everything.sql, columns, " AND ".join(conditions))
    fragments: dict[str, Fragment] = {}
    for listed in selected.partitions(columns, with_hashes=True):
        name = partition_name(listed.values)
        if name in fragments:
            raise TanError(f"{everything.name}: two partitions would both be named {name}")
        fragments[name] = DatabaseFragment(selected, listed)
        fragments[name].is_whole = is_whole
    source = group_fragments(everything.name, list(fragments.items()))
    if not (conditions and list_all):
        return source
    existing = set()
    for listed in everything.partitions(columns, with_hashes=False):
        existing.add(partition_name(listed.values))
    return replace(source, unselected=tuple(sorted(existing - fragments.keys())))
