"""The setting `monotonic`, as trends in a schema."""

from __future__ import annotations

from dataclasses import replace

from tan_core.decision import positive_class
from tan_core.errors import TanError
from tan_core.schema import Schema

from ..config.learning import LearnSettings


def with_trends(schema: Schema, settings: LearnSettings) -> Schema:
    """The setting speaks of the positive class, and a trend of the second."""
    if not settings.monotonic:
        return schema
    classes = schema.target.size
    if classes != 2:
        raise TanError(f"monotonic needs two classes, and {schema.target.name!r} has {classes}")
    in_structure = {settings.root, *settings.order}
    for edge in (*settings.require_edge, *settings.forbid_edge):
        in_structure.update(edge)
    is_second_positive = positive_class(schema.target, settings.positive) == 1
    variables = dict(zip(schema.names, schema.variables, strict=True))
    for name, way in settings.monotonic.items():
        if name not in variables or variables[name].edges is None:
            raise TanError(f"monotonic: {name!r} is no attribute that holds numbers or dates")
        if name in in_structure:
            raise TanError(f"monotonic: {name!r} has no edges, so no other setting can place it")
        second_rises = (way == "up") == is_second_positive
        variables[name] = replace(variables[name], trend=1 if second_rises else -1)
    return Schema(schema.target, tuple(variables.values()))
