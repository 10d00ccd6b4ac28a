"""What a network file cannot say about a column, kept in a property that other tools pass over:
its real name and values, its type, its bins, and its pooled and null levels."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from itertools import pairwise
from urllib.parse import quote, unquote

from pydantic import TypeAdapter, ValidationError

from tan_core.schema import NUMERIC_TYPES, Variable

PREFIX = "tan_column = "
_FIELDS = ("name", "type", "values", "edges", "pooled", "has_null", "is_format_1")


def column_note(variable: Variable, name: str, states: Sequence[str]) -> str | None:
    """The property for a variable written under these names; None if they say it all.

    It is JSON, percent-encoded because readers of BIF split at quotes, braces and semicolons.
    """
    plain = Variable(name, "text", tuple(states))
    differing = {}
    for field in _FIELDS:
        if getattr(variable, field) != getattr(plain, field):
            differing[field] = getattr(variable, field)
    if not differing:
        return None
    return PREFIX + quote(json.dumps(differing, separators=(",", ":")), safe=",:[]")


def noted_variable(name: str, states: Sequence[str], properties: Sequence[str]) -> Variable:
    """The variable that a file declares. Raises ValueError if its note does not fit its states."""
    notes = [each.removeprefix(PREFIX) for each in properties if each.startswith(PREFIX)]
    if not notes:
        return Variable(name, "text", tuple(states))
    damaged = ValueError("its property tan_column does not fit its states: correct or remove it")
    try:
        noted = json.loads(unquote(notes[0]))
        fields = {"name": name, "type": "text", "values": states}
        fields.update({field: noted[field] for field in _FIELDS if field in noted})
        variable = TypeAdapter(Variable).validate_python(fields)
        labels = variable.labels
    except (ValueError, TypeError, OverflowError, RecursionError, ValidationError):
        raise damaged from None
    if not variable.size == len(set(labels)) == len(states) or not _has_sound_bins(variable):
        raise damaged
    return variable


def _has_sound_bins(variable: Variable) -> bool:
    if variable.edges is None:
        return True
    bounds = [-math.inf, *variable.edges, math.inf]
    rises = all(low < high for low, high in pairwise(bounds))
    return rises and variable.type in NUMERIC_TYPES and not variable.pooled
