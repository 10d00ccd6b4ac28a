"""Bin edges from a sketch: equal frequency, equal width, and Fayyad-Irani entropy (MDL)."""

from __future__ import annotations

import heapq
import math

import numpy as np

from .information import xlogx
from .options import BinMethod
from .schema import Floats
from .sketch import Sketch

MAX_MDL_CUTS = 40
FEW_VALUES = 12


def keeps_every_value(sketch: Sketch, method: BinMethod, bins: int) -> bool:
    """Whether the column has few enough distinct values for each to have a bin."""
    most = max(bins, FEW_VALUES) if method == "mdl+quantile" else max(bins, 2)
    return sketch.shift == 0 and len(sketch.keys) <= most


def bin_edges(sketch: Sketch, method: BinMethod, bins: int, whole: bool) -> tuple[float, ...]:
    """Strictly increasing edges; `whole` says that the column holds only whole numbers."""
    totals = sketch.counts.sum(axis=1)
    if keeps_every_value(sketch, method, bins):
        return _place(sketch, set(range(len(totals) - 1)), set(), whole)
    share = 1 / bins if "quantile" in method else 0.5
    dominant = set(np.flatnonzero(totals >= share * totals.sum()).tolist())
    cuts = dominant | {bucket - 1 for bucket in dominant}
    if "quantile" in method:
        cuts |= _quantile_cuts(totals, dominant, bins)
    if "mdl" in method:
        cuts |= _entropy_cuts(sketch.counts)
    edges = set(_place(sketch, cuts, dominant, whole))
    if method == "width":
        low, high = sketch.lows[0] / bins, sketch.highs[-1] / bins
        steps = (low * (bins - step) + high * step for step in range(1, bins))
        edges |= {float(math.floor(edge) if whole else f"{edge:.15g}") for edge in steps}
    return tuple(sorted(edges))


def bin_shares(sketch: Sketch, edges: tuple[float, ...]) -> Floats:
    """The share of the sketched numbers in each bin."""
    totals = np.bincount(np.searchsorted(edges, sketch.lows), sketch.counts.sum(1), len(edges) + 1)
    return np.asarray(totals / max(totals.sum(), 1e-300))


def _quantile_cuts(totals: Floats, dominant: set[int], bins: int) -> set[int]:
    """Cut i falls after bucket i. The rows that no dominant value holds share the other bins."""
    rest = totals.copy()
    rest[list(dominant)] = 0
    running = np.cumsum(rest)
    left = max(bins - len(dominant), 1)
    return set(np.searchsorted(running, np.arange(1, left) * running[-1] / left).tolist())


def _entropy_cuts(counts: Floats) -> set[int]:
    """Recursive splits that pass the MDL test, the most informative first."""
    cuts: set[int] = set()
    pending: list[tuple[float, int, int, int]] = []

    def consider(start: int, stop: int) -> None:
        if stop - start > 1 and (split := _best_split(counts[start:stop])):
            heapq.heappush(pending, (-split[0], start + split[1], start, stop))

    consider(0, len(counts))
    while pending and len(cuts) < MAX_MDL_CUTS:
        _, cut, start, stop = heapq.heappop(pending)
        cuts.add(cut)
        consider(start, cut + 1)
        consider(cut + 1, stop)
    return cuts


def _best_split(counts: Floats) -> tuple[float, int] | None:
    def cost(tables: Floats) -> Floats:  # rows times entropy, in nats
        return np.asarray(xlogx(tables.sum(axis=-1)) - xlogx(tables).sum(axis=-1))

    running = np.cumsum(counts, axis=0)
    total, left = running[-1], running[:-1]
    remaining = cost(left) + cost(total - left)
    best = int(remaining.round(9).argmin())
    gain = float(cost(total) - remaining[best])
    whole, below, above = (
        np.count_nonzero(part) * cost(part) / max(part.sum(), 1e-300)
        for part in (total, left[best], total - left[best])
    )
    naming = math.log(3 ** int(np.count_nonzero(total)) - 2)
    threshold = math.log(max(total.sum() - 1, 1)) + naming - (whole - below - above)
    return (gain, best) if gain > threshold else None


def _place(sketch: Sketch, cuts: set[int], dominant: set[int], whole: bool) -> tuple[float, ...]:
    """Turn cuts into short decimals that stay clear of the values on either side."""
    lows, highs = sketch.lows.tolist(), sketch.highs.tolist()
    edges = set()
    for cut in (cut for cut in cuts if 0 <= cut < len(lows) - 1):
        if cut in dominant and (whole or lows[cut] == 0):
            edges.add(float(math.floor(highs[cut])))
        elif cut + 1 in dominant and whole:
            edges.add(float(math.ceil(lows[cut + 1]) - 1))
        else:
            below = highs[cut] if cut in dominant else lows[cut]
            above = lows[cut + 1] if cut + 1 in dominant else highs[cut + 1]
            edge = _short_decimal(below, above)
            edges.add(float(math.floor(edge)) if whole else edge)
    return tuple(sorted(edges))


def _short_decimal(low: float, high: float) -> float:
    """The shortest decimal in the middle half of (low, high); `low` if no float lies there."""
    middle, reach = low / 2 + high / 2, high / 4 - low / 4
    for digits in range(1, 18):
        rounded = float(f"{middle:.{digits}g}")
        if abs(rounded - middle) <= reach and low < rounded < high:
            return rounded
    return low
