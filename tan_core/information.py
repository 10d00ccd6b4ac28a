"""Information measures of count tables, in nats. Leading axes may stack many tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from .schema import Floats

# Stands in for zero in a logarithm or a divisor, and is too small to change any other number.
TINY = 1e-300
# An empty level would make the stability index infinite, so it counts as this share.
LEAST_SHARE = 1e-4
# Tables are stacked up to this many cells (a megabyte), so that temporaries stay small.
STACKED_CELLS = 2**17


def xlogx(counts: Floats) -> Floats:
    """x ln x of every cell, which is 0 where x is 0."""
    return np.asarray(counts * np.log(np.maximum(counts, TINY)))


def mutual_information(tables: Floats) -> Floats:
    """I(A; B) of tables shaped (..., A, B)."""
    return conditional_mutual_information(tables[..., None])


def conditional_mutual_information(tables: Floats) -> Floats:
    """I(A; B | C) of tables shaped (..., A, B, C)."""
    first = np.einsum("...abc->...ac", tables)
    second = np.einsum("...abc->...bc", tables)
    classes = first.sum(axis=-2)
    gain = (
        xlogx(tables).sum(axis=(-3, -2, -1))
        + xlogx(classes).sum(axis=-1)
        - xlogx(first).sum(axis=(-2, -1))
        - xlogx(second).sum(axis=(-2, -1))
    )
    rows = np.maximum(classes.sum(axis=-1), TINY)
    return np.asarray(np.maximum(gain / rows, 0.0))  # rounding can leave it just below zero


def chi_square(table: Floats) -> float:
    """Pearson's statistic of a table shaped (A, B)."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    used = expected > 0
    return float(((table - expected)[used] ** 2 / expected[used]).sum())


def entropy(counts: Floats) -> float:
    """The entropy of the distribution that the counts are in proportion to."""
    return float(-xlogx(counts / counts.sum()).sum())


def stability_index(expected: Floats, actual: Floats) -> float:
    """The population stability index of two histograms over the same levels."""
    before = _shares(expected)
    after = _shares(actual)
    return float(((after - before) * np.log(after / before)).sum())


def _shares(histogram: Floats) -> Floats:
    return np.asarray(np.maximum(histogram / max(histogram.sum(), TINY), LEAST_SHARE))


def measure_each(measure: Callable[[Floats], Floats], tables: Sequence[Floats]) -> Floats:
    """Apply a measure to many tables, stacking those of one shape to spare Python's overhead.

    The result's first axis follows the order of `tables`.
    """
    if not tables:
        return np.zeros(0)
    by_shape = defaultdict(list)
    for position, table in enumerate(tables):
        by_shape[table.shape].append(position)
    measured_order = []
    results = []
    for positions in by_shape.values():
        step = max(1, STACKED_CELLS // tables[positions[0]].size)
        for start in range(0, len(positions), step):
            chosen = positions[start : start + step]
            measured_order += chosen
            results.append(measure(np.array([tables[position] for position in chosen])))
    return np.concatenate(results)[np.argsort(measured_order)]
