"""Sums of numbers, of their squares and of their products. They add up as counts do.

Every number is first taken from a *centre* near its class's mean. Sums about zero would lose all
the digits of a variance when values near 1e9 have a spread of 1.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..information import TINY
from ..schema import Floats, Ints
from .plan import MomentPlan, as_counted

# The four sums, over the rows of a context in which an attribute is observed: of their weights,
# deviations, squared deviations and, where a Gaussian attribute is given, products with its own.
SUMS = ("n", "total", "squares", "products")
BLOCK_CELLS = 2**20  # rows x (contexts + attributes) that are summed at a time


@dataclass(frozen=True, eq=False)
class Moments:
    """The sums that a plan asks for."""

    plan: MomentPlan
    centres: Floats  # (classes, attributes)
    sums: Floats  # (SUMS, classes, contexts, attributes)

    @classmethod
    def empty(cls, plan: MomentPlan) -> Moments:
        """Those of no rows."""
        centres = np.zeros((plan.classes, len(plan.attributes)))
        return cls(plan, centres, np.zeros((len(SUMS), *plan.shape)))

    @property
    def rows(self) -> Floats:
        """The rows in which each attribute is observed, shaped (classes, attributes)."""
        return np.asarray(self.sums[0, :, 0])

    @property
    def offsets(self) -> Floats:
        """Each class's mean less its centre, shaped (classes, attributes)."""
        return np.asarray(self.sums[1, :, 0] / np.maximum(self.rows, TINY))

    def times(self, weight: float) -> Moments:
        """As if every row weighed so many times as much."""
        return replace(self, sums=self.sums * weight)

    def plus(self, other: Moments) -> Moments:
        """Of the rows of both, about their common means."""
        mine = self.centres + self.offsets
        theirs = other.centres + other.offsets
        their_share = other.rows / np.maximum(self.rows + other.rows, TINY)
        centres = _for_every_class(mine + their_share * (theirs - mine), self.rows + other.rows)
        return Moments(self.plan, centres, self._about(centres) + other._about(centres))

    def _about(self, centres: Floats) -> Floats:
        """The sums about other centres, by the binomial theorem."""
        n, total, squares, products = self.sums
        shift = (centres - self.centres)[:, None, :]
        moved = np.array([n, total - shift * n, squares, products])
        moved[2] -= shift * (total + moved[1])
        if self.plan.has_pairs:
            pairs = self.plan.pairs
            given_total = total[:, pairs].transpose(0, 2, 1)
            given_shift = shift.transpose(0, 2, 1)
            moved[3, :, pairs] -= shift * given_total + given_shift * moved[1, :, pairs]
        return moved


def take_moments(
    plan: MomentPlan, numbers: Floats, codes: Ints, labels: Ints, weights: Floats | None
) -> Moments:
    """Of some rows. `numbers` is shaped (the plan's attributes, rows), and `codes` (all
    attributes, rows), of which only the plan's parents are read."""
    moments = Moments.empty(plan)
    counted = np.array(list(map(as_counted, numbers, plan.limits)))
    if weights is None:
        weights = np.ones(len(labels))
    step = max(BLOCK_CELLS // (len(plan.contexts) + len(plan.attributes)), 1)
    for label in np.unique(labels).tolist():
        members = np.flatnonzero(labels == label)
        own = counted.take(members, axis=1)
        is_observed = ~np.isnan(own)
        own[~is_observed] = 0
        rows = is_observed @ weights[members]
        centres = own @ weights[members] / np.maximum(rows, TINY)
        moments.centres[label] = centres
        own -= centres[:, None]
        own *= is_observed
        for start in range(0, len(members), step):
            block = slice(start, start + step)
            observed = is_observed[:, block].astype(np.float64)
            chosen = members[block]
            shares = _in_contexts(plan, observed, codes, chosen) * weights[chosen]
            deviations = own[:, block]
            sums = moments.sums[:, label]
            sums[0] += shares @ observed.T
            sums[1] += shares @ deviations.T
            sums[2] += shares @ np.square(deviations).T
            if plan.has_pairs:
                sums[3, plan.pairs] += (deviations * weights[chosen]) @ deviations.T
    return moments


def _in_contexts(plan: MomentPlan, observed: Floats, codes: Ints, rows: Ints) -> Floats:
    """One where a row belongs to a context, shaped (contexts, rows)."""
    belongs = np.zeros((len(plan.contexts), len(rows)))
    belongs[0] = 1
    if plan.has_pairs:
        belongs[plan.pairs] = observed
    for parent, contexts in plan.levels.items():
        belongs[contexts][codes[parent].take(rows), np.arange(len(rows))] = 1
    return belongs


def _for_every_class(centres: Floats, rows: Floats) -> Floats:
    """A class without values gets another's centre, so that its deviations are small too."""
    highest = np.where(rows > 0, centres, -np.inf).max(axis=0)
    return np.where(rows > 0, centres, np.where(rows.any(axis=0), highest, 0.0))
