"""One scan that counts the values of many columns, each on its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...databases.pushdown import Pushdown

COLUMNS_IN_A_QUERY = 60  # Spark groups by 64 at most
TOTALS = -1  # in place of a column's position


def in_chunks(names: Sequence[str]) -> Iterator[Sequence[str]]:
    """As many columns as one query can take. There is always a first chunk, if an empty one."""
    for start in range(0, max(len(names), 1), COLUMNS_IN_A_QUERY):
        yield names[start : start + COLUMNS_IN_A_QUERY]


def value_name(position: int) -> str:
    """The name under which `value_counts` expects a column."""
    return f"tan_value{position}"


def value_counts(sql: Pushdown, rows: str, is_whole: Sequence[bool], by: Sequence[str]) -> str:
    """A query with a row for each column and value, within each group of the columns `by`.

    It gives those, the column's `place`, its value as `whole` or as `spelling`, and the `n` rows
    and their `weight`. With `by`, there are also rows of `TOTALS`.
    """
    names = [value_name(position) for position in range(len(is_whole))]
    places = {name: str(position) for position, name in enumerate(names)}
    wholes = {name: name for name, own in zip(names, is_whole, strict=True) if own}
    spellings = {name: name for name in names if name not in wholes}
    sets = [[*by, name] for name in names]
    if by:
        sets.append(list(by))
    columns = [
        *by,
        f"{_of_grouped(places, str(TOTALS))} AS place",
        f"{_of_grouped(wholes, sql.whole('NULL'))} AS whole",
        f"{_of_grouped(spellings, sql.dialect.text('NULL'))} AS spelling",
        "count(*) AS n",
        "sum(tan_weight) AS weight",
    ]
    grouping = ", ".join(f"({', '.join(each)})" for each in sets)
    return (
        f"SELECT {', '.join(columns)}\nFROM ({rows}) AS valued\nGROUP BY GROUPING SETS ({grouping})"
    )


def _of_grouped(values: Mapping[str, str], otherwise: str) -> str:
    """The value that goes with whichever column a row of the result is about."""
    if not values:
        return otherwise
    cases = " ".join(f"WHEN grouping({name}) = 0 THEN {value}" for name, value in values.items())
    return f"CASE {cases} ELSE {otherwise} END"
