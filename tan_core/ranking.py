"""How well a probability ranks the rows of one class above all the others, in bounded memory."""

from __future__ import annotations

import numpy as np

from .schema import Floats, Mask
from .sketch import Sketch, merge_sketches, sketch_numbers

# Merging sorts every bucket, so it waits until the sketches hold this many times their bound.
MERGE_AT = 3
ROC_POINTS = 101
_BOTH = np.arange(2)


class Ranking:
    """Rows of the class and of the others, by probability.

    Figures are exact up to `most` distinct probabilities. Past that, the nearest count as tied.
    A figure is None if the rows lack a side that it needs.
    """

    def __init__(self, most: int) -> None:
        self.most = most
        self._sketches: list[Sketch] = []

    def add(self, probabilities: Floats, is_own: Mask, weights: Floats | None) -> None:
        """Take in rows. Arrays are shaped (rows,)."""
        shift = self._sketches[0].shift if self._sketches else 0
        sides = is_own.view(np.uint8)
        self._keep([sketch_numbers(probabilities, sides, 2, weights, shift, self.most)])

    def merge(self, other: Ranking) -> None:
        """Take in the rows of another."""
        self._keep(other._sketches)

    def auc(self) -> float | None:
        """The chance that a row of the class ranks above another row. A tie counts half."""
        others, own = self._sketch().counts.T
        pairs = others.sum() * own.sum()
        if not pairs:
            return None
        others_below = np.cumsum(others) - others / 2
        return float((own * others_below).sum() / pairs)

    def average_precision(self) -> float | None:
        """The mean, over the rows of the class, of the precision when flagging down to that row."""
        false, true = self._flagged().T
        if not true[-1]:
            return None
        found = np.diff(true)
        adds = found > 0
        precision = true[1:][adds] / (true + false)[1:][adds]
        return float((found[adds] * precision).sum() / true[-1])

    def ks(self) -> float | None:
        """Kolmogorov-Smirnov: the widest gap between the two sides' cumulative shares."""
        flagged = self._flagged()
        if not flagged[-1].all():
            return None
        false_rate, true_rate = (flagged / flagged[-1]).T
        return float(np.abs(true_rate - false_rate).max())

    def roc(self) -> dict[str, list[float]]:
        """Points spread evenly along the ROC curve. It needs rows on both sides."""
        flagged = self._flagged()
        rates = flagged / flagged[-1]
        travelled = rates.sum(axis=1)  # from 0 to 2
        points = np.unique(np.searchsorted(travelled, np.linspace(0, 2, ROC_POINTS)))
        false_rate, true_rate = rates[points.clip(max=len(rates) - 1)].round(4).T.tolist()
        return {"false_positive_rate": false_rate, "true_positive_rate": true_rate}

    def at(self, threshold: float) -> dict[str, float | None]:
        """What comes of flagging the rows above a probability."""
        sketch = self._sketch()
        above = sketch.counts[np.searchsorted(sketch.lows, threshold, side="right") :]
        false, true = np.einsum("bk->k", above).tolist()
        negatives, positives = np.einsum("bk->k", sketch.counts).tolist()
        return {
            "threshold": threshold,
            "flagged": (true + false) / (negatives + positives),
            "precision": ratio(true, true + false),
            "recall": ratio(true, positives),
            "false_positive_rate": ratio(false, negatives),
            "f1": 2 * true / (true + false + positives) if positives else None,
        }

    def _flagged(self) -> Floats:
        """(others, own) rows flagged as the threshold falls from the top: (buckets + 1, 2)."""
        return np.vstack([[0, 0], np.cumsum(self._sketch().counts[::-1], axis=0)])

    def _keep(self, sketches: list[Sketch]) -> None:
        self._sketches += sketches
        if sum(len(sketch.keys) for sketch in self._sketches) > MERGE_AT * self.most:
            self._sketch()

    def _sketch(self) -> Sketch:
        """All rows so far, merged."""
        if len(self._sketches) > 1:
            with_classes = [(sketch, _BOTH) for sketch in self._sketches]
            self._sketches = [merge_sketches(with_classes, 2, self.most)]
        return self._sketches[0]


def ratio(some: float, total: float) -> float | None:
    """A share, which is undefined of nothing."""
    return float(some / total) if total else None
