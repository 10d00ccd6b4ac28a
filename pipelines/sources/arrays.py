"""Arrow columns in the two forms that tan needs: float64 numbers, or indices into distinct text."""

from __future__ import annotations

from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tan_core.schema import ColumnType, Floats, Ints, Mask

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
DAY = 86_400.0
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


def one_chunk(column: pa.ChunkedArray) -> pa.Array:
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
    """Arrow cannot filter string views, which Polars frames use."""
    fields = [
        f.with_type(pa.large_string()) if types.is_string_view(f.type) else f for f in table.schema
    ]
    return table.cast(pa.schema(fields)).filter(keep)


def to_numbers(array: pa.Array) -> Floats:
    """Null becomes NaN, and dates, timestamps, times and durations become seconds."""
    if types.is_dictionary(array.type):
        return np.append(to_numbers(array.dictionary), np.nan).take(_indices(array))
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
    if not types.is_dictionary(array.type):
        array = array.dictionary_encode()
    values = array.dictionary
    if types.is_float32(values.type):
        values = values.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    elif types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("us"), safe=False)
    if column_type(values.type) == "text":
        texts = [(text and text.strip()) or None for text in values.to_numpy(zero_copy_only=False)]
    else:
        texts = [canonical_text(value) for value in values.to_pylist()]
    return _indices(array), [*texts, None]


def canonical_text(value: Any) -> str | None:
    """One spelling for each value, so that 1, 1.0 and " 1" agree. Blank and NaN are None."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value != value:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal):
        return (
            str(int(value)) if abs(float(value)) < 1e30 and value % 1 == 0 else repr(float(value))
        )
    if isinstance(value, datetime):
        moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return str(moment.date() if moment.time() == time() else moment)
    return str(value)


def count_codes(codes: Ints, size: int, weights: Floats | None = None) -> Floats:
    """A histogram. Many bytes are compared level by level, or else counted two at a time."""
    if weights is not None or size > 256 or len(codes) < 256 * max(size, 64):
        return np.bincount(codes, weights, size).astype(np.float64)
    codes = codes.astype(np.uint8, copy=False)
    if size <= 12:
        counts = [np.count_nonzero(codes == code) for code in range(size - 1)]
        return np.array([*counts, len(codes) - sum(counts)], np.float64)
    even = len(codes) & ~1
    pairs = np.bincount(codes[:even].view(np.uint16), minlength=256 * size)
    pairs = pairs.reshape(size, 256)[:, :size]
    both = pairs.sum(axis=0) + pairs.sum(axis=1) + np.bincount(codes[even:], minlength=size)
    return np.asarray(both, np.float64)


def look_up(table: np.ndarray, indices: Ints) -> np.ndarray:
    """`table[indices]`. On long arrays Arrow is twice as fast, as it does not widen the indices."""
    if len(indices) < 2**14 or indices.max() >= len(table):
        return table.take(indices)
    return np.asarray(pc.take(pa.array(table), pa.array(indices), boundscheck=False).to_numpy())


def _indices(array: pa.DictionaryArray) -> Ints:
    """Null rows point just past the dictionary."""
    own, past = array.indices, len(array.dictionary)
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
