"""A text column as weighted terms.

A token's *ratio* for a class is the log of that class's share of the token's counts over its share
of all tokens. Ratios are not equally trustworthy, so there is a weight for each *band* of token
frequency and each *slice* of a ratio's size. One more weight is for the length of the text.

Slices add up, and their weights are never negative, so a greater ratio never says less. That is
what makes it safe to leave a row's own counts out: doing so lowers the ratios for its own class.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from .schema import Floats, Ints
from .text import TextFactor, Tokens

# Stored weights mean nothing without these, and sql/views/5_text.sql repeats them. Cross-validation
# on training rows of two corpora was nearly flat around them.
BAND_EDGES = (4, 16, 64, 256)  # a token's count, in independent rows
SLICE_EDGES = (0.0, 0.5, 1.5, np.inf)
STRENGTH = 2.0  # rows' worth of the overall class shares that each token starts from
LONG_TEXT = 512  # tokens; a longer text says no more than this many of its tokens would
COUNT_DECIMALS = 6  # so that the order of a sum of row weights cannot change a token's band

BANDS = len(BAND_EDGES) + 1
SLICES = len(SLICE_EDGES) - 1
TERMS = SLICES * BANDS + 1  # by slice and then by band; the last is for the length


@dataclass(frozen=True, eq=False)
class WeightedText(TextFactor):
    """Token counts with the weights of their terms. `alpha` takes no part in its scores."""

    class_counts: Floats  # the training rows
    unit: float  # the count that one independent row adds
    weights: Floats  # (TERMS,)

    @classmethod
    def of(
        cls, text: TextFactor, class_counts: Floats, unit: float, weights: Floats | None = None
    ) -> WeightedText:
        """From plain counts. Without `weights` it adds nothing to a score."""
        if weights is None:
            weights = np.zeros(TERMS)
        return cls(text.name, text.vocabulary, text.counts, text.alpha, class_counts, unit, weights)

    @cached_property
    def log_values(self) -> Floats:
        """What each token adds to each class's score before the divisor. (classes, tokens)"""
        return self.values_of(np.ascontiguousarray(self.counts.T))

    def values_of(self, counts: Floats) -> Floats:
        """The `log_values` of tokens with these counts. Both are shaped (classes, tokens)."""
        values = self._weighted(self.ratios(counts), self.bands(counts))
        return np.asarray(values + self.weights[-1] * self.length_ratios[:, None])

    def absent_values(self) -> Floats:
        """Each token's value for a class that never had it, without the term for length."""
        rows = self.counts.sum(axis=1) / self.unit
        return self._weighted(np.log(STRENGTH / (rows + STRENGTH)), self.bands(self.counts.T))

    def divisors(self, lengths: Ints | Floats) -> Floats:
        """The square root of a text's length, because its tokens mostly repeat each other."""
        lengths = np.maximum(lengths, 1)
        return np.asarray(lengths / np.sqrt(np.minimum(lengths, LONG_TEXT)))

    def log_scores(self, tokens: Tokens, rows: int) -> Floats:
        """Shaped (classes, rows), and measured from the first class."""
        owners = tokens.rows.astype(np.intp, copy=False)
        scores = np.zeros((len(self.class_counts), rows))
        for label, log_odds in enumerate(self._log_odds, 1):
            scores[label] = np.bincount(owners, log_odds.take(tokens.ids), rows)
        scores[1:] /= self.divisors(np.bincount(owners, minlength=rows))
        return scores

    def ratios(self, counts: Floats) -> Floats:
        """The ratios of tokens with these counts. Both are shaped (classes, tokens)."""
        rows = counts / self.unit
        lifted = rows / self._token_shares[:, None] + STRENGTH
        return np.asarray(np.log(lifted / (rows.sum(axis=0) + STRENGTH)))

    def frequencies(self, counts: Floats) -> Floats:
        """In how many independent rows' worth each token occurs, by counts (classes, tokens)."""
        return np.asarray((counts.sum(axis=0) / self.unit).round(COUNT_DECIMALS))

    def bands(self, counts: Floats) -> Ints:
        """The band of each token, by counts shaped (classes, tokens)."""
        return np.searchsorted(BAND_EDGES, self.frequencies(counts), side="right")

    @cached_property
    def length_ratios(self) -> Floats:
        """The log of how much longer each class's texts are than the average text."""
        return np.asarray(np.log(self._token_shares / self._shares(self.class_counts)))

    @cached_property
    def _token_shares(self) -> Floats:
        return self._shares(self.counts.sum(axis=0))

    @cached_property
    def _log_odds(self) -> Floats:
        return np.ascontiguousarray(self.log_values[1:] - self.log_values[0])

    def _shares(self, by_class: Floats) -> Floats:
        smoothed = by_class / self.unit + STRENGTH
        return np.asarray(smoothed / smoothed.sum())

    def _weighted(self, ratios: Floats, bands: Ints) -> Floats:
        values = np.zeros(ratios.shape)
        by_slice = self.weights[:-1].reshape(SLICES, BANDS)
        for weights, part in zip(by_slice, slices(ratios), strict=True):
            values += weights.take(bands) * part
        return values


def slices(ratios: Floats) -> Iterator[Floats]:
    """The part of each ratio that lies in each slice, with its sign. The parts add up to it."""
    for low, high in pairwise(SLICE_EDGES):
        yield np.clip(ratios, -high, high) - np.clip(ratios, -low, low)
