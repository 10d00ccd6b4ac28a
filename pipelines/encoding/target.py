"""The target as a variable: its classes, their order and their type."""

from __future__ import annotations

import re
from collections.abc import Collection

from tan_core.errors import TanError
from tan_core.schema import ColumnType, Variable

from ..config.learning import LearnSettings
from .profile import Profile
from .retyping import DECIMAL
from .small_classes import small_classes

_INT64 = re.compile(r"0|-?[1-9][0-9]{0,17}")


def design_target(profile: Profile, name: str, settings: LearnSettings) -> Variable:
    """Raises if the rows hold fewer than two classes."""
    if not profile.rows:
        cause = (
            f"none of its rows has a value for {name!r}" if profile.unlabelled else "it has no rows"
        )
        raise TanError(f"nothing to learn from the source: {cause}")
    if len(profile.classes) < 2:
        raise TanError(f"the target {name!r} has a single class, {profile.classes[0]!r}")
    pooled = small_classes(profile, settings, None)
    return target_variable(name, profile.classes, pooled, profile.target_types)


def target_variable(
    name: str, classes: Collection[str], pooled: Collection[str], stored_types: Collection[str]
) -> Variable:
    """Those of the classes that are `pooled` become one, whose name is text."""
    kind = "text" if pooled else _target_type(classes, stored_types)
    values = class_order([label for label in classes if label not in pooled])
    return Variable(name, kind, values, pooled=tuple(sorted(pooled)))


def class_order(labels: list[str]) -> tuple[str, ...]:
    """Numbers by value, so 3 comes before 10; anything else as text."""
    numeric = all(map(DECIMAL.fullmatch, labels))
    return tuple(sorted(sorted(labels), key=float) if numeric else sorted(labels))


def _target_type(classes: Collection[str], stored_types: Collection[str]) -> ColumnType:
    """The type of predictions: one that some of the labels had, and that holds all classes."""
    if "boolean" in stored_types and set(classes) <= {"true", "false"}:
        return "boolean"
    was_numeric = "integer" in stored_types or "number" in stored_types
    if was_numeric and all(map(_INT64.fullmatch, classes)):
        return "integer"
    return "text"
