"""Writing values into some cells of a frame's copy, whichever library it belongs to.

Every library does it the same way: the few new values are appended to the column, and each row
then takes its own cell or one of those.
"""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.schema import Ints, Mask

from ..config.source import SourceSettings
from ..scoring.in_memory import as_frame
from ..scoring.predict import Predictor
from ..sources.column_names import match_columns
from ..sources.opening import is_location, open_source
from ..sources.python_rows import as_table, is_one_row


class Fillable(ABC):
    """A frame that `rows` reads as it was given, and `result` gives back with its cells filled."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows
        self.filled: dict[str, Any] = {}

    @abstractmethod
    def column(self, name: str) -> pa.Array | pa.ChunkedArray:
        """A column as it was given."""

    @abstractmethod
    def fill(self, name: str, positions: Ints, values: pa.Array, chosen: Ints) -> None:
        """Write `values[chosen]` to the rows at `positions`."""

    @abstractmethod
    def result(self) -> Any:
        """The copy."""

    def value_type(self, name: str) -> pa.DataType:
        """The type of a column's values."""
        return _plain(self.column(name).type)

    def is_all_null(self, name: str) -> bool:
        """Whether a column has no value at all."""
        column = self.column(name)
        return bool(column.null_count == len(column))

    def allows(self, name: str, values: pa.Array) -> Mask:
        """Which values of its type a column may hold."""
        return np.ones(len(values), np.bool_)


def fillable(data: Any, settings: SourceSettings, predictor: Predictor) -> Fillable:
    """Frames and plain containers come back as they are; all else is read into a Polars frame."""
    polars = sys.modules.get("polars")
    pandas = sys.modules.get("pandas")
    if is_location(data) or settings.model_fields_set:
        return _Polars(_read(data, settings, predictor))
    if polars and isinstance(data, polars.DataFrame):
        return _Polars(data)
    if polars and isinstance(data, polars.LazyFrame):
        return _Polars(data.collect(), polars.DataFrame.lazy)
    if pandas and isinstance(data, pandas.DataFrame):
        return _Pandas(data)
    if isinstance(data, pa.Table):
        return _Arrow(data)
    if isinstance(data, pa.RecordBatch):
        return _Arrow(pa.table(data), _as_batch)
    if isinstance(data, Mapping):
        return _Python(data, _into_row if is_one_row(data) else _into_columns)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return _Python(data, _into_rows)
    return _Polars(_read(data, settings, predictor))


class _Arrow(Fillable):
    def __init__(self, rows: pa.Table, finish: Callable[[pa.Table], Any] | None = None) -> None:
        super().__init__(rows)
        self.finish = finish

    def column(self, name: str) -> pa.ChunkedArray:
        return self.rows.column(_position(self.rows.column_names, name))

    def fill(self, name: str, positions: Ints, values: pa.Array, chosen: Ints) -> None:
        column = self.column(name)
        places = _places(len(column), positions, chosen)
        if values.type != _plain(column.type):  # it had no values, and a type that suits none
            self.filled[name] = values.take(chosen)
        elif pa.types.is_dictionary(column.type):
            self.filled[name] = _take_categories(column, values, places)
        else:
            both = pa.chunked_array([*column.cast(values.type).chunks, values])
            self.filled[name] = both.take(places).cast(column.type)

    def result(self) -> Any:
        table = self.rows
        for name, column in self.filled.items():
            position = _position(table.column_names, name)
            table = table.set_column(position, table.field(position).with_type(column.type), column)
        return self.finish(table) if self.finish else table


class _Polars(Fillable):
    def __init__(self, rows: Any, finish: Callable[[Any], Any] | None = None) -> None:
        super().__init__(rows)
        self.finish = finish

    def column(self, name: str) -> pa.Array:
        return self._series(name).to_arrow()

    def value_type(self, name: str) -> pa.DataType:
        return _plain(self._series(name).head(0).to_arrow().type)

    def allows(self, name: str, values: pa.Array) -> Mask:
        import polars as pl

        dtype = self._series(name).dtype
        if isinstance(dtype, pl.Enum):  # whose type says that there are no other values
            return np.isin(values.to_pylist(), dtype.categories.to_list())
        return super().allows(name, values)

    def fill(self, name: str, positions: Ints, values: pa.Array, chosen: Ints) -> None:
        import polars as pl

        series = self._series(name)
        new = pl.Series(series.name, values)
        if values.type != self.value_type(name):
            self.filled[name] = new.gather(chosen)
        else:
            both = pl.concat([series, new.cast(series.dtype)], rechunk=True)
            self.filled[name] = both.gather(_places(len(series), positions, chosen))

    def result(self) -> Any:
        frame = self.rows.with_columns(self.filled.values())
        return self.finish(frame) if self.finish else frame

    def _series(self, name: str) -> Any:
        return self.rows.to_series(_position(self.rows.columns, name))


class _Pandas(_Arrow):
    def __init__(self, frame: Any) -> None:
        super().__init__(as_table(frame))
        self.frame = frame

    def fill(self, name: str, positions: Ints, values: pa.Array, chosen: Ints) -> None:
        import pandas as pd

        series = self.frame.iloc[:, _position(self.rows.column_names, name)]
        new = values.to_pandas()
        if series.dtype == object:
            new = pd.Series(values.to_pylist(), dtype=object)
        if values.type != self.value_type(name):
            self.filled[name] = new.take(chosen)
            return
        if isinstance(series.dtype, pd.CategoricalDtype):  # which may list only those it had met
            needed = pd.Index(new.take(np.unique(chosen)))
            series = series.cat.add_categories(needed.difference(series.cat.categories))
            new = new.where(new.isin(needed))
        both = pd.concat([series, new.astype(series.dtype)], ignore_index=True)
        self.filled[name] = both.take(_places(len(series), positions, chosen))

    def result(self) -> Any:
        frame = self.frame.copy()
        for name, series in self.filled.items():
            frame.isetitem(_position(self.rows.column_names, name), series.set_axis(frame.index))
        return frame


class _Python(_Arrow):
    """`write` makes a copy of the containers, from each column's new values by row."""

    def __init__(self, data: Any, write: Callable[[Any, Mapping[Any, Any]], Any]) -> None:
        super().__init__(as_table(data))
        self.write = partial(write, data)
        self.keys = {}
        for row in data if isinstance(data, list) else [data]:
            self.keys.update({str(key).strip(): key for key in row})

    def fill(self, name: str, positions: Ints, values: pa.Array, chosen: Ints) -> None:
        new = zip(positions.tolist(), values.take(chosen).to_pylist(), strict=True)
        self.filled[self.keys[name]] = dict(new)

    def result(self) -> Any:
        return self.write(self.filled)


def _into_rows(rows: Any, filled: Mapping[Any, Any]) -> list[dict[Any, Any]]:
    copies = [dict(row) for row in rows]
    for name, by_row in filled.items():
        for position, value in by_row.items():
            copies[position][name] = value
    return copies


def _into_row(row: Any, filled: Mapping[Any, Any]) -> dict[Any, Any]:
    return _into_rows([row], filled)[0]


def _into_columns(columns: Any, filled: Mapping[Any, Any]) -> dict[Any, Any]:
    copies = dict(columns)
    for name, by_row in filled.items():
        copies[name] = [by_row.get(position, old) for position, old in enumerate(columns[name])]
    return copies


def _take_categories(column: pa.ChunkedArray, values: pa.Array, places: Ints) -> pa.Array:
    """The same for a dictionary, whose categories keep their order, with any new ones last."""
    plain = pa.dictionary(pa.int32(), values.type)
    chunks = [chunk.cast(plain) for chunk in (*column.chunks, values.dictionary_encode())]
    taken = pa.chunked_array(chunks).combine_chunks().take(places)
    indices = taken.indices
    with suppress(pa.ArrowInvalid):  # the new categories may not fit
        indices = indices.cast(column.type.index_type)
    categories = taken.dictionary.cast(column.type.value_type)
    return pa.DictionaryArray.from_arrays(indices, categories, ordered=column.type.ordered)


def _as_batch(table: pa.Table) -> pa.RecordBatch:
    columns = [column.combine_chunks() for column in table.columns]
    return pa.RecordBatch.from_arrays(columns, schema=table.schema)


def _read(data: Any, settings: SourceSettings, predictor: Predictor) -> Any:
    """Every column of a source, with the model's own read as scoring reads them."""
    with open_source(settings, data, predictor.columns) as source:
        request = predictor.request()
        present = match_columns(request.columns, source.columns)
        read_as = {column: request.read_as[name] for name, column in present.items()}
        request = replace(request, columns=tuple(source.columns), read_as=read_as)
        frames = [as_frame([batch()]) for batch in source.batches(request)]
    if not frames:
        raise TanError(f"{source.name}: there are no rows to impute")
    import polars as pl

    return pl.concat(frames, how="vertical_relaxed")


def _plain(arrow: pa.DataType) -> pa.DataType:
    """The type of a column's values, in a form that Arrow can compute on."""
    if pa.types.is_dictionary(arrow):
        return _plain(arrow.value_type)
    return pa.large_string() if pa.types.is_string_view(arrow) else arrow


def _position(names: list[str], name: str) -> int:
    """Sources list their columns without the spaces around them."""
    return [each.strip() for each in names].index(name)


def _places(rows: int, positions: Ints, chosen: Ints) -> Ints:
    """Where each row's cell lies, in a column with the new values appended."""
    places = np.arange(rows)
    places[positions] = rows + chosen.astype(np.intp)
    return places
