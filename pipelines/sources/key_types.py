"""Keys and partition values, which must reach the scores unchanged and in one type."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tan_core.errors import TanError

from ..databases.base import DeclaredType

MAX_DIGITS = 38  # of a decimal in Parquet readers and DuckDB
_UUID_DASHES = (8, 12, 16, 20)


def one_value(value: Any) -> pa.Array:
    """An array of one partition value, even if that is too large for an int64."""
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return pa.array([Decimal(value)], pa.decimal128(MAX_DIGITS, 0))
    return pa.array([value])


def as_key(array: pa.Array, declared: DeclaredType | None = None) -> pa.Array:
    """A column as read, in the plain type that it has in its source."""
    array = _decoded(array)
    if types.is_large_string(array.type) or types.is_string_view(array.type):
        array = array.cast(pa.string())
    if declared == "uuid" and types.is_string(array.type):
        return _parse_uuids(array)
    if declared == "decimal" and types.is_string(array.type):
        return _parse_decimals(array)
    return array


def key_text(array: pa.Array) -> pa.Array:
    """A key as text, the same for every type that can hold its value."""
    array = _decoded(array)
    if isinstance(array.type, pa.UuidType):
        return _spell_uuids(array)
    if isinstance(array.type, pa.BaseExtensionType):
        return key_text(array.storage)
    if types.is_timestamp(array.type):
        in_utc = array.cast(pa.timestamp(array.type.unit)).cast(pa.string())
        return pc.replace_substring_regex(in_utc, r"( 00:00:00)?(\.0+)?$|(\.\d*[1-9])0+$", r"\3")
    if types.is_decimal(array.type):
        return pa.array([spell_decimal(value) for value in array.to_pylist()], pa.string())
    if types.is_nested(array.type) or "binary" in str(array.type):
        return pa.array([None if v is None else repr(v) for v in array.to_pylist()], pa.string())
    return array.cast(pa.string())


def common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """A type that holds every value of both. Text holds anything."""
    if first == second or types.is_null(second):
        return first
    if types.is_null(first):
        return second
    both = (first, second)
    if all(map(types.is_integer, both)) and pa.uint64() not in both:
        return pa.int64()
    if all(types.is_integer(each) or types.is_decimal(each) for each in both):
        return pa.decimal128(MAX_DIGITS, max(getattr(each, "scale", 0) for each in both))
    if all(map(types.is_timestamp, both)) and (first.tz is None) == (second.tz is None):
        return max(both, key=lambda each: ["s", "ms", "us", "ns"].index(each.unit))
    return pa.string()


def converted(array: pa.Array, wanted: pa.DataType, column: str) -> pa.Array:
    """A column in a type that `common_type` gave."""
    array = _decoded(array)
    if array.type == wanted:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), wanted)
    try:
        return key_text(array) if types.is_string(wanted) else array.cast(wanted)
    except pa.ArrowException as error:
        raise TanError(
            f"column {column!r} cannot be kept unchanged as {wanted}: {error}"
        ) from error


def _decoded(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if types.is_dictionary(array.type) else array


def spell_decimal(value: Decimal | None) -> str | None:
    """Every digit that matters, and no exponent."""
    if value is None:
        return None
    text = f"{value:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _parse_decimals(texts: pa.Array) -> pa.Array:
    """With as many places as the values have. What no decimal can hold stays text."""
    fractions = pc.replace_substring_regex(texts, r"^[^.]*\.?", "")
    places = pc.max(pc.utf8_length(fractions)).as_py() or 0
    try:
        return texts.cast(pa.decimal128(MAX_DIGITS, places))
    except pa.ArrowInvalid:
        return texts


def _parse_uuids(texts: pa.Array) -> pa.Array:
    digits = pc.replace_substring(texts, "-", "").fill_null("0" * 32)
    data = pa.py_buffer(bytes.fromhex("".join(digits.to_pylist())))
    storage = pa.Array.from_buffers(pa.binary(16), len(texts), [None, data])
    return pc.if_else(texts.is_valid(), storage, None).cast(pa.uuid())


def _spell_uuids(uuids: pa.Array) -> pa.Array:
    storage = uuids.storage
    data = storage.buffers()[1].slice(16 * storage.offset, 16 * len(storage))
    digits = np.frombuffer(data.to_pybytes().hex().encode(), np.uint8).reshape(-1, 32)
    spelled = pa.py_buffer(np.insert(digits, _UUID_DASHES, ord("-"), axis=1).tobytes())
    texts = pa.Array.from_buffers(pa.binary(36), len(storage), [None, spelled]).cast(pa.string())
    return pc.if_else(storage.is_valid(), texts, None)
