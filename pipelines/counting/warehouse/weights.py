"""The profile of a column of weights, from aggregates."""

from __future__ import annotations

import math

from tan_core.errors import TanError

from ...encoding.row_weights import MOST_STEPS, WeightProfile
from ...sources.arrays import EXACT_FLOATS
from ...sources.in_warehouse import fetch
from .columns import Columns

LARGEST_FLOAT = "1.7976931348623157e308"


def profile_weights(columns: Columns, partitions: int) -> list[WeightProfile]:
    """Of each partition. Raises if a labelled row has no usable weight."""
    profiles = [WeightProfile() for _ in range(partitions)]
    has_more = set()
    found = fetch(columns.rows, weights_query(columns))
    for row in zip(*(column.to_pylist() for column in found), strict=True):
        part, label, is_listed, least, total, squares, fractions, faults = row
        if faults:
            shown = "null" if least is None or math.isnan(least) else least
            name = columns.roles.weight
            raise TanError(f"column {name!r}: a weight must be 0 or more, not {shown}")
        divisor = None if fractions else int(least)
        by_class = {label: [least]} if is_listed else {}
        profiles[int(part)].add(WeightProfile(total, squares, divisor, by_class))
        if not is_listed:
            has_more.add(int(part))
    _settle_divisors(columns, {part: profiles[part] for part in has_more})
    return profiles


def weights_query(columns: Columns) -> str:
    """Sums for each of a class's least weights, for all its others together, and for faults."""
    sql = columns.sql
    is_sound = f"tan_weight > 0 AND tan_weight <= {sql.real(LARGEST_FLOAT)}"
    distinct = (
        f"SELECT tan_part, tan_label, tan_weight, count(*) AS n,"
        f" CASE WHEN {is_sound} THEN 0 ELSE 1 END AS fault\n"
        f"FROM ({columns.labelled({})}) AS weighed GROUP BY tan_part, tan_label, tan_weight"
    )
    rank = "row_number() OVER (PARTITION BY tan_part, tan_label ORDER BY tan_weight)"
    ranked = (
        f"SELECT *, CASE WHEN {rank} <= {MOST_STEPS + 1} THEN {rank} ELSE 0 END AS place\n"
        f"FROM ({distinct}) AS each_once"
    )
    is_whole = f"tan_weight < {EXACT_FLOATS} AND tan_weight = floor(tan_weight)"
    return (
        "SELECT tan_part, tan_label, place, min(tan_weight) AS least_weight,"
        " sum(n * tan_weight) AS total, sum(n * tan_weight * tan_weight) AS squares,"
        f" max(CASE WHEN fault = 0 AND {is_whole} THEN 0 ELSE 1 END) AS fractions, fault\n"
        f"FROM ({ranked}) AS ranked GROUP BY tan_part, tan_label, place, fault"
    )


def _settle_divisors(columns: Columns, profiles: dict[int, WeightProfile]) -> None:
    """A divisor of the least weights may not divide the others. Each round at least halves it."""
    while unsure := {part: own.divisor for part, own in profiles.items() if (own.divisor or 0) > 1}:
        cases = " ".join(f"WHEN {part} THEN {divisor}" for part, divisor in unsure.items())
        weight = f"CASE WHEN tan_part IN ({', '.join(map(str, unsure))}) THEN tan_weight ELSE 0 END"
        remainder = f"{columns.sql.whole(weight)} % CASE tan_part {cases} ELSE 1 END"
        rows = f"({columns.labelled({})}) AS weighed"
        query = f"SELECT tan_part, max({remainder}) AS remainder FROM {rows} GROUP BY tan_part"
        parts, remainders = (column.to_pylist() for column in fetch(columns.rows, query))
        for part, left in zip(map(int, parts), map(int, remainders), strict=True):
            if left:
                profiles[part].add(WeightProfile(divisor=left))
            else:
                profiles.pop(part, None)
