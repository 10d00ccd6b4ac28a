"""From moments to normal distributions. sql/continuous/normals.sql does the same in SQL.

Smoothing adds a made-up row, as it does to counts. That row follows what all classes share: the
pooled variance, a level's mean, a pair's slope. So a column that merely repeats its parent gets the
same distribution in every class, whatever their sizes, and adds no evidence.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..information import TINY
from ..options import Options
from ..schema import Floats, Mask
from .moments import Moments
from .network import Normals

# This share of a column's variance is added to each of its variances. Laplace takes it of the
# largest column's instead, which is scikit-learn's `var_smoothing`.
VARIANCE_FLOOR = 1e-9
# A spread within the last bits of the mean is rounding, and one below the least has no square.
ROUNDING = 1e-15
LEAST_SPREAD = 1e-50


@dataclass(frozen=True)
class Arcs:
    """Every attribute's distribution in some contexts, shaped (classes, contexts, attributes)."""

    means: Floats
    variances: Floats
    slopes: Floats
    gains: Floats  # (contexts, attributes): the nats that the context saves, over all its rows

    def of(self, child: int, contexts: slice) -> Normals:
        """One attribute's distributions."""
        arrays = (self.means, self.variances, self.slopes)
        return Normals(*(array[:, contexts, child].T.copy() for array in arrays))


class Estimates:
    """Every distribution that the moments allow. Attributes go by their place in the plan."""

    def __init__(self, moments: Moments, options: Options) -> None:
        self.moments = moments
        is_textbook = options.chosen_estimator == "laplace"
        self.added_rows = options.alpha if is_textbook else 1.0
        rows = moments.rows
        all_rows = np.maximum(rows.sum(axis=0), TINY)
        scatter = np.maximum(moments.sums[2, :, 0] - rows * moments.offsets**2, 0)
        within = scatter.sum(axis=0) / all_rows

        # Centres are compared with one of themselves, which is exact however large they are.
        origin = moments.centres.max(axis=0)
        self._to_origin = origin - moments.centres
        positions = moments.offsets - self._to_origin
        middle = (rows * positions).sum(axis=0) / all_rows
        overall = within + (rows * (positions - middle) ** 2).sum(axis=0) / all_rows
        self._overall = overall
        self.varies = np.sqrt(overall) > np.maximum(ROUNDING * np.abs(origin), LEAST_SPREAD)
        scale = np.full(len(overall), overall.max()) if is_textbook else overall
        self.floors = VARIANCE_FLOOR * np.maximum(scale, LEAST_SPREAD**2)

        # Given only the class, shaped (classes, attributes). A class without values gets all rows'.
        pooled_rows = 0.0 if is_textbook else 1.0
        own = (scatter + pooled_rows * within) / np.maximum(rows + pooled_rows, TINY)
        self.means = np.where(rows > 0, moments.offsets, self._to_origin + middle)
        self.variances = np.where(rows > 0, own, overall) + self.floors

    def alone(self, child: int) -> Normals:
        """Given only the class."""
        means = self.means[None, :, child]
        return Normals(means, self.variances[None, :, child], np.zeros(means.shape))

    def given_levels(self, parent: int) -> Arcs:
        """Given a discrete attribute, which goes by its position in the schema."""
        n, total, squares, _ = self.moments.sums[:, :, self.moments.plan.levels[parent]]
        added = self.added_rows
        own = total / np.maximum(n, TINY)
        to_origin = self._to_origin[:, None]
        level_rows = n.sum(axis=0)
        base = to_origin + (total - n * to_origin).sum(axis=0) / np.maximum(level_rows, TINY)
        means = (total + added * base) / (n + added)
        scatter = np.maximum(squares - total * own, 0) + n * added / (n + added) * (own - base) ** 2
        spare_rows = np.maximum(n - 1, 0).sum(axis=(0, 1))
        variances = self._variances(n, scatter, scatter.sum(axis=(0, 1)), spare_rows)
        return self._arcs(n, level_rows > 0, Normals(means, variances, np.zeros(n.shape)))

    @cached_property
    def given_numbers(self) -> Arcs:
        """The regression on each other Gaussian attribute, over the rows that have both."""
        n, total, squares, products = self.moments.sums[:, :, self.moments.plan.pairs]
        own = total / np.maximum(n, TINY)
        scatter = np.maximum(squares - total * own, 0)
        parent_mean = own.transpose(0, 2, 1)
        parent_scatter = scatter.transpose(0, 2, 1)
        together = products - total * parent_mean
        least = self.floors[:, None]
        pooled_slopes = together.sum(axis=0) / np.maximum(parent_scatter.sum(axis=0), least)
        added = self.added_rows * self.variances[:, :, None]
        slopes = (together + added * pooled_slopes) / np.maximum(parent_scatter + added, least)
        left = np.maximum(scatter - slopes * (2 * together - slopes * parent_scatter), 0)
        spare_rows = np.maximum(n - 2, 0).sum(axis=0)
        variances = self._variances(n, left, left.sum(axis=0), spare_rows)
        return self._arcs(n, n > 0, Normals(own - slopes * parent_mean, variances, slopes))

    def _variances(self, n: Floats, scatter: Floats, pooled: Floats, spare_rows: Floats) -> Floats:
        """`pooled` is the scatter of a whole arc, and `spare_rows` its degrees of freedom. With few
        of those a perfect fit means little, so part of the column's own variance is added."""
        added = self.added_rows
        own = (scatter + added * pooled / (spare_rows + added)) / (n + added)
        return np.asarray(own + self._overall * (added / (spare_rows + added)) ** 2 + self.floors)

    def _arcs(self, n: Floats, is_known: Mask, found: Normals) -> Arcs:
        """Where no row tells, the parent makes no difference."""
        alone = self.variances[:, None]
        variances = np.where(is_known, found.variances, alone)
        means = np.where(is_known, found.means, self.means[:, None])
        slopes = np.where(is_known, found.slopes, 0)
        return Arcs(means, variances, slopes, (n * np.log(alone / variances)).sum(axis=0) / 2)
