"""What a column of weights means: counts of equal rows, or how much each row matters.

Counts are taken as they are. Importance weights have no scale of their own, so they are scaled to
add up to the number of equally weighted rows that would give the same precision (Kish's).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from tan_core.schema import Floats, Ints

from ..config.learning import WeightType
from ..sources.arrays import EXACT_FLOATS

FEW_ROWS = 20  # among fewer, counts may share a divisor or follow the class by chance
MOST_STEPS = 64  # with more distinct weights, no common step is looked for among fractions
STEP_TOLERANCE = 1e-9


@dataclass
class WeightProfile:
    """What the weights of some rows have in common. Profiles add up, in any order."""

    total: float = 0.0
    squares: float = 0.0
    divisor: int | None = 0  # the greatest common one; None if any weight is a fraction
    by_class: dict[str, list[float]] = field(default_factory=dict)  # the least distinct weights

    @classmethod
    def of(cls, weights: Floats, labels: Ints, classes: list[str]) -> WeightProfile:
        """Of one batch."""
        is_whole = weights.max() < EXACT_FLOATS and (weights == np.floor(weights)).all()
        divisor = int(np.gcd.reduce(weights.astype(np.int64))) if is_whole else None
        by_class = {}
        for label, name in enumerate(classes):
            by_class[name] = np.unique(weights[labels == label])[: MOST_STEPS + 1].tolist()
        return cls(float(weights.sum()), float((weights**2).sum()), divisor, by_class)

    def add(self, other: WeightProfile) -> None:
        """Take in more rows."""
        self.total += other.total
        self.squares += other.squares
        if self.divisor is None or other.divisor is None:
            self.divisor = None
        else:
            self.divisor = math.gcd(self.divisor, other.divisor)
        for name, weights in other.by_class.items():
            self.by_class[name] = sorted({*self.by_class.get(name, ()), *weights})[: MOST_STEPS + 1]

    def unit(self, declared: WeightType, rows: int) -> float:
        """The weight that counts as one row.

        Left to guess, weights are counts of their common step, such as 1. Without a step, or if
        they follow the class, as those that balance classes do, they are importance weights.
        """
        if declared == "counts" or not self.total:
            return 1.0
        as_importance = self.squares / self.total
        if declared == "importance":
            return as_importance
        if self.divisor and rows < FEW_ROWS:
            return 1.0
        follows_class = all(len(weights) == 1 for weights in self.by_class.values())
        return as_importance if follows_class else self._step() or as_importance

    def _step(self) -> float | None:
        if self.divisor:
            return float(self.divisor)
        distinct = np.unique(np.concatenate(list(self.by_class.values())))
        if len(distinct) > MOST_STEPS:
            return None
        steps = distinct / distinct[0]
        is_whole = np.allclose(steps, steps.round(), rtol=0, atol=STEP_TOLERANCE)
        return float(distinct[0]) if is_whole else None
