"""Columns whose stored type hides what they hold, and which are therefore read in another way."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Literal

from tan_core.errors import TanError
from tan_core.schema import TEMPORAL

from ..sources.arrays import EXACT_FLOATS, NO_AMOUNT
from .profile import MAX_HUGE_VALUES, ColumnProfile, Profile
from .roles import Roles

FEW_LEVELS = 20  # up to this many numbers written as text may well be codes
MANY_NUMBERS = 100  # so many distinct fractions are amounts, and make no sense as levels
_WHOLE = re.compile(r"-?[0-9]{1,38}")
DECIMAL = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def retyped(
    profile: Profile, roles: Roles, binned: Collection[str]
) -> dict[str, Literal["text", "number"]]:
    """Columns to profile again: amounts stored as text, codes too long for a float, and those
    whose type differs by file. The user has given bins for those in `binned`."""
    changes: dict[str, Literal["text", "number"]] = {}
    for name, column in profile.columns.items():
        if name in roles.forced:
            continue
        if column.sketch is None:
            has_fractions = len(column.levels) > FEW_LEVELS and "." in "".join(column.levels)
            if column.levels and (has_fractions or name in binned) and _are_amounts(column):
                changes[name] = "number"
        elif name not in binned and _has_long_codes(column):
            changes[name] = "text"
        elif len(column.types) > 1 and column.types not in ({"integer", "number"}, {*TEMPORAL}):
            is_amount = column.types <= {"text", "integer", "number"} and _are_amounts(column)
            has_many = len(column.sketch.keys) > MANY_NUMBERS and "number" in column.types
            if has_many and not is_amount:
                kinds = " and ".join(sorted(column.types))
                raise TanError(f"column {name!r} holds {kinds} values in different files")
            changes[name] = "number" if is_amount else "text"
    return changes


def _has_long_codes(column: ColumnProfile) -> bool:
    """Whether floats would confuse some of a limited number of whole values."""
    huge = set(column.huge)
    for text in column.levels:
        if _WHOLE.fullmatch(text) and abs(int(text)) >= EXACT_FLOATS:
            huge.add(int(text))
    return len(set(map(float, huge))) < len(huge) <= MAX_HUGE_VALUES


def _are_amounts(column: ColumnProfile) -> bool:
    return all(DECIMAL.fullmatch(text) or text.lower() in NO_AMOUNT for text in column.levels)
