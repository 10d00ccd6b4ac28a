"""Rows that are already in the process: Polars, pandas and Arrow frames, and Arrow streams."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.spool import Spool
from .arrays import column_type, compact, dictionary_columns, one_chunk
from .batches import regroup
from .fragment import Fragment
from .python_rows import as_table
from .request import BATCH_CELLS, Batch, Request

NAME = "the frame"
NARROW_COLUMNS = 16  # a narrower stream is kept in batches as long as if it had this many
FEWEST_THREAD_ROWS = 2**14  # fewer are not worth handing to another thread


class _Frame(Fragment):
    """`cut` gives some columns of a range of rows."""

    def __init__(
        self, names: list[str], rows: int, cut: Callable[..., pa.Table], categorical: list[str]
    ) -> None:
        super().__init__(NAME)
        self.names = names
        self._categorical = categorical
        self.rows = rows
        self.cut = cut

    def stored_columns(self) -> list[str]:
        return self.names

    def declared_categorical(self) -> Collection[str]:
        return self._categorical

    def read(self, request: Request) -> Iterator[Batch]:
        step = min(request.rows, max(-(-self.rows // pa.cpu_count()), FEWEST_THREAD_ROWS))
        for start in range(0, self.rows, step):
            yield partial(self._slice, request, start, step)

    def _slice(self, request: Request, start: int, rows: int) -> pa.Table:
        """Hashing strings is the main cost of a pass, so their dictionaries serve the next."""
        table = self.cut(list(request.columns), start, rows)
        for position, field in enumerate(table.schema if request.repeated else ()):
            is_plain_text = column_type(field.type) == "text" and not pa.types.is_dictionary(
                field.type
            )
            if is_plain_text and request.read_as.get(field.name) != "prose":
                encode = partial(compact, one_chunk(table.column(position)))
                array = request.memo.remember((self, field.name, start, rows), encode)
                table = table.set_column(position, field.name, array)
        return table


class SpooledFragment(Fragment):
    """Tables held by a spool."""

    def __init__(
        self,
        name: str,
        names: list[str],
        kept: Sequence[Batch],
        stamp: str | None = None,
        categorical: Collection[str] = (),
    ) -> None:
        super().__init__(name)
        self.names = names
        self.kept = kept
        self._stamp = stamp
        self._categorical = categorical

    def declared_categorical(self) -> Collection[str]:
        return self._categorical

    def stored_columns(self) -> list[str]:
        return self.names

    def stamp(self) -> str | None:
        return self._stamp

    def read(self, request: Request) -> Iterable[Batch]:
        def select(batch: Batch) -> pa.Table:
            return batch().select(request.columns)

        return (partial(select, batch) for batch in self.kept)


def frame_fragment(frame: Any) -> Fragment:
    """Rows in any form that Python holds them in, or a single row."""
    polars = sys.modules.get("polars")
    if polars and isinstance(frame, polars.Series):
        frame = frame.to_frame()
    if polars and isinstance(frame, polars.DataFrame):

        def cut_polars(names: list[str], start: int, rows: int) -> pa.Table:
            return (
                frame[names].slice(start, rows).to_arrow(compat_level=polars.CompatLevel.newest())
            )

        return _Frame(frame.columns, frame.height, cut_polars, _polars_categories(frame))
    if polars and isinstance(frame, polars.LazyFrame):
        batches = (b for chunk in frame.collect_batches() for b in chunk.to_arrow().to_batches())
        return _stream_fragment(frame.collect_schema().names(), batches, _polars_categories(frame))
    table = as_table(frame)
    if table is not None:

        def cut_table(names: list[str], start: int, rows: int) -> pa.Table:
            return table.select(names).slice(start, rows)

        return _Frame(table.column_names, len(table), cut_table, dictionary_columns(table.schema))
    if hasattr(frame, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(frame)
        return _stream_fragment(reader.schema.names, reader, dictionary_columns(reader.schema))
    kind = type(frame).__name__
    raise TanError(f"expected a path or a Polars, pandas or Arrow frame, not a {kind}")


def _polars_categories(frame: Any) -> list[str]:
    import polars as pl

    types = frame.collect_schema().items()
    return [name for name, dtype in types if isinstance(dtype, pl.Categorical | pl.Enum)]


def _stream_fragment(
    names: list[str], batches: Iterable[pa.RecordBatch], categorical: list[str]
) -> Fragment:
    """A stream can be read only once, so it is kept."""
    spool = Spool()
    tables = regroup(batches, BATCH_CELLS // 2 // max(len(names), NARROW_COLUMNS))
    kept = [spool.keep_table(table) for table in tables]
    return SpooledFragment(NAME, names, kept, categorical=categorical)
