"""The G-squared test of conditional independence."""

from __future__ import annotations

import math
from itertools import count
from typing import NamedTuple

import numpy as np

from .criteria import sum_xlogx
from .schema import Floats

PRECISION = 1e-15  # a series or a continued fraction ends when a step changes it by less


class GSquared(NamedTuple):
    """The outcome of a test."""

    statistic: float
    freedom: int
    log_p: float  # the p-value's logarithm, which still ranks tests whose p-values underflow


def g_squared(table: Floats) -> GSquared:
    """Test whether A and B are independent given C, on counts shaped (C, A, B).

    Levels that do not occur under a value of C add no degrees of freedom there. Counting them
    would hide dependence wherever some combinations are impossible.
    """
    first = np.einsum("cab->ca", table)
    second = np.einsum("cab->cb", table)
    totals = np.einsum("ca->c", first)
    gain = sum_xlogx(table) + sum_xlogx(totals) - sum_xlogx(first) - sum_xlogx(second)
    statistic = max(2 * gain, 0.0)  # rounding can leave it just below zero
    in_each = ((first > 0).sum(axis=1) - 1) * ((second > 0).sum(axis=1) - 1)
    freedom = int(in_each[totals > 0].sum())
    return GSquared(statistic, freedom, log_chi_square_tail(statistic, freedom))


def log_chi_square_tail(statistic: float, freedom: int) -> float:
    """ln P(X >= statistic) for a chi-square X, by the incomplete gamma function."""
    if freedom == 0 or statistic == 0:
        return 0.0
    shape = freedom / 2
    x = statistic / 2
    log_factor = shape * math.log(x) - x - math.lgamma(shape)
    if x < shape + 1:
        return math.log1p(-math.exp(log_factor) * _lower_series(shape, x))
    return log_factor + math.log(_upper_fraction(shape, x))


def _lower_series(shape: float, x: float) -> float:
    """The sum over n of x^n / (shape (shape + 1) ... (shape + n))."""
    term = 1 / shape
    total = term
    while term > PRECISION * total:
        shape += 1
        term *= x / shape
        total += term
    return total


def _upper_fraction(shape: float, x: float) -> float:
    """Legendre's continued fraction for the upper tail, by Lentz's method."""
    denominator = x + 1 - shape
    upper = math.inf  # the ratios of successive numerators and denominators of the convergents
    lower = 1 / denominator
    value = lower
    for step in count(1):
        numerator = step * (shape - step)
        denominator += 2
        upper = denominator + numerator / upper
        lower = 1 / (denominator + numerator * lower)
        value *= upper * lower
        if abs(upper * lower - 1) < PRECISION:
            break
    return value
