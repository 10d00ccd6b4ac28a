"""Bin edges from a sketch: equal frequency, equal width, and Fayyad-Irani entropy (MDL).

Methods first choose cuts, where cut i falls after bucket i of the sketch. Cuts then become edges.
A bin holds the numbers above one edge, up to and including the next.
"""

from __future__ import annotations

import math

import numpy as np

from .entropy_cuts import entropy_cuts
from .information import TINY
from .options import MAX_BINS, BinCount, BinMethod
from .schema import Floats
from .sketch import Sketch

# A column with no more distinct numbers is likely a code or a grade, such as the month.
FEW_VALUES = 12
# So many significant digits tell any two floats apart.
FLOAT_DIGITS = 17


def number_of_bins(sketch: Sketch, bins: BinCount) -> int:
    """`sqrt` is the square root of how many numbers there are: as many bins as rows in each."""
    if bins != "sqrt":
        return bins
    return min(max(math.isqrt(round(sketch.counts.sum())), 2), MAX_BINS)


def keeps_every_value(sketch: Sketch, method: BinMethod, bins: int) -> bool:
    """Whether the column has few enough distinct values for each to have a bin."""
    most = max(bins, FEW_VALUES) if method == "mdl+quantile" else max(bins, 2)
    return sketch.shift == 0 and len(sketch.keys) <= most


def bin_edges(
    sketch: Sketch, method: BinMethod, bins: int, whole: bool, copies: float = 1.0
) -> tuple[float, ...]:
    """Strictly increasing edges. `whole` says that the column holds only whole numbers, and
    `copies` how often each independent row was counted."""
    totals = sketch.counts.sum(axis=1)
    if keeps_every_value(sketch, method, bins):
        every_cut = set(range(len(totals) - 1))
        return tuple(sorted(_edges_at(sketch, every_cut, set(), whole)))

    # A dominant value, such as the zero of an amount, gets a bin to itself: a cut on each side.
    dominant_share = 1 / bins if "quantile" in method else 0.5
    dominant = set(np.flatnonzero(totals >= dominant_share * totals.sum()).tolist())
    cuts = dominant | {bucket - 1 for bucket in dominant}
    if "quantile" in method:
        cuts |= _quantile_cuts(totals, dominant, bins)
    if "mdl" in method:
        cuts |= entropy_cuts(sketch.counts / copies)
    edges = _edges_at(sketch, cuts, dominant, whole)
    if method == "width":
        edges |= _equal_width_edges(sketch, bins, whole)
    return tuple(sorted(edges))


def bin_shares(sketch: Sketch, edges: tuple[float, ...]) -> Floats:
    """The share of the sketched numbers in each bin, shaped (edges + 1,)."""
    bin_of_bucket = np.searchsorted(edges, sketch.lows)
    totals = np.bincount(bin_of_bucket, sketch.counts.sum(axis=1), len(edges) + 1)
    return np.asarray(totals / max(totals.sum(), TINY))


def _quantile_cuts(totals: Floats, dominant: set[int], bins: int) -> set[int]:
    """The rows that no dominant value holds share the other bins equally."""
    rest = totals.copy()
    rest[list(dominant)] = 0
    running = np.cumsum(rest)
    other_bins = max(bins - len(dominant), 1)
    rows_below = np.arange(1, other_bins) * running[-1] / other_bins
    return set(np.searchsorted(running, rows_below).tolist())


def _equal_width_edges(sketch: Sketch, bins: int, whole: bool) -> set[float]:
    low = sketch.lows[0] / bins  # divided first, so that the widest range cannot overflow
    high = sketch.highs[-1] / bins
    edges = set()
    for step in range(1, bins):
        edge = low * (bins - step) + high * step
        if whole:
            edges.add(float(math.floor(edge)))
        else:
            edges.add(float(f"{edge:.15g}"))  # 0.3, not 0.30000000000000004
    return edges


def _edges_at(sketch: Sketch, cuts: set[int], dominant: set[int], whole: bool) -> set[float]:
    """Turn cuts into short decimals that stay clear of the values on either side.

    Beside a dominant whole number or zero, the edge is tight, so that its bin holds nothing else.
    """
    lows = sketch.lows.tolist()
    highs = sketch.highs.tolist()
    edges = set()
    for cut in cuts:
        if not 0 <= cut < len(lows) - 1:
            continue
        if cut in dominant and (whole or lows[cut] == 0):
            edges.add(float(math.floor(highs[cut])))
        elif cut + 1 in dominant and whole:
            edges.add(float(math.ceil(lows[cut + 1]) - 1))
        else:
            # The edge may fall inside a bucket, for a shorter decimal, but not a dominant one.
            below = highs[cut] if cut in dominant else lows[cut]
            above = lows[cut + 1] if cut + 1 in dominant else highs[cut + 1]
            edge = _short_decimal(below, above)
            edges.add(float(math.floor(edge)) if whole else edge)
    return edges


def _short_decimal(low: float, high: float) -> float:
    """The shortest decimal in the middle half of (low, high); `low` if no float lies there."""
    middle = low / 2 + high / 2
    reach = high / 4 - low / 4
    for digits in range(1, FLOAT_DIGITS + 1):
        rounded = float(f"{middle:.{digits}g}")
        if abs(rounded - middle) <= reach and low < rounded < high:
            return rounded
    return low
