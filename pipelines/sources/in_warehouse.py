"""A source's rows as SQL, for work that is done in their database."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from tan_core.errors import TanError
from tan_core.schema import ColumnType

from ..databases.pushdown import Pushdown, pushdown
from .arrays import value_type
from .database import DatabaseFragment, unchanged
from .fragment import DerivedFragment, Fragment, naming_errors
from .holdout import SplitFragment
from .lots_sql import split_rows
from .renamed import RenamedFragment, stored_names
from .selection import Selection
from .source import Source

POSITION = "tan_position"
FETCHED_ROWS = 2**17  # at a time


def require_warehouse(source: Source) -> None:
    """Raise unless the rows are in a database that can do the work."""
    for fragment in source.fragments[:1]:
        warehouse_sql(_in_database(fragment).selection)


def warehouse_sql(rows: Selection) -> Pushdown:
    """How to write SQL for these rows."""
    return pushdown(rows.database.dialect)


def warehouse_rows(fragment: Fragment) -> Selection:
    """A fragment's rows, under its own names for their columns."""
    return _derived(fragment, _in_database(fragment).selection)


def rows_together(fragments: Sequence[Fragment]) -> Selection:
    """The rows of fragments that are seen through the same rules, as one scan of their table.

    The column `POSITION` holds the position of each row's fragment.
    """
    inner = [_in_database(fragment) for fragment in fragments]
    conditions = [" AND ".join(each.own_conditions) for each in inner]
    rows = inner[0].selected
    position = "0"
    if len(fragments) > 1:
        cases = " ".join(f"WHEN {own} THEN {place}" for place, own in enumerate(conditions))
        position = f"CASE {cases} ELSE 0 END"
    if conditions[0]:
        rows = rows.where([f"({' OR '.join(conditions)})"])
    columns = [*map(rows.database.dialect.quote, rows.schema.names), f"{position} AS {POSITION}"]
    numbered = replace(rows, sql=f"SELECT {', '.join(columns)} FROM ({rows.sql}) AS t")
    return _derived(fragments[0], numbered, [POSITION])


def watch(fragments: Sequence[Fragment]) -> Callable[[], None] | None:
    """For a database without snapshots: a check that the rows are still as they are now.

    It takes a scan, and so does this call if the rows have not been digested yet.
    """
    inner = [_in_database(fragment) for fragment in fragments]
    if inner[0].selection.database.has_snapshots:
        return None
    for fragment in inner:
        fragment.checksum  # noqa: B018 (the fragment keeps it)

    def require_unchanged() -> None:
        with unchanged(inner):
            pass

    return require_unchanged


def read_types(rows: Selection) -> dict[str, pa.DataType]:
    """The type that each column would have if the rows were fetched."""
    database = rows.database
    columns = []
    for position, field in enumerate(rows.schema):
        columns.append(f"{database.expression(field, False)} AS tan_read{position}")
    with naming_errors(rows.name):
        found = database.schema(f"SELECT {', '.join(columns)} FROM ({rows.sql}) AS t").types
    types = dict(zip(rows.schema.names, found, strict=True))
    for name, declared in rows.declared_types.items():
        if declared == "decimal":
            types[name] = pa.decimal128(38, 0)
    return types


def stored_types(source: Source, names: Sequence[str]) -> dict[str, ColumnType | None]:
    """The type of each column that a database has; nothing for other sources."""
    fragment = source.fragments[-1]
    innermost = _innermost(fragment)
    if not names or not isinstance(innermost, DatabaseFragment):
        return {}
    types = read_types(innermost.selection)
    stored = stored_names(fragment, names)
    return {name: value_type(types[stored.get(name, name)]) for name in names}


def fetch(rows: Selection, query: str) -> list[pa.Array]:
    """The columns of a query on the rows; none if it gives no row."""
    with naming_errors(rows.name):
        batches = [batch for batch in rows.database.stream(query, FETCHED_ROWS) if len(batch)]
    if not batches:
        return []
    tables = [pa.Table.from_batches([batch]) for batch in batches]
    table = pa.concat_tables(tables, promote_options="permissive")  # some drivers narrow by batch
    return [column.combine_chunks() for column in table.columns]


def _innermost(fragment: Fragment) -> Fragment:
    while isinstance(fragment, DerivedFragment):
        fragment = fragment.inner
    return fragment


def _in_database(fragment: Fragment) -> DatabaseFragment:
    fragment = _innermost(fragment)
    if not isinstance(fragment, DatabaseFragment):
        raise TanError(f"in_warehouse needs a database as its source, and {fragment} is none")
    return fragment


def _derived(fragment: Fragment, rows: Selection, carried: Sequence[str] = ()) -> Selection:
    """A database's rows, through each rule that lies between them and the fragment."""
    if isinstance(fragment, RenamedFragment):
        rows = _derived(fragment.inner, rows, carried)
        return with_columns(rows, fragment.inner_names, carried)
    if isinstance(fragment, SplitFragment):
        rows = _derived(fragment.inner, rows, carried)
        return with_columns(_split(fragment, rows), {n: n for n in rows.schema.names}, carried)
    return rows


def with_columns(
    rows: Selection, names: Mapping[str, str], carried: Sequence[str] = ()
) -> Selection:
    """Only some columns, given as {new name: old name}, and tan's own that are `carried`."""
    dialect = warehouse_sql(rows).dialect
    columns = [f"{dialect.column('t', old)} AS {dialect.quote(new)}" for new, old in names.items()]
    declared = rows.declared_types
    return replace(
        rows,
        sql=f"SELECT {', '.join([*columns, *carried])} FROM ({rows.sql}) AS t",
        schema=pa.schema([rows.schema.field(old).with_name(new) for new, old in names.items()]),
        declared_types={new: declared[old] for new, old in names.items() if old in declared},
    )


def _split(fragment: SplitFragment, rows: Selection) -> Selection:
    if fragment.holdout.rule == 1:
        raise TanError(
            "this version's held-out rows were chosen by a hash that SQL cannot follow: "
            "run this without in_warehouse"
        )
    types = read_types(rows)
    hashed = {name: value_type(types[name]) for name in fragment.hashed}
    sql = split_rows(
        warehouse_sql(rows),
        rows.sql,
        hashed,
        bool(fragment.keys),
        fragment.holdout.lots,
        fragment.held_out,
    )
    return replace(rows, sql=sql)
