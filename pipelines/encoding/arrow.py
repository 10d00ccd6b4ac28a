"""Values to codes, for training and scoring alike, by the specification in `Variable`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.inference import code_type
from tan_core.schema import NUMERIC_TYPES, TEMPORAL, ColumnType, Floats, Ints, Schema, Variable
from tan_core.spellings import TRUTH_DIGITS

from ..sources.arrays import (
    DAY,
    NO_AMOUNT,
    canonical_text,
    count_codes,
    look_up,
    one_chunk,
    plain_value,
    to_distinct,
    to_numbers,
    value_type,
)

_ENDLESS = {"infinity": math.inf, "-infinity": -math.inf}  # as databases spell such times


class DistinctValues:
    """`to_distinct` of a batch's columns, kept so that encoding and hashing share the work."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[Ints, list[str | None]]] = {}

    def of(self, column: str, array: pa.Array) -> tuple[Ints, list[str | None]]:
        """Each row's index into the column's canonical texts, and those texts."""
        if column not in self._found:
            self._found[column] = to_distinct(array)
        return self._found[column]


def read_number(value: Any, column: str, wanted: ColumnType) -> float:
    """One value of a binned column as a float, NaN if it is missing."""
    if type(value) in (float, int) and wanted not in TEMPORAL:  # the usual case, kept quick
        return float(value)
    value = plain_value(value)
    if value is None:
        return math.nan
    if isinstance(value, str):
        value = value.strip()
        if value.lower() in NO_AMOUNT:
            return math.nan
        if value in _ENDLESS:
            return _ENDLESS[value]
    try:
        if wanted not in TEMPORAL:
            return _amount(value)
        seconds = _seconds_from_1970(value)
    except (ValueError, TypeError):
        kind = "a date in ISO form" if wanted in TEMPORAL else "a number"
        raise TanError(f"column {column!r}: {str(value)[:60]!r} is not {kind}") from None
    return seconds // DAY * DAY if wanted == "date" else seconds


def read_numbers(array: pa.Array, column: str, wanted: ColumnType) -> Floats:
    """A column as `wanted` values, from any type that can mean such values."""
    found = value_type(array.type)
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    if found == "text":
        indices, texts = to_distinct(array)
        numbers = np.full(len(texts), np.nan)
        for position in np.flatnonzero(count_codes(indices, len(texts))).tolist():
            numbers[position] = read_number(texts[position], column, wanted)
        return numbers.take(indices)
    if found is None or (found in TEMPORAL) != (wanted in TEMPORAL):
        raise _incompatible(column, array.type, wanted)
    values = to_numbers(array)
    if found == "timestamp" and wanted == "date":
        return np.floor(values / DAY) * DAY
    return values


def encode_value(variable: Variable, value: Any) -> int:
    """One value's code. Arrays of text go through the same steps, once for each distinct value."""
    if variable.edges is not None:
        return variable.bin_code(read_number(value, variable.column, variable.type))
    code = variable.text_code(canonical_text(value))
    return variable.size if code is None else code


def encode_column(
    variable: Variable, array: pa.Array, out: Ints, distinct: DistinctValues | None = None
) -> int:
    """Write the codes to `out`, and return how many values were never seen in training."""
    if variable.edges is not None:
        out[:] = variable.bin_codes(read_numbers(array, variable.column, variable.type))
        return 0
    found = value_type(array.type)
    if found is None and array.null_count < len(array):
        raise _incompatible(variable.name, array.type, variable.type)
    distinct = distinct or DistinctValues()
    indices, texts = distinct.of(variable.name, array if found else pa.nulls(len(array)))
    known = list(map(variable.text_code, texts))
    codes = np.array([variable.size if code is None else code for code in known], out.dtype)
    out[:] = indices if known == list(range(len(known))) else look_up(codes, indices)
    if None not in known:
        return 0
    if found in NUMERIC_TYPES and not any(map(str.isdigit, "".join(variable.aliases))):
        raise _incompatible(variable.name, array.type, variable.type)
    is_unseen = np.array([code is None for code in known])
    return int(np.count_nonzero(is_unseen.take(indices)))


def encode_table(
    schema: Schema,
    table: pa.Table,
    attributes: Iterable[int],
    distinct: DistinctValues | None = None,
) -> tuple[Ints, Ints]:
    """Codes shaped (all attributes, rows), and each attribute's count of unseen values."""
    codes = np.zeros((len(schema.variables), table.num_rows), code_type(schema.sizes))
    unseen = np.zeros(len(schema.variables), np.int64)
    for attribute in attributes:
        variable = schema.variables[attribute]
        array = one_chunk(table.column(variable.column))
        unseen[attribute] = encode_column(variable, array, codes[attribute], distinct)
    return codes, unseen


def _amount(value: Any) -> float:
    """Durations and times of day count in seconds."""
    if isinstance(value, str):
        value = TRUTH_DIGITS.get(value.lower(), value)
        if value[2:3] == ":":
            value = time.fromisoformat(value)
    if isinstance(value, time):
        value = datetime.combine(date.min, value, None) - datetime.min
    return value.total_seconds() if isinstance(value, timedelta) else float(value)


def _seconds_from_1970(value: Any) -> float:
    moment = datetime.fromisoformat(str(value) if isinstance(value, date) else value)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _incompatible(column: str, found: pa.DataType, wanted: ColumnType) -> TanError:
    return TanError(f"column {column!r} has the type {found}, but should hold {wanted} values")
