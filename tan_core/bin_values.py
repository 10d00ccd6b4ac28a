"""A number to stand for each bin, where a bin has to become a value again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .schema import Variable
from .sketch import Sketch

FLOAT_DIGITS = 17  # so many significant digits tell any two floats apart
SECONDS_IN_A_DAY = 86_400.0


def bin_medians(sketch: Sketch, edges: Sequence[float]) -> list[float | None]:
    """The median of the sketched numbers in each bin; None for a bin that has none."""
    rows = sketch.counts.sum(axis=1)
    bin_of_bucket = np.searchsorted(edges, sketch.lows)
    medians: list[float | None] = []
    for level in range(len(edges) + 1):
        buckets = np.flatnonzero(bin_of_bucket == level)
        if not len(buckets):
            medians.append(None)
            continue
        running = np.cumsum(rows[buckets])
        middle = buckets[np.searchsorted(running, running[-1] / 2)]
        medians.append(_shortest_decimal(float(sketch.lows[middle]), float(sketch.highs[middle])))
    return medians


def typical_numbers(variable: Variable, medians: Sequence[float | None] = ()) -> list[float]:
    """For each bin, its median if that is known, and otherwise a number between its edges.

    They are whole numbers, seconds or days if the column's are.
    """
    numbers = []
    for level, middle in enumerate(_middles(variable)):
        choices = [middle]
        median = medians[level] if medians else None
        if median is not None:
            choices.insert(0, median)
        if variable.type != "number":
            choices = [*whole_neighbours(variable, choices[0]), *whole_neighbours(variable, middle)]
        inside = [number for number in choices if variable.bin_code(number) == level]
        numbers.append(inside[0] if inside else middle)
    return numbers


def whole_neighbours(variable: Variable, number: float, by_day: bool = False) -> list[float]:
    """The whole numbers just below and above a number; whole days for dates, or if `by_day`."""
    unit = SECONDS_IN_A_DAY if by_day or variable.type == "date" else 1.0
    return [math.floor(number / unit) * unit, math.ceil(number / unit) * unit]


def _middles(variable: Variable) -> list[float]:
    """The first bin gets its edge, since less may be impossible, as below zero. The last is open
    too, and is taken to be as wide as the one before it."""
    edges = variable.edges
    if not edges:
        return [0.0]
    middles = [edges[0]]
    for low, high in pairwise(edges):
        middle = low / 2 + high / 2
        middles.append(middle if middle > low else high)
    half_width = edges[-1] - middles[-1] or 1.0
    beyond = math.nextafter(edges[-1], math.inf)
    return [*middles, max(edges[-1] + half_width, beyond)]


def _shortest_decimal(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    for digits in range(1, FLOAT_DIGITS + 1):
        rounded = float(f"{middle:.{digits}g}")
        if low <= rounded <= high:
            return rounded
    return low
