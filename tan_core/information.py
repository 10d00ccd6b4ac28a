"""Information measures of count tables, in nats. Leading axes may stack many tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from .schema import Floats


def xlogx(counts: Floats) -> Floats:
    return np.asarray(counts * np.log(np.maximum(counts, 1e-300)))


def mutual_information(tables: Floats) -> Floats:
    """I(A; B) of tables shaped (..., A, B)."""
    return conditional_mutual_information(tables[..., None])


def conditional_mutual_information(tables: Floats) -> Floats:
    """I(A; B | C) of tables shaped (..., A, B, C)."""
    first, second = np.einsum("...abc->...ac", tables), np.einsum("...abc->...bc", tables)
    classes = first.sum(axis=-2)
    gain = (
        xlogx(tables).sum(axis=(-3, -2, -1))
        + xlogx(classes).sum(axis=-1)
        - xlogx(first).sum(axis=(-2, -1))
        - xlogx(second).sum(axis=(-2, -1))
    )
    return np.asarray(np.maximum(gain / np.maximum(classes.sum(axis=-1), 1e-300), 0.0))


def chi_square(table: Floats) -> float:
    """Pearson's statistic of a table shaped (A, B)."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    used = expected > 0
    return float(((table - expected)[used] ** 2 / expected[used]).sum())


def entropy(counts: Floats) -> float:
    return float(-xlogx(counts / counts.sum()).sum())


def stability_index(expected: Floats, actual: Floats) -> float:
    """The population stability index of two histograms; an empty level counts as 0.01%."""
    before, after = (np.maximum(h / max(h.sum(), 1e-300), 1e-4) for h in (expected, actual))
    return float(((after - before) * np.log(after / before)).sum())


def measure_each(measure: Callable[[Floats], Floats], tables: Sequence[Floats]) -> Floats:
    """Apply a measure to many tables, stacking those of one shape to spare Python's overhead."""
    by_shape = defaultdict(list)
    for position, table in enumerate(tables):
        by_shape[table.shape].append(position)
    positions, results = [], []
    for same in by_shape.values():
        step = max(1, 2**17 // tables[same[0]].size)
        for start in range(0, len(same), step):
            positions += same[start : start + step]
            results.append(measure(np.array([tables[i] for i in same[start : start + step]])))
    return np.concatenate(results)[np.argsort(positions)] if results else np.zeros(0)
