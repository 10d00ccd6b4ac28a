"""Levels as values again: in the type that the model knows, or in that of a given column."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tan_core.bin_values import typical_numbers, whole_neighbours
from tan_core.errors import TanError
from tan_core.schema import TEMPORAL, Ints, Variable

from ..encoding.arrow import encode_value
from ..registry.trained import Trained
from ..sources.arrays import EXACT_FLOATS, PER_SECOND, column_type

_ARROW_TYPES = {
    "text": pa.string(),
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}


def categories(variable: Variable, texts: Sequence[str]) -> pa.Array:
    """Values of a categorical column in its type, or as text if some have no such form."""
    array = pa.array(texts, pa.string())
    with suppress(pa.ArrowInvalid):
        return array.cast(_ARROW_TYPES[variable.type])
    return array


def own_values(trained: Trained, variable: Variable) -> pa.Array:
    """A value for each category or bin. The pooled and the null level have none."""
    if variable.edges is None:
        return categories(variable, variable.values)
    numbers = _bin_numbers(trained, variable)
    wanted = _ARROW_TYPES[variable.type]
    is_whole = all(number.is_integer() and abs(number) <= EXACT_FLOATS for number in numbers)
    if variable.type == "integer" and not is_whole:  # as in a bin from 0.2 to 0.7
        wanted = pa.float64()
    return pa.array([_number_as(variable, number, wanted) for number in numbers], wanted)


def values_as(trained: Trained, variable: Variable, wanted: pa.DataType) -> tuple[Ints, pa.Array]:
    """The categories or bins that a column of some type can hold, and a value of each.

    A value is taken only if scoring would read it as that very level.
    """
    if variable.edges is None:
        convert: Any = _text_as
        choices: list[list[Any]] = [[text] for text in variable.values]
    else:
        convert = _number_as
        by_day = types.is_date(wanted)
        numbers = _bin_numbers(trained, variable)
        choices = [[number, *whole_neighbours(variable, number, by_day)] for number in numbers]
    found = {}
    for level, own in enumerate(choices):
        for choice in own:
            with suppress(pa.ArrowException, OverflowError, TanError):
                value = convert(variable, choice, wanted)
                if encode_value(variable, _as_read(value)) == level:
                    found[level] = value
                    break
    return np.array(list(found), np.intp), pa.array(list(found.values()), wanted)


def _bin_numbers(trained: Trained, variable: Variable) -> list[float]:
    return typical_numbers(variable, trained.lineage.bin_medians.get(variable.name, ()))


def _as_read(value: pa.Scalar) -> Any:
    return np.float32(value.as_py()) if types.is_float32(value.type) else value.as_py()


def _text_as(variable: Variable, text: str, wanted: pa.DataType) -> pa.Scalar:
    value = pa.scalar(text)
    if types.is_timestamp(wanted):  # the text names no zone, and means UTC
        value = value.cast(pa.timestamp(wanted.unit))
    elif types.is_boolean(wanted) and variable.text_code("true") == variable.codes[text]:
        value = pa.scalar(True)
    elif types.is_boolean(wanted) and variable.text_code("false") == variable.codes[text]:
        value = pa.scalar(False)
    return value.cast(wanted)


def _number_as(variable: Variable, number: float, wanted: pa.DataType) -> pa.Scalar:
    """Dates, times and durations are given in seconds."""
    if column_type(wanted) == "text":
        return pa.scalar(variable.format_edge(number), wanted)
    if variable.type in TEMPORAL:
        moment = pa.scalar(round(number * PER_SECOND["us"]), pa.timestamp("us"))
        return moment.cast(wanted, safe=False)
    if types.is_temporal(wanted):
        return pa.scalar(round(number * PER_SECOND[wanted.unit]), wanted)
    if types.is_decimal(wanted):
        return pc.round(number, wanted.scale).cast(wanted)
    return pa.scalar(number).cast(wanted)
