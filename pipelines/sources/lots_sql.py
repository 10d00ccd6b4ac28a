"""`lots.draw_lots` in SQL."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from tan_core.schema import TEMPORAL, ColumnType

from ..databases.pushdown import MAGNITUDE, Pushdown
from .lots import GOLDEN_STEP, LOTS, MULTIPLIER, PRIME, column_factor

# None for a type that cannot be an attribute. The SQL for "unknown" is longer, and fits any type.
HashedType = ColumnType | Literal["unknown"] | None


def split_rows(
    sql: Pushdown,
    rows: str,
    hashed: Mapping[str, HashedType],
    is_keyed: bool,
    lots: int,
    held_out: bool,
) -> str:
    """A query for the held-out rows of another, or for all its other rows. It has more columns.

    `hashed` gives the columns that choose, in order, each with its type.
    Unless they are keys, equal rows draw different lots.
    """
    ids = [f"tan_id{position}" for position in range(len(hashed))]
    columns = []
    terms = ["0"]
    for position, (name, kind) in enumerate(hashed.items()):
        value = _value_id(sql, sql.dialect.column("unsplit", name), kind)
        columns.append(f"{value} AS {ids[position]}")
        terms.append(f"{ids[position]} % {PRIME} * {column_factor(position)} % {PRIME}")
    with_ids = _adding(rows, "unsplit", columns)
    total = f"({' + '.join(terms)}) % {PRIME} AS tan_total"
    summed = _adding(with_ids, "identified", [total]) + sql.fence
    squared = f"((tan_total * tan_total + {MULTIPLIER}) % {PRIME})"
    lot = f"({squared} * {squared} + tan_total) % {PRIME}"
    if not is_keyed:
        equal_rows = f"PARTITION BY {', '.join(['tan_total', *ids])} ORDER BY tan_total"
        lot += f" + {sql.whole(f'row_number() OVER ({equal_rows})')} * {GOLDEN_STEP}"
    drawn = _adding(summed, "summed", [f"({lot}) % {LOTS} AS tan_lot"])
    return f"SELECT * FROM ({drawn}) AS drawn WHERE tan_lot {'<' if held_out else '>='} {lots}"


def _adding(rows: str, alias: str, columns: Sequence[str]) -> str:
    return f"SELECT {', '.join([f'{alias}.*', *columns])} FROM ({rows}) AS {alias}"


def _value_id(sql: Pushdown, column: str, kind: HashedType) -> str:
    if kind is None:
        return "0"
    dialect = sql.dialect
    text = dialect.text(column)
    is_span = dialect.has_type(column, "time", "span")
    as_amount = dialect.by_type({is_span: dialect.seconds(text)}, dialect.stored_real(column))
    of_amount = _number_id(sql, sql.real(column) if kind == "integer" else as_amount)
    of_moment = _number_id(sql, sql.seconds(dialect.timestamp(column)))
    of_text = sql.digest(f"nullif({dialect.trim(text)}, '')")
    if kind == "unknown":
        is_amount = dialect.has_type(column, "integer", "float", "decimal", "time", "span")
        is_moment = dialect.has_type(column, "timestamp", "zoned")
        found = dialect.by_type({is_amount: of_amount, is_moment: of_moment}, of_text)
    elif kind in TEMPORAL:
        found = of_moment
    else:
        found = of_text if kind in ("text", "boolean") else of_amount
    return f"coalesce({found}, 0)"


def _number_id(sql: Pushdown, real: str) -> str:
    return sql.bit_and(f"{sql.order_key(real)} + 1", MAGNITUDE)
