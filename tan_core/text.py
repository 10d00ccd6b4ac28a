"""Multinomial naive Bayes over the tokens of a text column. `weighted_text` builds on it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .schema import Floats, Ints


@dataclass(frozen=True)
class Tokens:
    """The vocabulary tokens of a batch: token `ids[i]` occurs in row `rows[i]`."""

    rows: Ints
    ids: Ints


@dataclass(frozen=True, eq=False)
class TextFactor:
    """How often each token of a text column occurs in each class. `alpha` is added to each."""

    name: str
    vocabulary: tuple[str, ...]
    counts: Floats  # (tokens, classes)
    alpha: float

    @cached_property
    def log_probabilities(self) -> Floats:
        """ln P(token | class), shaped (classes, tokens)."""
        smoothed = self.counts + self.alpha
        return np.ascontiguousarray(np.log(smoothed / smoothed.sum(axis=0)).T)

    @cached_property
    def log_values(self) -> Floats:
        """What each token adds to each class's score, shaped (classes, tokens)."""
        return self.log_probabilities

    def divisors(self, lengths: Ints | Floats) -> Floats:
        """What the sum of `log_values` is divided by, in texts with so many known tokens."""
        return np.ones(len(lengths))

    def log_scores(self, tokens: Tokens, rows: int) -> Floats:
        """Shaped (classes, rows). Tokens outside the vocabulary add nothing."""
        sums = [np.bincount(tokens.rows, logs.take(tokens.ids), rows) for logs in self.log_values]
        return np.array(sums, np.float64)

    def telling(self, label: int, most: int) -> list[tuple[str, float]]:
        """The tokens most typical of a class, with their log ratio against the other classes."""
        others = self.counts.sum(axis=1) - self.counts[:, label] + self.alpha
        ratios = self.log_probabilities[label] - np.log(others / others.sum())
        best = np.argsort(-ratios, kind="stable")[:most]
        return [(self.vocabulary[token], float(ratios[token])) for token in best]
