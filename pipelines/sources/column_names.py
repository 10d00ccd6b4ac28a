"""Finding the column that a name means."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from tan_core.errors import TanError

from ..config.base import suggest

SHOWN_COLUMNS = 12


def loose_name(name: str) -> str:
    """A name without its letter case and spare spaces."""
    return " ".join(name.split()).casefold()


def match_columns(wanted: Iterable[str], available: Sequence[str]) -> dict[str, str]:
    """The column that each name means: its equal, or else the only one that differs just in
    letter case and spaces. Names without one are left out."""
    wanted = list(wanted)
    present = set(available)
    matched = {name: name for name in wanted if name in present}
    if len(matched) == len(wanted):
        return matched
    similar = defaultdict(list)
    for column in present - matched.keys():
        similar[loose_name(column)].append(column)
    for name in wanted:
        candidates = similar[loose_name(name)]
        if name not in present and len(candidates) == 1:
            matched[name] = candidates[0]
    return matched


def find_column(name: str, available: Sequence[str], place: object) -> str:
    """The column that a name means, which `place` must have."""
    matched = match_columns([name], available)
    if not matched:
        raise no_such_column(name, available, place)
    return matched[name]


def no_such_column(name: str, available: Sequence[str], place: object) -> TanError:
    """The error for a missing column, with the likeliest one and the first few that exist."""
    shown = ", ".join(available[:SHOWN_COLUMNS])
    if len(available) > SHOWN_COLUMNS:
        shown += ", ..."
    return TanError(f"{place}: no column {name!r}{suggest(name, available)}; it has: {shown}")
