"""How many different values columns have, without any of them being fetched.

That tells how coarsely numbers can be grouped, and which texts only name their rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tan_core.sketch import MAX_BUCKETS

from ...databases.pushdown import INFINITY_BITS, MANTISSA_BITS
from ...encoding.retyping import DECIMAL
from ...sources.arrays import NO_AMOUNT
from ...sources.in_warehouse import fetch
from .columns import Columns
from .value_counts import in_chunks, value_counts, value_name

# A first look takes so many rows: enough to fill a sketch several times over.
GLANCED_ROWS = 4 * MAX_BUCKETS
# The shifts that are tried. Numbers of every size, as amounts are, need one of the last.
SHIFTS = (*range(0, 36, 4), *range(36, MANTISSA_BITS))


@dataclass(frozen=True)
class Variety:
    """Of one column's values in the labelled rows."""

    present: int
    distinct: int
    with_spaces: int  # of the distinct texts, as are the next two
    with_points: int
    not_amounts: int
    least_shift: int  # that a sketch of these numbers, and so of any more, has


def survey(
    columns: Columns, names: Sequence[str], shifts: Mapping[str, int], limit: int | None
) -> dict[str, Variety]:
    """Of all the rows, or of a `limit` of them. `shifts` are those already known to be needed."""
    found = {}
    for chunk in in_chunks(names) if names else ():
        result = fetch(columns.rows, survey_query(columns, chunk, shifts, limit))
        for row in zip(*(column.to_pylist() for column in result), strict=True):
            place, present, distinct, spaces, points, others, *buckets = map(int, row)
            name = chunk[place]
            too_fine = [shift for shift, n in zip(SHIFTS, buckets, strict=True) if n > MAX_BUCKETS]
            least_shift = max(max(too_fine, default=-1) + 1, shifts.get(name, 0))
            found[name] = Variety(present, distinct, spaces, points, others, least_shift)
    return found


def survey_query(
    columns: Columns, names: Sequence[str], shifts: Mapping[str, int], limit: int | None
) -> str:
    """One row for each column that has a value, with the fields of `Variety`."""
    sql = columns.sql
    values = {}
    for position, name in enumerate(names):
        if columns.is_numeric(name):
            key = sql.order_key(columns.number(name))
            values[value_name(position)] = sql.bit_and(key, -(2 ** shifts.get(name, 0)))
        else:
            values[value_name(position)] = f"lower({columns.text(name, trimmed=True)})"
    is_numeric = list(map(columns.is_numeric, names))
    counts = value_counts(sql, columns.labelled(values, limit), is_numeric, by=[])
    is_finite = f"whole > {-1 - INFINITY_BITS} AND whole < {INFINITY_BITS}"
    in_order = (
        "SELECT *, lag(whole) OVER (PARTITION BY place ORDER BY whole) AS previous\n"
        f"FROM ({counts}) AS counts WHERE {is_finite} OR spelling IS NOT NULL"
    )
    no_amounts = ", ".join(map(sql.dialect.literal, sorted(NO_AMOUNT)))
    is_amount = sql.matches("spelling", f"^{DECIMAL.pattern}$")
    figures = [
        "sum(n)",
        "count(*)",
        _times("spelling LIKE '% %'"),
        _times("spelling LIKE '%.%'"),
        _times(f"NOT ({is_amount} OR spelling IN ({no_amounts}))"),
    ]
    for shift in SHIFTS:
        mask = -(2**shift)
        starts_bucket = f"{sql.bit_and('whole', mask)} <> {sql.bit_and('previous', mask)}"
        figures.append(f"1 + {_times(starts_bucket)}")
    listed = ",\n  ".join(f"{sql.whole(each)} AS figure{n}" for n, each in enumerate(figures))
    return f"SELECT place,\n  {listed}\nFROM ({in_order}) AS in_order GROUP BY place"


def _times(condition: str) -> str:
    return f"sum(CASE WHEN {condition} THEN 1 ELSE 0 END)"
