"""The rows of a file, frame or lake table that meet a SQL condition, which DuckDB tests here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa

from ..databases.dialect import literal, quote
from ..runtime.engine import connect
from ..runtime.log import logged
from ..runtime.threads import in_order
from .batches import regroup
from .fragment import DerivedFragment, Fragment
from .request import Batch, Request
from .source import Source
from .window import Window


class FilteredFragment(DerivedFragment):
    """`rule` is the condition, which may read the columns in `needs`."""

    def __init__(self, inner: Fragment, rule: str, needs: Sequence[str]) -> None:
        super().__init__(inner, rule)
        self.needs = needs
        self.is_whole = False

    def read(self, request: Request) -> Iterable[Batch]:
        return self.fetched_once(request, lambda: self._select(request), repr(request.read_as))

    def _select(self, request: Request) -> Iterator[pa.Table]:
        # The condition sees its columns as the source types them, whatever the caller wants.
        columns = tuple(dict.fromkeys([*self.needs, *request.columns]))
        read_as = {name: how for name, how in request.read_as.items() if name not in self.needs}
        inner = replace(request.apart(), columns=columns, read_as=read_as)
        names = [*self.needs, *(f"tan column {i}" for i in range(len(self.needs), len(columns)))]
        tables = in_order(lambda batch: batch().rename_columns(names), self.inner.batches(inner))
        if (first := next(tables, None)) is None:
            return
        batches = (batch for table in chain([first], tables) for batch in table.to_batches())
        wanted = ", ".join(quote(names[columns.index(name)]) for name in request.columns)
        with connect() as connection:
            connection.register("t", pa.RecordBatchReader.from_batches(first.schema, batches))
            result = connection.sql(logged(f"SELECT {wanted} FROM t WHERE {self.rule}"))
            yield from regroup(result.to_arrow_reader(request.rows // 2), request.rows // 2)


def filter_source(source: Source, condition: str) -> Source:
    """The rows that meet a condition."""
    with connect() as connection:
        return source.with_fragments(lambda fragment: _filtered(connection, fragment, condition))


def within_window(source: Source, window: Window) -> Source:
    """The rows whose date column lies in a window. Files wholly outside it are not read."""
    condition = window.condition(literal)

    def narrow(fragment: Fragment) -> Fragment | None:
        is_inside = window.covers(fragment.value_range(str(window.column)))
        if is_inside is None:
            return _filtered(connection, fragment, condition)
        return fragment if is_inside else None

    with connect() as connection:
        return source.with_fragments(narrow)


def _filtered(connection: Any, fragment: Fragment, condition: str) -> Fragment | None:
    """The fragment narrowed to a condition, or None if its partition values alone rule it out."""
    import duckdb

    try:
        values = pa.table({name: [value] for name, value in fragment.values.items()} or {"": [0]})
        kept = connection.from_arrow(values).filter(condition).fetchall()
    except duckdb.Error:  # it needs the rows; if it is wrong, reading them will say so
        lowered = condition.casefold()
        named = [c for c in fragment.columns if c.casefold().replace('"', '""') in lowered]
        return FilteredFragment(fragment, condition, named)
    return fragment if kept else None
