"""Rows held as Python objects, in pandas, numpy or plain containers, as Arrow tables."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError

from .arrays import canonical_text, column_type, plain_value


def is_series(data: Any) -> bool:
    """Whether it is a pandas Series, which may be a row or a column."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.Series)


def is_one_row(data: Any) -> bool:
    """Whether it holds a value, and not a column, for each name or position."""
    if isinstance(data, Mapping):
        return bool(data) and not any(map(_is_collection, data.values()))
    if is_series(data):
        return data.index.inferred_type == "string" and not isinstance(data.name, str)
    if isinstance(data, np.ndarray):
        return data.ndim == 1 and data.dtype.names is None
    if isinstance(data, list | tuple):
        return bool(data) and not _is_collection(data[0])
    return False


def position_names(columns: int) -> list[str]:
    """The names of columns that have none: from 0, as in pandas."""
    return list(map(str, range(columns)))


def named_values(row: Any) -> dict[str, Any]:
    """One row's values by the names of its columns or, without names, by their positions."""
    if hasattr(row, "columns") and hasattr(row, "shape"):
        if len(row) != 1:
            raise TanError(f"expected one row, not a frame of {len(row):,}")
        row = (as_table(row) or pa.table(row)).to_pylist()[0]
    if hasattr(row, "_asdict"):  # a named tuple, or a row of SQLAlchemy
        row = row._asdict()
    if isinstance(row, np.void):
        return {name: row[name] for name in row.dtype.names or ()}
    if hasattr(row, "keys"):
        return {str(name): row[name] for name in row.keys()}  # noqa: SIM118 (a Series yields values)
    if not _is_collection(row):
        raise TanError(f"expected a row, such as a dict, not a {type(row).__name__}")
    return dict(zip(position_names(len(row)), row, strict=True))


def as_table(data: Any) -> pa.Table | None:
    """Rows or one row as a table; None if they are in no form that is known here."""
    pandas = sys.modules.get("pandas")
    if isinstance(data, pa.Table):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    if is_one_row(data):
        data = [data]
    elif is_series(data):
        data = data.to_frame()
    if isinstance(data, Mapping) or (pandas and isinstance(data, pandas.DataFrame)):
        return _from_columns(data.items())
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_columns((name, data[name]) for name in data.dtype.names)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return _from_columns(enumerate(data.T))
    if isinstance(data, list | tuple):
        return _from_rows(data)
    return None


def _is_collection(value: Any) -> bool:
    if isinstance(value, str | bytes | pa.Scalar):
        return False
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return hasattr(value, "__len__")


def _from_rows(rows: Iterable[Any]) -> pa.Table:
    named = [row if type(row) is dict else named_values(row) for row in rows]
    widths = {len(row) for row in rows if type(row) in (list, tuple, np.ndarray)}
    if len(widths) > 1:
        raise TanError(f"rows without names have from {min(widths)} to {max(widths)} values")
    names = dict.fromkeys(name for row in named for name in row)
    return _from_columns((name, [row.get(name) for row in named]) for name in names)


def _from_columns(columns: Iterable[tuple[Any, Any]]) -> pa.Table:
    names = []
    arrays = []
    for name, values in columns:
        if not _is_collection(values):
            raise TanError(f"{name!r} has a single value, beside columns of many")
        names.append(str(name))
        arrays.append(_array(values))
        if len(arrays[-1]) != len(arrays[0]):
            raise TanError(f"the columns {names[0]!r} and {names[-1]!r} differ in length")
    return pa.Table.from_arrays(arrays, names)


def _array(values: Any) -> pa.Array | pa.ChunkedArray:
    """A column in its own type if Arrow has one, and otherwise as canonical text."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    if getattr(getattr(values, "dtype", None), "name", "") == "category":
        return _categories(getattr(values, "array", values))
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _mixed(values)
    is_pandas_own = getattr(array.type, "extension_name", "").startswith("pandas.")
    return _texts(values) if is_pandas_own else array


def _mixed(values: Iterable[Any]) -> pa.Array:
    plain = list(map(plain_value, values))
    try:
        return pa.array(plain)
    except (pa.ArrowException, OverflowError, TypeError):
        return _texts(values)


def _categories(categorical: Any) -> pa.DictionaryArray:
    """Categories may be of any type, such as the intervals of `pd.cut`."""
    categories = _array(categorical.categories)
    if isinstance(categories, pa.ChunkedArray):
        categories = categories.combine_chunks()
    if column_type(categories.type) is None:
        categories = _texts(categorical.categories)
    codes = pa.array(categorical.codes, mask=categorical.codes < 0)
    return pa.DictionaryArray.from_arrays(codes, categories, safe=False)


def _texts(values: Iterable[Any]) -> pa.Array:
    return pa.array(list(map(canonical_text, values)), pa.string())
