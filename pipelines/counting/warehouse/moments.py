"""The moments of Gaussian attributes, in two scans: one for the centres and one for the sums."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from tan_core.continuous.moments import Moments
from tan_core.continuous.plan import MomentPlan
from tan_core.schema import Schema

from ...sources.in_warehouse import fetch
from ..moments_sql import MomentsSql
from .columns import Columns
from .levels import Spellings, level_name, levels_query


def partition_moments(
    columns: Columns, partitions: int, schema: Schema, spellings: Spellings, plan: MomentPlan
) -> Iterator[Moments]:
    """Of each partition, about the means of them all."""
    sql = columns.sql
    numbers = {}
    for attribute in plan.attributes:
        numbers[f"number{attribute}"] = columns.number(schema.names[attribute])
    levelled = levels_query(columns, schema, spellings, list(plan.levels), numbers)
    named = ["tan_part AS part", "label", f"{sql.real('tan_weight')} AS weight", *numbers]
    named += [f"{level_name(parent)} AS level{parent}" for parent in plan.levels]
    rows = f"SELECT {', '.join(named)}\nFROM ({levelled}) AS levelled"
    queries = MomentsSql(plan, rows, sql.dialect, partial(fetch, columns.rows), sql.fence)
    centres = queries.centres()
    for sums in queries.sums(centres, partitions):
        yield Moments(plan, centres, sums)
