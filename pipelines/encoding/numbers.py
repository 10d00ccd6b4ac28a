"""Gaussian attributes as the numbers that they are, in Arrow and in SQL."""

from __future__ import annotations

import sys
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from tan_core.continuous.plan import Limits
from tan_core.schema import Floats, Schema

from ..databases.dialect import Dialect
from ..sources.arrays import one_chunk
from .arrow import read_numbers

# SQL takes a smaller number for zero, since PostgreSQL raises an error where a square underflows.
SMALLEST = 1e-100


def encode_numbers(schema: Schema, table: pa.Table, attributes: Collection[int]) -> Floats:
    """Shaped (attributes, rows), with NaN for null."""
    numbers = np.empty((len(attributes), table.num_rows))
    for place, attribute in enumerate(attributes):
        variable = schema.variables[attribute]
        array = one_chunk(table.column(variable.name))
        numbers[place] = read_numbers(array, variable.name, variable.type)
    return numbers


def real(number: float, dialect: Dialect) -> str:
    """A constant that is a float64 in every database, and can follow any operator."""
    return f"({dialect.real_literal.format(dialect.number(float(number)))})"


def counted_number(amount: str, limits: Limits, dialect: Dialect) -> str:
    """`as_counted` of a column that holds an `amount_expression`, with NULL for unobserved."""
    low, high = (real(limit, dialect) for limit in limits)
    is_infinite = f"abs({amount}) > {real(sys.float_info.max, dialect)}"
    return (
        f"CASE WHEN {dialect.is_missing_real(amount)} OR {is_infinite} THEN NULL"
        f" WHEN {amount} < {low} THEN {low} WHEN {amount} > {high} THEN {high}"
        f" WHEN abs({amount}) < {real(SMALLEST, dialect)} THEN 0 ELSE {amount} END"
    )
