"""How the report's tables write numbers."""

from __future__ import annotations

NOTHING = "–"
MOST_DECIMALS = 4  # one in a million


def number(value: float | None, spec: str) -> str:
    """A number in a format such as `.3f`, or a dash."""
    return NOTHING if value is None else format(value, spec)


def percent(share: float | None) -> str:
    """One decimal, or as many more as keep a rare event from reading as 0% or 100%."""
    if share is None:
        return NOTHING
    gap = min(share, 1 - share)
    decimals = 1
    while 0 < gap < 10.0 ** -(decimals + 2):
        decimals += 1
    if decimals > MOST_DECIMALS:
        return "<0.0001%" if share < 0.5 else ">99.9999%"
    return f"{share:.{decimals}%}"
