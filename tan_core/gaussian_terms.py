"""Gaussian densities as terms of a weighted model: their attributes, and their held-out values."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from .counts import MAX_TABLE_CELLS, Scope
from .dependence import Dependence
from .gaussian import Gaussian
from .sample import Sample
from .schema import TEMPORAL, Floats
from .softmax_fit import Penalty, Terms

# A covariance of each class's own makes scoring look up a table for every pair of attributes.
MOST_ATTRIBUTES = 32
# So a term stays only if it removes this share of the loss: the pooled one, then the own one.
LEAST_GAINS = (0.002, 0.01)
RIDGE = 2.0  # as on an attribute's own term
# Taking a row out leaves at least this share of a covariance's determinant, whatever the rounding.
LEAST_REMAINDER = 1e-3
BLOCK_ROWS = 4096  # worked on at a time, to stay in the CPU's cache


def gaussian_attributes(dependence: Dependence, allowed: Collection[int]) -> Scope:
    """The binned numbers that say most about the class; none, unless there are two.

    A monotonic one may have no term but its own, later dates would all have the same score, and
    the hours and months go round. Together, the pairs' tables are no larger than one table may be.
    """
    schema = dependence.counts.schema
    chosen: list[int] = []
    levels = 0
    cells = 0
    for attribute in dependence.by_relevance():
        variable = schema.variables[attribute]
        if variable.bins < 2 or variable.trend or variable.part or variable.type in TEMPORAL:
            continue
        new_cells = levels * variable.size * schema.target.size
        has_room = len(chosen) < MOST_ATTRIBUTES and cells + new_cells <= MAX_TABLE_CELLS
        if has_room and attribute in allowed:
            chosen.append(attribute)
            levels += variable.size
            cells += new_cells
    return tuple(sorted(chosen)) if len(chosen) > 1 else ()


def gaussian_penalty(terms: int, firmness: float) -> Penalty:
    """The ridge on so many terms, whose weights cannot be negative."""
    return Penalty(np.full(terms, RIDGE * firmness), np.zeros(terms), np.ones(terms, np.bool_))


def held_out_gaussian(
    gaussian: Gaussian, sample: Sample, left_out: Floats, class_counts: Floats
) -> Terms:
    """The term's log odds on each sampled row, shaped (classes - 1, rows).

    The count `left_out` of each row is first taken out of the means and the sums of squares.
    """
    values = np.empty((len(class_counts) - 1, len(sample)), np.float32)
    for start in range(0, len(sample), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        columns = []
        for attribute, scores in zip(gaussian.attributes, gaussian.scores, strict=True):
            columns.append(scores.take(sample.codes[attribute, block]))
        densities = _log_densities(
            gaussian,
            np.array(columns),
            sample.labels[block].astype(np.intp),
            left_out[block] / gaussian.unit,
            class_counts / gaussian.unit,
        )
        values[:, block] = densities[1:] - densities[0]  # float32 hides BLAS's last bits
    return values


def _log_densities(
    gaussian: Gaussian, scores: Floats, labels: np.ndarray, removed: Floats, class_rows: Floats
) -> Floats:
    """Shaped (classes, rows), from `scores` shaped (attributes, rows).

    Taking a row out changes each covariance by a matrix of rank one, so the Sherman-Morrison
    formula gives the new distances without a new inverse.
    """
    leaning = len(gaussian.attributes)
    # A row lies this many times as far from its class's mean once it has no part in that mean.
    stretch = (class_rows[labels] + 1) / np.maximum(class_rows[labels] + 1 - removed, 1)
    deviations = scores - gaussian.means.T.take(labels, axis=1)
    of_pooled = removed / (class_rows.sum() + leaning)

    densities = np.empty((len(class_rows), len(labels)))
    for label, rows in enumerate(class_rows):
        is_member = labels == label
        if label < len(gaussian.roots):  # else the pooled covariance of the first class stays
            root = gaussian.roots[label]
            whitened = root @ deviations
            leverage = np.einsum("an,an->n", whitened, whitened)
        # From this class's mean, a row lies at `whitened` plus the gap between the two means.
        gaps = root @ (gaussian.means - gaussian.means[label]).T  # (attributes, classes)
        along_gap = np.einsum("an,an->n", whitened, gaps.take(labels, axis=1))
        own_stretch = np.where(is_member, stretch, 1.0)
        overlap = (leverage + along_gap) * own_stretch
        distance = (leverage + 2 * along_gap + (gaps**2).sum(axis=0)[labels]) * own_stretch**2

        share = of_pooled  # of the covariance that the row gave
        widening = 1 / (1 - of_pooled)  # as its sums are now divided by fewer rows
        if not gaussian.is_pooled:
            share = (removed * is_member + leaning * of_pooled) / (rows + leaning)
            widening = (rows + leaning) / np.maximum(rows + leaning - removed * is_member, leaning)
        remainder = np.maximum(1 - stretch * share * leverage, LEAST_REMAINDER)
        distance = (distance + stretch * share * overlap**2 / remainder) / widening
        log_volume = np.log(remainder) + leaning * np.log(widening)
        densities[label] = np.log(np.diag(root)).sum() - (distance + log_volume) / 2
    return densities
