"""The rows of a file, frame or lake table that meet a SQL condition, which DuckDB tests here.

DuckDB sees only the columns that the condition names, and gives back a bit for each row. So the
rows themselves reach the caller just as they would without a filter.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import call
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from tan_core.errors import Unavailable

from ..databases.syntax import literal, quote
from ..runtime.engine import connect
from ..runtime.log import logged
from ..runtime.threads import in_order
from .arrays import keep_rows
from .condition import Condition, Stability
from .fragment import DerivedFragment, Fragment, naming_errors
from .holdout import row_hashes
from .key_types import one_value
from .request import Batch, Request
from .row_bits import RowBits
from .source import Source
from .window import Window

_ROW = "tan row"


@dataclass(frozen=True)
class _Choice:
    """The rows that met the condition when it was tested."""

    kept: RowBits
    rows: int  # that were tested
    order: str | None  # a digest of their values in turn, if another read may shuffle them


class FilteredFragment(DerivedFragment):
    """`rule` is the condition, which may read the columns in `needs`.

    One that is not pure is tested here and now, so that every pass and worker gets the same rows.
    """

    def __init__(self, inner: Fragment, rule: str, needs: Sequence[str], is_pure: bool) -> None:
        super().__init__(inner, rule)
        self.is_whole = False
        self.conditions = (*inner.conditions, rule)
        self._needs = tuple(needs or inner.columns[:1])
        self._pinned: _Choice | None = None
        if not is_pure:
            with naming_errors(self):
                self._pinned = self._choose(inner.batches(Request(self._needs)))

    def stamp(self) -> str | None:
        return None if self._pinned else super().stamp()

    def digest(self) -> str | None:
        if self._pinned is None:
            return super().digest()
        whole = self.inner.digest()
        return whole and f"{whole} {self._pinned.order} {self._pinned.kept.digest()}"

    def read(self, request: Request) -> Iterator[Batch]:
        # Both reads must give the same rows, so neither asks for the empty lines of a text file.
        wanted = replace(request, positional=False)
        if self.inner.is_ordered:
            # The condition sees its columns as the source types them, whatever the caller wants.
            tested = Request(self._needs)
        else:  # such sources have types of their own, and keep the rows of one request
            wanted = replace(wanted, columns=tuple(dict.fromkeys(request.columns + self._needs)))
            tested = wanted
        choice = self._pinned or request.memo.remember(
            (self, tested.columns), lambda: self._choose(self.inner.batches(tested))
        )
        if (
            choice.order
            and self._pinned
            and choice.order != self._order(self.inner.batches(wanted))
        ):
            raise self._changed()
        start = 0
        for table in in_order(call, self.inner.batches(wanted)):
            if start + len(table) > choice.rows:
                raise self._changed()
            keep = choice.kept.mask(start, len(table))
            start += len(table)
            if keep.any():
                yield partial(keep_rows, table.select(request.columns), keep)
        if start != choice.rows:
            raise self._changed()

    def _choose(self, batches: Iterable[Batch]) -> _Choice:
        """Test the condition in one query."""
        lengths = []
        order = xxhash.xxh3_64()

        def numbered() -> Iterator[pa.RecordBatch]:
            rows = 0
            for table in in_order(call, batches):
                needed = table.select(self._needs)
                if not self.inner.is_ordered:
                    order.update(row_hashes(needed).tobytes())
                numbers = np.arange(rows, rows + len(table))
                rows += len(table)
                lengths.append(len(table))
                yield from needed.append_column(_ROW, [numbers]).to_batches()

        stream = numbered()
        first = next(stream, None)
        kept = RowBits()
        if first is not None:
            with connect() as connection:
                reader = pa.RecordBatchReader.from_batches(first.schema, chain([first], stream))
                connection.register("t", reader)
                query = logged(f"SELECT {quote(_ROW)} FROM t WHERE ({self.rule}\n)")
                for batch in connection.sql(query).to_arrow_reader():
                    kept.set(batch[0].to_numpy())
            for _ in stream:  # DuckDB reads nothing for a condition that cannot hold
                pass
        return _Choice(kept, sum(lengths), None if self.inner.is_ordered else order.hexdigest())

    def _order(self, batches: Iterable[Batch]) -> str:
        order = xxhash.xxh3_64()
        for table in in_order(call, batches):
            order.update(row_hashes(table.select(self._needs)).tobytes())
        return order.hexdigest()

    def _changed(self) -> Unavailable:
        return Unavailable(f"{self}: changed while it was being filtered; run again")


def filter_source(source: Source, condition: str) -> Source:
    """The rows that meet a condition."""
    with connect() as connection:
        parsed = Condition.parse(condition, connection)
        return source.with_fragments(lambda fragment: _filtered(connection, fragment, parsed))


def within_window(source: Source, window: Window) -> Source:
    """The rows whose date column lies in a window. Files wholly outside it are not read."""

    def narrow(fragment: Fragment) -> Fragment | None:
        is_inside = window.covers(fragment.value_range(str(window.column)))
        if is_inside is None:
            return _filtered(connection, fragment, condition)
        return fragment if is_inside else None

    with connect() as connection:
        condition = Condition.parse(window.condition(literal), connection)
        return source.with_fragments(narrow)


def _filtered(connection: Any, fragment: Fragment, condition: Condition) -> Fragment | None:
    """The fragment narrowed to a condition, or None if its partition values alone rule it out."""
    import duckdb

    if condition.stability != Stability.NEVER and not condition.has_star:
        named = condition.needs(list(fragment.values))
        values = {name: one_value(fragment.values[name]) for name in named}
        connection.register("t", pa.table(values or {_ROW: [0]}))
        with suppress(duckdb.Error):  # it needs the rows; if it is wrong, reading them will say so
            kept = connection.sql(logged(f"SELECT 1 FROM t WHERE ({condition.sql}\n)")).fetchall()
            return fragment if kept else None
    needs = condition.needs(fragment.columns)
    return FilteredFragment(fragment, condition.sql, needs, condition.is_pure(fragment.columns))
