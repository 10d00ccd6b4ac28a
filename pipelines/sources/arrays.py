"""Arrow columns in the two forms that tan needs: float64 numbers, or indices into distinct text."""

from __future__ import annotations

import sys
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tan_core.calendar import DAY, FIRST_DAY, LAST_DAY
from tan_core.schema import ColumnType, Floats, Ints, Mask

from .key_types import key_text

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
EXACT_FLOATS = 2**53  # past this, neighbouring whole numbers share a float
LARGEST_SPELLED_FLOAT = 1e30  # larger ones keep their exponent, as their digits mean nothing
BYTE_VALUES = 256
MONTH_DAYS = 30  # of an interval, as DuckDB and PostgreSQL count them
YEAR_DAYS = 365.25
COMPARED_LEVELS = 12  # with more levels, one comparison for each is slower than a histogram
LONG_ARRAY = 2**14  # on shorter ones, the cost of calling Arrow outweighs its speed
# In lower case. They mean null only among numbers or dates: as text, NA may be Namibia.
_NO_AMOUNT = r"? - -- – — . \n unknown missing nil none null (null) na n/a n.a. #n/a <na> nan nat"
_SHEET_ERRORS = "#div/0! #value! #num! #ref! #name? #null!"
NO_AMOUNT = frozenset(["", *_NO_AMOUNT.split(), *_SHEET_ERRORS.split()])


def column_type(arrow: pa.DataType) -> ColumnType | None:
    """None for the null type and for types that cannot be attributes, such as lists."""
    if types.is_dictionary(arrow):
        return column_type(arrow.value_type)
    if types.is_string(arrow) or types.is_large_string(arrow) or types.is_string_view(arrow):
        return "text"
    if types.is_boolean(arrow):
        return "boolean"
    if types.is_integer(arrow):
        return "integer"
    if types.is_date(arrow):
        return "date"
    if types.is_timestamp(arrow):
        return "timestamp"
    is_amount = types.is_floating(arrow) or types.is_decimal(arrow)
    return "number" if is_amount or types.is_duration(arrow) or types.is_time(arrow) else None


def value_type(arrow: pa.DataType) -> ColumnType | None:
    """Like `column_type`, with the types that have to be converted first: UUIDs and intervals."""
    if isinstance(arrow, pa.UuidType):
        return "text"
    return "number" if types.is_interval(arrow) else column_type(arrow)


def dictionary_columns(schema: pa.Schema) -> list[str]:
    """The columns whose type is a list of categories, as for pandas' category or an ENUM."""
    return [field.name for field in schema if types.is_dictionary(field.type)]


def one_chunk(column: pa.ChunkedArray) -> pa.Array:
    """A table's column as one array, copied only if it is in pieces."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def compact(array: pa.Array) -> pa.Array:
    """Text as a dictionary with indices no wider than they need be; other types as they are."""
    if column_type(array.type) != "text":
        return array
    array = array if types.is_dictionary(array.type) else array.dictionary_encode()
    indices = array.indices.cast(
        pa.from_numpy_dtype(np.min_scalar_type(len(array.dictionary))), safe=False
    )
    return pa.DictionaryArray.from_arrays(indices, array.dictionary.cast(pa.string()), safe=False)


def keep_rows(table: pa.Table, keep: Mask) -> pa.Table:
    """The rows of a table where `keep` is true."""
    for position, field in enumerate(table.schema):
        if types.is_string_view(field.type):  # Polars frames use these; Arrow cannot filter them
            table = table.set_column(position, field.name, table[position].cast(pa.large_string()))
    return table.filter(keep)


def to_numbers(array: pa.Array) -> Floats:
    """Null becomes NaN, and dates, timestamps, times and durations become seconds."""
    if types.is_dictionary(array.type):
        return np.append(to_numbers(array.dictionary), np.nan).take(_indices(array))
    if types.is_interval(array.type):
        return _interval_seconds(array)
    divisor = 1.0
    if types.is_date(array.type):
        return to_numbers(array.cast(pa.date32(), safe=False).view(pa.int32())) * DAY
    if types.is_temporal(array.type):
        divisor = PER_SECOND[array.type.unit]
        array = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    elif types.is_decimal(array.type):
        array = array.cast(pa.string())  # Arrow's direct cast can be off by one bit
    numbers: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers if divisor == 1 else numbers / divisor


def to_distinct(array: pa.Array) -> tuple[Ints, list[str | None]]:
    """Each row's index into a list of canonical texts, which may repeat or go unused."""
    if types.is_null(array.type):
        return np.zeros(len(array), np.uint8), [None]
    if isinstance(array.type, pa.UuidType):
        array = key_text(array)
    elif types.is_interval(array.type):
        array = pa.array(to_numbers(array))
    elif types.is_float16(array.type):
        array = array.cast(pa.float32())
    if not types.is_dictionary(array.type):
        array = array.dictionary_encode()
    values = array.dictionary
    if types.is_float32(values.type):
        values = values.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    elif types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("us"), safe=False)
    elif types.is_duration(values.type):
        values = pa.array(to_numbers(values))
    elif types.is_time(values.type):
        values = values.cast(pa.time64("us"), safe=False)
    if column_type(values.type) == "text":
        texts = [(text and text.strip()) or None for text in values.to_numpy(zero_copy_only=False)]
    else:
        texts = [canonical_text(value) for value in _python_values(values)]
    return _indices(array), [*texts, None]


def plain_value(value: Any) -> Any:
    """A scalar of numpy, pandas or Arrow as Python's own, and each of their nulls as None."""
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, np.timedelta64):
        value = value / np.timedelta64(1, "s")
    if isinstance(value, np.generic):
        value = value.item()
    pandas = sys.modules.get("pandas")
    if pandas and value is pandas.NA:
        return None
    is_nan = isinstance(value, float | Decimal | datetime) and value != value
    return None if is_nan else value


def canonical_text(value: Any) -> str | None:
    """One spelling for each value, so that 1, 1.0 and " 1" agree. Blank and NaN are None."""
    if isinstance(value, str):
        return value.strip() or None
    if type(value) is int:
        return str(value)
    if isinstance(value, np.float32):
        value = float(str(value))  # 0.1, not 0.10000000149
    value = plain_value(value)
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return str(int(value))
    if isinstance(value, float | Decimal):
        number = float(value)
        is_whole = number.is_integer() and abs(number) < LARGEST_SPELLED_FLOAT
        return str(int(number)) if is_whole else repr(number)
    if isinstance(value, datetime):
        moment = value.astimezone(UTC) if value.tzinfo else value
        if moment.time() == time():
            return str(moment.date())
        return f"{moment.date()} {moment.time()}"
    return str(value)


def count_codes(codes: Ints, size: int, weights: Floats | None = None) -> Floats:
    """A histogram. Many bytes are compared level by level, or else counted two at a time."""
    is_short = len(codes) < max(BYTE_VALUES * size, LONG_ARRAY)
    if weights is not None or size > BYTE_VALUES or is_short:
        return np.bincount(codes, weights, size).astype(np.float64)
    codes = codes.astype(np.uint8, copy=False)
    if size <= COMPARED_LEVELS:
        counts = [np.count_nonzero(codes == code) for code in range(size - 1)]
        return np.array([*counts, len(codes) - sum(counts)], np.float64)
    even = len(codes) & ~1
    pairs = np.bincount(codes[:even].view(np.uint16), minlength=BYTE_VALUES * size)
    pairs = pairs.reshape(size, BYTE_VALUES)[:, :size]
    both = pairs.sum(axis=0) + pairs.sum(axis=1) + np.bincount(codes[even:], minlength=size)
    return np.asarray(both, np.float64)


def look_up(table: np.ndarray, indices: Ints) -> np.ndarray:
    """`table[indices]`. On long arrays Arrow is twice as fast, as it does not widen the indices."""
    if len(indices) < LONG_ARRAY or indices.max() >= len(table):
        return table.take(indices)
    return np.asarray(pc.take(pa.array(table), pa.array(indices), boundscheck=False).to_numpy())


def _indices(array: pa.DictionaryArray) -> Ints:
    """Null rows point just past the dictionary."""
    own = array.indices
    past = len(array.dictionary)
    if not own.null_count:
        return np.asarray(own.to_numpy())
    unmasked = pa.Array.from_buffers(
        own.type, len(own), [None, own.buffers()[1]], offset=own.offset
    )
    indices = unmasked.to_numpy().astype(np.min_scalar_type(past))
    skipped, offset = divmod(own.offset, 8)
    validity = np.frombuffer(own.buffers()[0], np.uint8, offset=skipped)
    bits = np.unpackbits(validity, count=offset + len(own), bitorder="little")
    indices ^= past  # without branches, which scattered nulls would make slow
    indices *= bits[offset:]
    indices ^= past
    return np.asarray(indices)


def _python_values(values: pa.Array) -> list[Any]:
    """Python's calendar ends at the year 9999. Past its ends lie a database's infinities."""
    if not (types.is_date(values.type) or types.is_timestamp(values.type)):
        return list(values.to_pylist())
    seconds = to_numbers(values)
    is_outside = (seconds < FIRST_DAY) | (seconds >= LAST_DAY + DAY)
    moments = pc.if_else(is_outside, None, values).to_pylist()
    for position in np.flatnonzero(is_outside):
        moments[position] = "infinity" if seconds[position] > 0 else "-infinity"
    return list(moments)


def _interval_seconds(array: pa.Array) -> Floats:
    layout = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
    parts = np.frombuffer(array.buffers()[1], layout, len(array), array.offset * layout.itemsize)
    months = np.fmod(parts["months"], 12)
    days = (parts["months"] - months) / 12 * YEAR_DAYS + months * MONTH_DAYS + parts["days"]
    seconds = days * DAY + parts["nanoseconds"] / PER_SECOND["ns"]
    return np.where(array.is_null().to_numpy(zero_copy_only=False), np.nan, seconds)
