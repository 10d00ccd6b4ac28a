"""Gaussian class densities over the binned attributes, which follow from counts alone.

Each number is replaced by the *score* of its bin, about the normal quantile of the bin's middle
rank. So skew and outliers do no harm, the moments come from the tables of single attributes and of
pairs, and a log density is a sum of look-up tables like any other part of a model.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .counts import Counts, Scope
from .schema import Floats

# Tukey's approximation to the normal quantile, SCALE * (u^POWER - (1 - u)^POWER). Unlike the exact
# function, any database can compute it.
QUANTILE_SCALE = 4.91
QUANTILE_POWER = 0.14
# Every variance is widened. Otherwise a column that hardly varies within a class, or two that
# nearly repeat each other, would make the first row that differs impossible. Exact scores would
# have a variance of 1. This share of what they lack is added: most, where one bin is dominant.
ADDED_VARIANCE = 0.05
LEAST_LACK = 0.1  # however fine the bins are


@dataclass(frozen=True, eq=False)
class Gaussian:
    """`weight` times the log density of a row's scores in each class."""

    attributes: Scope  # ascending
    scores: tuple[Floats, ...]  # of each attribute's levels
    means: Floats  # (classes, attributes)
    # Lower triangular matrices R with R C R' = I for a covariance C, shaped (classes, attributes,
    # attributes). If the classes share one pooled covariance, there is only one.
    roots: Floats
    unit: float  # the count that one independent row adds
    weight: float = 0.0

    @property
    def is_pooled(self) -> bool:
        """Whether all classes have the same covariance."""
        return len(self.roots) == 1

    @property
    def pairs(self) -> list[Scope]:
        """The pairs whose counts its covariances follow from."""
        return list(combinations(self.attributes, 2))

    def tables(self) -> Iterator[tuple[Scope, Floats]]:
        """The term as tables shaped (scope..., class), but for what is the same in every class."""
        precisions = np.einsum("cia,cib->cab", self.roots, self.roots)
        slopes = (precisions * self.means[:, None, :]).sum(axis=2)  # (classes, attributes)
        log_scales = np.log(np.einsum("caa->ca", self.roots)).sum(axis=1)
        yield (), self.weight * (log_scales - (slopes * self.means).sum(axis=1) / 2)
        for axis, attribute in enumerate(self.attributes):
            values = np.outer(self.scores[axis], slopes[:, axis])
            if not self.is_pooled:
                values -= np.outer(self.scores[axis] ** 2, precisions[:, axis, axis]) / 2
            yield (attribute,), self.weight * values
        if self.is_pooled:
            return
        for first, second in combinations(range(len(self.attributes)), 2):
            products = np.outer(self.scores[first], self.scores[second])
            pair = (self.attributes[first], self.attributes[second])
            yield pair, -self.weight * products[..., None] * precisions[:, first, second]


def estimate_gaussians(counts: Counts, attributes: Scope, unit: float) -> list[Gaussian]:
    """The term with a pooled covariance, then the one with each class's own. Neither has weight.

    With d attributes, a class's covariance leans on the pooled one by d rows, and that one on its
    own diagonal by d rows, as few rows say little about so many correlations.
    """
    counts.fetch([(), *((attribute,) for attribute in attributes), *combinations(attributes, 2)])
    scores = tuple(_bin_scores(counts, attribute, unit) for attribute in attributes)
    rows = counts[()] / unit
    sums, products = _moments(counts, attributes, scores)
    sums /= unit
    products /= unit

    means = sums / (rows[:, None] + 1)  # as if each class had one more row, at the overall mean
    # The sums of squares about those means, into which their definition has been put.
    scatters = products - np.einsum("c,ca,cb->cab", rows + 2, means, means)
    scatter = scatters.sum(axis=0)
    leaning = len(attributes)
    diagonal = np.diag(np.diag(scatter) / rows.sum())
    pooled = (scatter + leaning * diagonal) / (rows.sum() + leaning)
    own = (scatters + leaning * pooled) / (rows[:, None, None] + leaning)

    variances = np.einsum("caa->a", products) / rows.sum()
    added = np.diag(ADDED_VARIANCE * np.maximum(1 - variances, LEAST_LACK))
    gaussians = []
    for covariances in (pooled[None], own):
        roots = np.tril(np.linalg.inv(np.linalg.cholesky(covariances + added)))
        gaussians.append(Gaussian(attributes, scores, means, roots, unit))
    return gaussians


def _bin_scores(counts: Counts, attribute: int, unit: float) -> Floats:
    """A score for each level. Their mean over the rows is 0, and so is the score of null."""
    variable = counts.schema.variables[attribute]
    rows = counts[(attribute,)].sum(axis=1)[: variable.bins] / unit
    ranks = (np.cumsum(rows) - rows / 2 + 0.5) / (rows.sum() + 1)
    quantiles = QUANTILE_SCALE * (ranks**QUANTILE_POWER - (1 - ranks) ** QUANTILE_POWER)
    scores = np.zeros(variable.size)
    if rows.any():  # a bag may have missed the few rows that are not null
        scores[: variable.bins] = quantiles - np.average(quantiles, weights=rows)
    return scores


def _moments(counts: Counts, attributes: Scope, scores: Sequence[Floats]) -> tuple[Floats, Floats]:
    """By class, the sums of each attribute's scores, and those of each product of two."""
    classes = counts.schema.target.size
    sums = np.zeros((classes, len(attributes)))
    products = np.zeros((classes, len(attributes), len(attributes)))
    for axis, attribute in enumerate(attributes):
        sums[:, axis] = np.einsum("a,ac->c", scores[axis], counts[(attribute,)])
        products[:, axis, axis] = np.einsum("a,ac->c", scores[axis] ** 2, counts[(attribute,)])
    for first, second in combinations(range(len(attributes)), 2):
        table = counts[attributes[first], attributes[second]]
        product = np.einsum("a,b,abc->c", scores[first], scores[second], table)
        products[:, first, second] = product
        products[:, second, first] = product
    return sums, products
