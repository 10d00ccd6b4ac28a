"""A model's log scores as one sum of tables.

That is exact for a weighted model, and for a network on complete rows. Components that are mixed,
as in `aode`, are replaced by the mean of their logs.
"""

from __future__ import annotations

import numpy as np

from .counts import Scope
from .model import Component, Member, Model
from .schema import Floats

# For each ascending scope, values shaped (scope..., width). The empty scope holds the constants.
Tables = dict[Scope, Floats]


def additive_tables(model: Model) -> Tables:
    """One table for each set of attributes, as wide as the classes. Text is not in it."""
    classes = len(model.class_counts)
    tables: Tables = {(): model.prior_shift.copy()}
    for member in model.members:
        for component in member:
            share = _share(component, member, classes) / len(model.members)
            tables[()] += share * component.intercepts
            for own_scope, own_values in component.tables():
                scope = tuple(sorted(own_scope))
                axes = [own_scope.index(attribute) for attribute in scope]
                values = share * own_values.transpose(*axes, len(scope))
                tables[scope] = tables.get(scope, 0.0) + values
    return tables


def against_first_class(tables: Tables) -> Tables:
    """The tables as log odds of each later class, without those that then add nothing."""
    relative = {}
    for scope, values in tables.items():
        odds = values[..., 1:] - values[..., :1]
        if not scope or odds.any():
            relative[scope] = odds
    return relative


def _share(component: Component, member: Member, classes: int) -> Floats:
    """How much a component counts in each class's score."""
    if component.label is not None:
        return np.asarray(np.arange(classes) == component.label, np.float64)
    if component.is_fallback and len(member) > 1:
        return np.zeros(classes)
    mixed = sum(not other.is_fallback for other in member)
    return np.full(classes, 1 / max(mixed, 1))
