"""Values to codes, for training and scoring alike, by the specification in `Variable`."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.inference import code_type
from tan_core.schema import ColumnType, Floats, Ints, Schema, Variable

from ..sources.arrays import (
    DAY,
    NO_AMOUNT,
    canonical_text,
    column_type,
    count_codes,
    look_up,
    one_chunk,
    to_distinct,
    to_numbers,
)

TEMPORAL = ("date", "timestamp")


def read_number(value: Any, column: str, wanted: ColumnType) -> float:
    """One value of a binned column as a float, NaN if it is missing."""
    try:
        if (
            value is None
            or value != value
            or (isinstance(value, str) and value.strip().lower() in NO_AMOUNT)
        ):
            return math.nan
        if wanted not in TEMPORAL:
            return value.total_seconds() if isinstance(value, timedelta) else float(value)
        moment = datetime.fromisoformat(
            str(value).strip() if isinstance(value, str | date | np.datetime64) else value
        )
    except (ValueError, TypeError):
        kind = "a date in ISO form" if wanted in TEMPORAL else "a number"
        raise TanError(f"column {column!r}: {str(value)[:60]!r} is not {kind}") from None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return seconds // DAY * DAY if wanted == "date" else seconds


def read_numbers(array: pa.Array, column: str, wanted: ColumnType) -> Floats:
    """A column as `wanted` values, from any type that can mean such values."""
    found = column_type(array.type)
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    if found == "text":
        indices, texts = to_distinct(array)
        used = count_codes(indices, len(texts))
        numbers = [
            read_number(t if u else None, column, wanted) for t, u in zip(texts, used, strict=True)
        ]
        return np.array(numbers).take(indices)
    if found is None or (found in TEMPORAL) != (wanted in TEMPORAL):
        raise _incompatible(column, array.type, wanted)
    values = to_numbers(array)
    return np.floor(values / DAY) * DAY if (found, wanted) == ("timestamp", "date") else values


def encode_column(variable: Variable, array: pa.Array, out: Ints) -> int:
    """Write the codes to `out`, and return how many values were never seen in training."""
    if variable.edges is not None:
        out[:] = variable.bin_codes(read_numbers(array, variable.name, variable.type))
        return 0
    found = column_type(array.type)
    if found is None and array.null_count < len(array):
        raise _incompatible(variable.name, array.type, variable.type)
    indices, texts = to_distinct(array if found else pa.nulls(len(array)))
    known = list(map(variable.text_code, texts))
    codes = np.array([variable.size if code is None else code for code in known], out.dtype)
    out[:] = indices if known == list(range(len(known))) else look_up(codes, indices)
    if None not in known:
        return 0
    if found in ("integer", "number", *TEMPORAL) and not any(
        c.isdigit() for c in "".join(variable.aliases)
    ):
        raise _incompatible(variable.name, array.type, variable.type)
    return int(np.count_nonzero(np.array([code is None for code in known]).take(indices)))


def encode_value(variable: Variable, value: Any) -> int:
    if variable.edges is None:
        code = variable.text_code(canonical_text(value))
        return variable.size if code is None else code
    number = read_number(value, variable.name, variable.type)
    return variable.null_code if number != number else bisect_left(variable.edges, number)


def encode_table(schema: Schema, table: pa.Table, attributes: Iterable[int]) -> tuple[Ints, Ints]:
    """Codes shaped (all attributes, rows), and each attribute's count of unseen values."""
    codes = np.zeros((len(schema.variables), table.num_rows), code_type(schema.sizes))
    unseen = np.zeros(len(schema.variables), np.int64)
    for attribute in attributes:
        variable = schema.variables[attribute]
        array = one_chunk(table.column(variable.name))
        unseen[attribute] = encode_column(variable, array, codes[attribute])
    return codes, unseen


def _incompatible(column: str, found: pa.DataType, wanted: ColumnType) -> TanError:
    return TanError(f"column {column!r} has the type {found}, but should hold {wanted} values")
