"""The few Arrow types in which rows are given to a database."""

from __future__ import annotations

import pyarrow as pa
from pyarrow import types

from tan_core.errors import TanError

LOCAL_TIME = pa.timestamp("us")
INSTANT = pa.timestamp("us", "UTC")
MOST_DIGITS = 38  # of a decimal, in every database


def plain_type(given: pa.DataType) -> pa.DataType | None:
    """A type that most databases have, and that holds all values of this one."""
    if types.is_dictionary(given):
        return plain_type(given.value_type)
    if given == pa.uint64():
        return pa.decimal128(MOST_DIGITS, 0)
    if types.is_integer(given):
        return pa.int64()
    if types.is_floating(given):
        return pa.float64()
    if types.is_decimal(given):
        return pa.decimal128(MOST_DIGITS, given.scale)
    if types.is_timestamp(given):
        return INSTANT if given.tz else LOCAL_TIME
    if types.is_date(given):
        return pa.date32()
    if types.is_boolean(given):
        return given
    if given in (pa.null(), pa.string(), pa.large_string(), pa.string_view()):
        return pa.string()
    return None


def in_plain_types(table: pa.Table) -> pa.Table:
    """The same values. Raises rather than change any."""
    columns = []
    for field, column in zip(table.schema, table.columns, strict=True):
        wanted = plain_type(field.type)
        if wanted is None:
            raise TanError(f"the database cannot hold column {field.name!r}, of {field.type}")
        try:
            columns.append(column.cast(wanted))
        except pa.ArrowInvalid as error:
            raise TanError(f"the database cannot hold column {field.name!r}: {error}") from error
    return pa.Table.from_arrays(columns, table.column_names)
