"""A cheap first look at many candidate scopes, to choose the few that are worth counting.

A scope is promising if the model errs in the same direction on the rows that share one of its
cells. That takes only the errors on some sampled rows, and no pass over the data.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..counts import Scope
from ..graph import ranked
from ..information import TINY
from ..schema import Floats, Ints
from ..weighted import WeightedTerms

# A round's screening takes time by the product of these two.
SCREENED_SCOPES = 1500
SCREENED_ROWS = 40_000
# A row with a smaller error has nothing to show.
LEAST_ERROR = 1e-3
# Added to each cell's noise, so that a cell with a few small errors cannot look significant.
DAMPING = 0.5
# Keeps a scope without any errors from dividing by zero.
LEAST_VARIANCE = 1e-9
# Dividing by the variance to the power 0.5 would give a z-score, and not dividing a plain gain.
# The first favours small tables, the second large ones that gain by chance. This is midway.
VARIANCE_POWER = 0.25


@dataclass(frozen=True)
class _Errors:
    """The model's errors on some rows. Each moves probability from a rival class to the true."""

    codes: Ints  # (attributes, rows)
    labels: Ints
    rivals: Ints
    amounts: Floats
    squared: Floats
    signed: Floats  # for two classes: positive toward the second
    classes: int


def screen(terms: WeightedTerms, scopes: list[Scope], random: np.random.Generator) -> list[Scope]:
    """The most promising scopes first. `scopes` come in the order of their parent's strength."""
    scopes = _shortlist(scopes, random)
    errors = _draw_errors(terms, random)
    sizes = terms.counts.schema.sizes
    promise = np.array([_promise(scope, sizes, errors) for scope in scopes])
    return [scopes[position] for position in ranked(promise)]


def _shortlist(scopes: list[Scope], random: np.random.Generator) -> list[Scope]:
    """Of too many, half are the first, and half are drawn by lot: weak columns can matter too."""
    if len(scopes) <= SCREENED_SCOPES:
        return scopes
    half = SCREENED_SCOPES // 2
    lots = half + random.choice(len(scopes) - half, half, replace=False)
    return scopes[:half] + [scopes[position] for position in lots]


def _draw_errors(terms: WeightedTerms, random: np.random.Generator) -> _Errors:
    """About SCREENED_ROWS rows, drawn by the size of their error and weighted to undo that."""
    sample = terms.sample
    later_classes = terms.solution.probabilities
    first_class = np.maximum(1 - later_classes.sum(axis=0), 0)
    wrong = np.vstack([first_class, later_classes])
    wrong[sample.labels, np.arange(len(sample))] = 0

    # One rival, drawn by its probability, stands for all. So more classes cost no more per row.
    running = wrong.cumsum(axis=0)
    total_wrong = running[-1]
    rivals = (running > random.random(len(sample)) * total_wrong).argmax(axis=0)

    error = total_wrong * terms.problem.row_weights
    chance = np.minimum(error * SCREENED_ROWS / max(error.sum(), TINY), 1)
    is_drawn = random.random(len(sample)) < chance
    rows = np.flatnonzero(is_drawn & (error > LEAST_ERROR))
    amounts = error[rows] / chance[rows]
    labels = sample.labels[rows].astype(np.intp)
    return _Errors(
        codes=sample.codes.take(rows, axis=1).astype(np.intp),
        labels=labels,
        rivals=rivals[rows],
        amounts=amounts,
        squared=amounts**2,
        signed=np.where(labels == 1, amounts, -amounts),
        classes=len(wrong),
    )


def _promise(scope: Scope, sizes: Sequence[int], errors: _Errors) -> float:
    """How far the errors in the scope's cells agree, beyond what chance would give.

    The square of a cell's summed errors is, by chance, about the sum of their squares: its noise.
    """
    cells = errors.codes[scope[0]]
    size = sizes[scope[0]]
    for attribute in scope[1:]:
        cells = cells * sizes[attribute] + errors.codes[attribute]
        size *= sizes[attribute]
    noise = np.bincount(cells, errors.squared, size)
    damped = noise + DAMPING
    excess = ((_squared_sums(cells, size, errors) - noise) / damped).sum()
    variance = ((noise / damped) ** 2).sum() + LEAST_VARIANCE
    return float(excess / variance**VARIANCE_POWER)


def _squared_sums(cells: Ints, size: int, errors: _Errors) -> Floats:
    """The square of the summed errors in each cell, shaped (size,)."""
    classes = errors.classes
    if classes == 2:
        return np.asarray(np.bincount(cells, errors.signed, size) ** 2)
    gained = np.bincount(cells * classes + errors.labels, errors.amounts, size * classes)
    sums = gained.astype(np.float64)
    np.subtract.at(sums, cells * classes + errors.rivals, errors.amounts)
    sums = sums.reshape(size, classes)
    return np.asarray(np.einsum("ck,ck->c", sums, sums) / 2)  # each error is in two classes
