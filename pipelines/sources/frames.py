"""Rows that are already in the process: Polars, pandas and Arrow frames, and Arrow streams."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.spool import Spool
from .arrays import canonical_text, column_type, compact, one_chunk
from .batches import regroup
from .fragment import Fragment
from .request import BATCH_CELLS, Batch, Request

NAME = "the frame"


class _Frame(Fragment):
    def __init__(self, names: list[str], rows: int, cut: Callable[..., pa.Table]) -> None:
        super().__init__(NAME)
        self.names, self.rows, self.cut = names, rows, cut

    def stored_columns(self) -> list[str]:
        return self.names

    def read(self, request: Request) -> Iterator[Batch]:
        step = min(request.rows, max(-(-self.rows // pa.cpu_count()), 2**14))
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
        self, name: str, names: list[str], kept: Sequence[Batch], stamp: str | None = None
    ):
        super().__init__(name)
        self.names, self.kept, self._stamp = names, kept, stamp

    def stored_columns(self) -> list[str]:
        return self.names

    def stamp(self) -> str | None:
        return self._stamp

    def read(self, request: Request) -> Iterable[Batch]:
        def select(batch: Batch) -> pa.Table:
            return batch().select(request.columns)

        return (partial(select, batch) for batch in self.kept)


def frame_fragment(frame: Any) -> Fragment:
    polars, pandas = sys.modules.get("polars"), sys.modules.get("pandas")
    if polars and isinstance(frame, polars.DataFrame):
        newest = polars.CompatLevel.newest()
        return _Frame(
            frame.columns,
            frame.height,
            lambda names, start, rows: (
                frame[names].slice(start, rows).to_arrow(compat_level=newest)
            ),
        )
    if polars and isinstance(frame, polars.LazyFrame):
        batches = (b for chunk in frame.collect_batches() for b in chunk.to_arrow().to_batches())
        return _stream_fragment(frame.collect_schema().names(), batches)
    if pandas and isinstance(frame, pandas.DataFrame):
        frame = _from_columns((str(name), column) for name, column in frame.items())
    elif isinstance(frame, list) and all(isinstance(row, Mapping) for row in frame):
        names = dict.fromkeys(name for row in frame for name in row)
        frame = _from_columns((name, [row.get(name) for row in frame]) for name in names)
    elif isinstance(frame, Mapping):
        frame = _from_columns(frame.items())
    elif isinstance(frame, pa.RecordBatch):
        frame = pa.Table.from_batches([frame])
    if isinstance(frame, pa.Table):
        return _Frame(
            frame.column_names,
            frame.num_rows,
            lambda names, start, rows: frame.select(names).slice(start, rows),
        )
    if hasattr(frame, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(frame)
        return _stream_fragment(reader.schema.names, reader)
    kind = type(frame).__name__
    raise TanError(f"expected a path or a Polars, pandas or Arrow frame, not a {kind}")


def _stream_fragment(names: list[str], batches: Iterable[pa.RecordBatch]) -> Fragment:
    """A stream can be read only once, so it is kept."""
    spool = Spool()
    tables = regroup(batches, BATCH_CELLS // 2 // max(len(names), 16))
    return SpooledFragment(NAME, names, [spool.keep_table(table) for table in tables])


def _from_columns(columns: Iterable[tuple[str, Any]]) -> pa.Table:
    names, arrays = [], []
    for name, values in columns:
        names.append(name)
        try:
            arrays.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # mixed Python objects
            arrays.append(pa.array([canonical_text(value) for value in values], pa.string()))
    return pa.Table.from_arrays(arrays, names)
