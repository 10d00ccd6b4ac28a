"""Class shares that move only one way along a column's bins."""

from __future__ import annotations

import numpy as np

from .schema import Floats, Variable


def pooled_bins(counts: Floats, variable: Variable) -> list[slice]:
    """The runs of neighbouring bins that must be pooled to keep the variable's trend.

    `counts` is shaped (levels, 2) and holds no zero. This is isotonic regression: a bin joins the
    run before it for as long as the second class's share would go the wrong way between them.
    """
    if not variable.trend:
        return []
    starts: list[int] = []
    for stop in range(1, variable.bins + 1):
        start = stop - 1
        while starts:
            before = _second_share(counts[starts[-1] : start])
            if variable.trend * (_second_share(counts[start:stop]) - before) >= 0:
                break
            start = starts.pop()
        starts.append(start)
    stops = [*starts[1:], variable.bins]
    return [slice(start, stop) for start, stop in zip(starts, stops, strict=True)]


def _second_share(counts: Floats) -> float:
    return float(np.sum(counts[:, 1]) / np.sum(counts))
