"""What learning would cost, worked out from the schema before anything is counted."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tan_core.continuous.plan import gaussian_attributes, plan_moments
from tan_core.counts import MAX_TABLE_CELLS
from tan_core.errors import TanError
from tan_core.kinds import KINDS
from tan_core.schema import TEMPORAL, Schema, Variable

from ..config.learning import LearnSettings

MAX_MEASURED_CELLS = 2**31  # of tables that pass through memory a chunk at a time
MAX_HELD_CELLS = 2**25  # of tables that a model keeps
BLAMED_COLUMNS = 5


def refuse_too_large(schema: Schema, settings: LearnSettings) -> None:
    """With `select`, the widest columns are assumed to be the ones chosen."""
    _refuse_gaussian_times(schema, settings)
    plan_moments(schema, settings)  # which refuses too many
    gaussian = {schema.names[each] for each in gaussian_attributes(schema, settings)}
    kind = KINDS[settings.kind]
    classes = schema.target.size
    widest = sorted(schema.variables, key=lambda variable: -variable.size)
    chosen = widest[: settings.select]
    most = kind.max_attributes or len(chosen)
    if kind.max_attributes_times_classes:
        most = min(most, kind.max_attributes_times_classes // classes)
    if len(chosen) > most:
        raise TanError(
            f"kind {settings.kind} takes at most {most:,} columns here, not {len(chosen):,}: "
            "set select, exclude columns, or use kind tan"
        )
    _refuse_cells("single", widest, classes, sum(schema.sizes) * classes, MAX_HELD_CELLS)
    if kind.needs_pairs or settings.max_redundancy:
        discrete = [variable for variable in chosen if variable.name not in gaussian]
        paired = widest if settings.max_redundancy else discrete
        sizes = np.array([variable.size for variable in paired], np.float64)
        cells = np.triu(np.outer(sizes, sizes), 1) * classes
        limit = MAX_HELD_CELLS if kind.keeps_pairs else MAX_MEASURED_CELLS
        _refuse_cells("pair", paired, classes, cells[cells <= MAX_TABLE_CELLS].sum(), limit)


def _refuse_gaussian_times(schema: Schema, settings: LearnSettings) -> None:
    for variable in schema.variables:
        name = variable.column
        is_time = variable.type in TEMPORAL or variable.part
        if is_time and name in settings.column_bins and settings.is_gaussian(name):
            raise TanError(f"column_bins: {name!r} holds dates, and only numbers can be gaussian")


def _refuse_cells(
    tables: str, widest: Sequence[Variable], classes: int, cells: float, limit: int
) -> None:
    if cells <= limit:
        return
    blamed = ", ".join(f"{each.name} ({each.size:,} levels)" for each in widest[:BLAMED_COLUMNS])
    raise TanError(
        f"the {tables} tables of {len(widest):,} columns and {classes} classes would have "
        f"{cells:,.0f} cells; the limit is {limit:,}. The widest are {blamed}: lower "
        "max_levels or bins, set select, or exclude columns"
    )
