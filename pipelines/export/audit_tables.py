"""A version's stored tables, as the statements that load them into a database."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from ..databases.dialect import Dialect
from ..runtime.sql_files import read_sql
from .audit_schema import AuditSchema

# So that a statement of numbers stays under the 256 KB that ClickHouse takes by default.
ROWS_PER_INSERT = 5000
# Not every database has infinity. This is beyond any count or bound, and can still be summed.
HUGE = 1e300
# MySQL cannot index or hash a longer VARCHAR of four-byte characters.
LONGEST_MYSQL_KEY = 250
NUL_SIGN = "\N{SYMBOL FOR NULL}"  # stands for the one character that no script can hold


def flat_tables(connection: Any, file_names: Iterable[str]) -> dict[str, pa.Table]:
    """The tables that the portable views read, from an `audit_database`. Lists become JSON."""
    names = [f"stored_{name}" for name in file_names if name != "counts"]
    names += re.findall(r"TEMP VIEW (\w+)", read_sql("flat"))
    tables = {}
    for name in names:
        table = connection.sql(f"FROM {name} ORDER BY ALL").to_arrow_table()
        for position, field in enumerate(table.schema):
            if pa.types.is_nested(field.type):
                table = table.set_column(position, field.name, _as_json(table[position]))
        tables[name] = table
    return tables


def create_table(schema: AuditSchema, name: str, table: pa.Table) -> str:
    """The statement that makes a table for these rows."""
    columns = []
    for column_name, column in zip(table.column_names, table.columns, strict=True):
        columns.append(f"{schema.column(column_name)} {_sql_type(column, schema.dialect)}")
    return f"CREATE TABLE {schema.holding(name)} ({', '.join(columns)}){schema.habits.table_ending}"


def insert_rows(schema: AuditSchema, name: str, table: pa.Table) -> Iterator[str]:
    """The statements that fill a table."""
    for start in range(0, len(table), ROWS_PER_INSERT):
        rows = _constant_rows(table.slice(start, ROWS_PER_INSERT), schema.dialect)
        yield f"INSERT INTO {schema.holding(name)}\n{rows}"


def _as_json(lists: pa.ChunkedArray) -> pa.Array:
    texts = []
    for items in lists.to_pylist():
        texts.append(None if items is None else json.dumps(items, ensure_ascii=False))
    return pa.array(texts, pa.string())


def _sql_type(column: pa.ChunkedArray, dialect: Dialect) -> str:
    if pa.types.is_integer(column.type):
        name = "BIGINT"
    elif pa.types.is_floating(column.type):
        name = "DOUBLE"
    elif pa.types.is_boolean(column.type):
        name = "BOOLEAN"
    elif dialect.name == "mysql":
        longest = pc.max(pc.utf8_length(column)).as_py() or 0
        return f"VARCHAR({LONGEST_MYSQL_KEY})" if longest <= LONGEST_MYSQL_KEY else "LONGTEXT"
    else:
        name = "TEXT"
    return exp.DataType.build(name, dialect="duckdb").sql(dialect.name)


def _constant_rows(table: pa.Table, dialect: Dialect) -> str:
    if all(map(_has_only_numbers, table.columns)):
        columns = {}
        for position, column in enumerate(table.columns):
            columns[f"column{position}"] = column.to_pylist()
        return dialect.numbers(columns)
    rows = []
    for row in zip(*table.to_pydict().values(), strict=True):
        rows.append(f"({', '.join(_constant(value, dialect) for value in row)})")
    return "VALUES\n" + ",\n".join(rows)


def _has_only_numbers(column: pa.ChunkedArray) -> bool:
    is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return is_numeric and not column.null_count and bool(pc.all(pc.is_finite(column)).as_py())


def _constant(value: object, dialect: Dialect) -> str:
    """NaN becomes NULL, which fails every check as NaN does."""
    if isinstance(value, str):
        return dialect.literal(value.replace("\0", NUL_SIGN))
    if isinstance(value, float):
        if math.isnan(value):
            return "NULL"
        return dialect.number(math.copysign(HUGE, value) if math.isinf(value) else value)
    return "NULL" if value is None else str(value).upper()
