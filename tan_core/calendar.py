"""The hour, weekday and month of a time, in UTC."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Part = Literal["hour", "weekday", "month"]

DAY = 86_400.0
HOUR = 3_600.0
FIRST_DAY = -719_162 * DAY  # 0001-01-01, in seconds from 1970
LAST_DAY = 2_932_896 * DAY  # 9999-12-31
FIRST_WEEKDAY = 3  # of 1970: a Thursday

_MONTHS = "January February March April May June July August September October November December"
# Written out, because the names that Python gives follow the machine's language.
LEVEL_NAMES: dict[Part, tuple[str, ...]] = {
    "hour": tuple(map(str, range(24))),
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "month": tuple(_MONTHS.split()),
}


def is_on_calendar(seconds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """False for NaN, and for a database's infinities."""
    return (seconds >= FIRST_DAY) & (seconds < LAST_DAY + DAY)


def part_levels(part: Part, seconds: NDArray[np.float64], otherwise: int) -> NDArray[np.int64]:
    """Each time's place among the part's `LEVEL_NAMES`; `otherwise` for one that has none."""
    has_place = is_on_calendar(seconds)
    hours = np.floor(np.where(has_place, seconds, 0) / HOUR).astype(np.int64)
    days = hours // 24
    if part == "hour":
        levels = hours - days * 24
    elif part == "weekday":
        levels = (days + FIRST_WEEKDAY) % 7
    else:
        levels = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    return np.where(has_place, levels, otherwise)
