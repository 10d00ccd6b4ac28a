"""The hour, weekday and month of a column of times, as attributes beside its range."""

from __future__ import annotations

from collections.abc import Collection
from typing import cast

import numpy as np

from tan_core.calendar import DAY, LEVEL_NAMES, Part, is_on_calendar
from tan_core.schema import TEMPORAL, Variable

from .profile import ColumnProfile

# A part can show that it repeats only over more than one of its cycles.
CYCLES: dict[Part, float] = {"hour": DAY, "weekday": 7 * DAY, "month": 365 * DAY}


def calendar_parts(
    whole: Variable, column: ColumnProfile, taken: Collection[str]
) -> list[Variable]:
    """The candidates, of which learning keeps those that help. Their names are not `taken`."""
    if whole.type not in TEMPORAL or column.sketch is None or not len(column.sketch.keys):
        return []
    span = cast(float, column.sketch.lows[-1] - column.sketch.lows[0])
    parts = []
    for part, cycle in CYCLES.items():
        if span <= cycle or (part == "hour" and whole.type == "date"):
            continue
        name = f"{part} of {whole.name}"
        while name in taken:
            name = f"({name})"
        levels = LEVEL_NAMES[part]
        edges = tuple(map(float, range(len(levels) - 1)))
        has_null = whole.has_null or has_endless_times(column)
        parts.append(
            Variable(name, whole.type, levels, edges, (), has_null, source=whole.name, part=part)
        )
    return parts


def has_endless_times(column: ColumnProfile) -> bool:
    """Whether any time lies off the calendar, so that its parts are null."""
    return bool(column.present) and not is_on_calendar(np.array([column.low, column.high])).all()
