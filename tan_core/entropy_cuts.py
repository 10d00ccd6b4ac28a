"""Cutting a numeric column where its classes change: Fayyad and Irani's entropy (MDL) method."""

from __future__ import annotations

import heapq
import math

import numpy as np

from .information import TINY, xlogx
from .schema import Floats

# On many rows nearly every split passes the test, and joint tables grow with each column's bins.
MAX_MDL_CUTS = 40
# Costs that agree this far are tied, so that rounding noise cannot choose the cut.
COST_DECIMALS = 9


def entropy_cuts(counts: Floats) -> set[int]:
    """Recursive splits that pass the MDL test, the most informative first.

    `counts` is shaped (buckets, classes). Cut i falls after bucket i.
    """
    cuts: set[int] = set()
    pending: list[tuple[float, int, int, int]] = []  # a heap of (-gain, cut, start, stop)

    def consider(start: int, stop: int) -> None:
        if stop - start <= 1:
            return
        split = _best_split(counts[start:stop])
        if split is not None:
            gain, offset = split
            heapq.heappush(pending, (-gain, start + offset, start, stop))

    consider(0, len(counts))
    while pending and len(cuts) < MAX_MDL_CUTS:
        _, cut, start, stop = heapq.heappop(pending)
        cuts.add(cut)
        consider(start, cut + 1)
        consider(cut + 1, stop)
    return cuts


def _best_split(counts: Floats) -> tuple[float, int] | None:
    """The gain and position of the best cut, if it saves more than describing it costs."""
    running = np.cumsum(counts, axis=0)
    total = running[-1]
    left = running[:-1]
    remaining = _label_cost(left) + _label_cost(total - left)
    best = int(remaining.round(COST_DECIMALS).argmin())
    gain = float(_label_cost(total) - remaining[best])

    naming_cut = math.log(max(total.sum() - 1, 1))
    naming_classes = math.log(3 ** int(np.count_nonzero(total)) - 2)
    codes_saved = _code_cost(total) - _code_cost(left[best]) - _code_cost(total - left[best])
    if gain > naming_cut + naming_classes - codes_saved:
        return gain, best
    return None


def _label_cost(class_counts: Floats) -> Floats:
    """Rows times entropy, in nats, of counts shaped (..., classes)."""
    return np.asarray(xlogx(class_counts.sum(axis=-1)) - xlogx(class_counts).sum(axis=-1))


def _code_cost(class_counts: Floats) -> float:
    """The cost of sending a code for the classes present: their number times their entropy."""
    present = np.count_nonzero(class_counts)
    return float(present * _label_cost(class_counts) / max(class_counts.sum(), TINY))
