"""Sharing a table among its attributes.

A subset of the attributes is *worth* the table's mean over the training rows that agree on that
subset. An attribute's share is its Shapley value under that worth: what it adds to the worth, on
average over the orders in which the attributes could become known. The table's overall mean and
the shares add up to the table, cell by cell.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .additive import Tables, additive_tables, against_first_class
from .counts import Scope
from .model import Model
from .schema import Floats

# Rows' worth of "the other attributes follow their margins" added to each mean. It defines the
# mean of a cell that no row fell in, and steadies one that a single row did.
MARGIN_STRENGTH = 1.0


@dataclass(frozen=True)
class Shares:
    """A model's tables, regrouped by whom they speak of. Values are log odds against class 0."""

    baseline: Floats  # (classes - 1,): the score of the average training row
    # Under (attribute,), the tables that add up to its contribution. Under a longer scope, the
    # table of what those attributes add only together.
    groups: dict[Scope, Tables]


def share_out(model: Model, interactions: bool = False) -> Shares:
    """Every table's shares. With `interactions`, an attribute gets only what it is worth alone,
    and the rest of each joint table forms a group of its own."""
    tables = against_first_class(additive_tables(model))
    baseline = tables.pop(())
    groups: dict[Scope, Tables] = {(attribute,): {} for attribute in model.used}
    for scope, values in sorted(tables.items()):
        worth = _Worth(values, model.counts[scope].sum(axis=-1))
        mean = worth(())
        baseline = baseline + mean.ravel()
        if interactions and len(scope) > 1:
            together = values - mean
            for axis, attribute in enumerate(scope):
                alone = worth((axis,)) - mean
                together -= alone
                _add(groups[(attribute,)], (attribute,), alone.reshape(-1, values.shape[-1]))
            groups[scope] = {scope: together}
        else:
            for attribute, share in zip(scope, _shapley_values(worth), strict=True):
                _add(groups[(attribute,)], scope, share)
    return Shares(baseline, groups)


class _Worth:
    """The mean of a table given some of its axes. The others stay, with length 1."""

    def __init__(self, values: Floats, rows: Floats) -> None:
        self.values = values
        self.axes = range(rows.ndim)
        self.rows = rows[..., None]
        self.margins = []
        for axis in self.axes:
            others = tuple(other for other in self.axes if other != axis)
            self.margins.append(self.rows.sum(axis=others, keepdims=True) / rows.sum())

    def __call__(self, known: tuple[int, ...]) -> Floats:
        unknown = tuple(axis for axis in self.axes if axis not in known)
        if not unknown:
            return self.values
        leaning: Floats = np.full(1, MARGIN_STRENGTH)
        for axis in unknown:
            leaning = leaning * self.margins[axis]
        weights = self.rows + leaning
        total = (weights * self.values).sum(axis=unknown, keepdims=True)
        return np.asarray(total / weights.sum(axis=unknown, keepdims=True))


def _shapley_values(worth: _Worth) -> list[Floats]:
    """A table for each axis. A subset's worth counts for its members and against the others."""
    count = len(worth.axes)
    shares = [np.zeros(worth.values.shape) for _ in worth.axes]
    for size in range(count + 1):
        orders = math.comb(count, size)
        for known in combinations(worth.axes, size):
            value = worth(known)
            for axis in worth.axes:
                if axis in known:
                    shares[axis] += value / (orders * size)
                else:
                    shares[axis] -= value / (orders * (count - size))
    return shares


def _add(tables: Tables, scope: Scope, values: Floats) -> None:
    tables[scope] = tables.get(scope, 0.0) + values
