"""What learning would cost, worked out from the schema before anything is counted."""

from __future__ import annotations

import numpy as np

from tan_core.counts import MAX_TABLE_CELLS
from tan_core.errors import TanError
from tan_core.learn import PAIR_KINDS
from tan_core.schema import Schema

from ..config.learning import LearnSettings

MAX_PAIR_CELLS = 2**31
MAX_HELD_CELLS = 2**25  # tables that a model keeps, as opposed to those that it only measures
MAX_SEARCHED_COLUMNS = 200  # aode and bn take time by the square of the columns, or worse
MAX_MULTINET_TABLES = 50_000


def refuse_too_large(schema: Schema, settings: LearnSettings) -> None:
    """With `select`, the widest columns are assumed to be the ones chosen."""
    widest = sorted(schema.variables, key=lambda variable: -variable.size)
    chosen, classes, kind = widest[: settings.select], schema.target.size, settings.kind
    most_columns = {
        "aode": MAX_SEARCHED_COLUMNS,
        "bn": MAX_SEARCHED_COLUMNS,
        "multinet": MAX_MULTINET_TABLES // classes,
    }.get(kind, len(chosen))
    if len(chosen) > most_columns:
        raise TanError(
            f"kind {kind} takes at most {most_columns:,} columns here, not {len(chosen):,}: "
            "set select, exclude columns, or use kind tan"
        )
    sizes = np.array([v.size for v in (widest if settings.max_redundancy else chosen)], np.float64)
    pairs = np.triu(np.outer(sizes, sizes), 1) * classes
    costs = [("single", sum(schema.sizes) * classes, MAX_HELD_CELLS)]
    if kind in PAIR_KINDS or settings.max_redundancy:
        limit = MAX_HELD_CELLS if kind == "aode" else MAX_PAIR_CELLS
        costs.append(("pair", pairs[pairs <= MAX_TABLE_CELLS].sum(), limit))
    for name, cells, limit in costs:
        if cells > limit:
            blamed = ", ".join(f"{v.name} ({v.size:,} levels)" for v in widest[:5])
            raise TanError(
                f"the {name} tables of {len(sizes):,} columns and {classes} classes would have "
                f"{cells:,.0f} cells; the limit is {limit:,}. The widest are {blamed}: lower "
                "max_levels or bins, set select, or exclude columns"
            )
