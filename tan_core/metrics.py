"""Classification metrics, accumulated batch by batch in bounded memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from .schema import Floats, Ints
from .sketch import Sketch, merge_sketches, sketch_numbers

CALIBRATION_BINS = 10
RANKED_SCORES = 2**18  # AUC is exact up to this many distinct scores
THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
SMALLEST_PROBABILITY = 1e-15
_BOTH = np.arange(2)


class Metrics:
    """With two classes, F1, AUC, Brier score and calibration refer to `positive`. With more, F1
    and AUC are means over the classes, and calibration is that of the likeliest class."""

    def __init__(self, classes: int, positive: int | None = None) -> None:
        self.classes = classes
        self.positive = positive
        self.confusion = np.zeros((classes, classes))  # (actual, predicted)
        self.losses = np.zeros(2)  # summed log loss and squared error
        self.calibration = np.zeros((3, CALIBRATION_BINS))  # rows, summed probability, hits
        ranked = range(classes) if positive is None else [positive]
        self.scores: dict[int, list[Sketch]] = {label: [] for label in ranked}
        self.most = max(RANKED_SCORES // len(self.scores), RANKED_SCORES // 16)

    def add(
        self, probabilities: Floats, predicted: Ints, labels: Ints, weights: Floats | None = None
    ) -> None:
        """Probabilities are shaped (classes, rows)."""
        labels, rows = labels.astype(np.intp), np.arange(len(labels))
        each = np.ones(len(labels)) if weights is None else weights
        cells = np.bincount(labels * self.classes + predicted, each, self.classes**2)
        self.confusion += cells.reshape(self.confusion.shape)
        own = probabilities[labels, rows]
        squared = np.einsum("kn,kn->n", probabilities, probabilities) - 2 * own + 1
        self.losses[0] -= (np.log(np.maximum(own, SMALLEST_PROBABILITY)) * each).sum()
        self.losses[1] += (squared * each).sum() / (1 if self.positive is None else 2)
        shown = probabilities.argmax(axis=0) if self.positive is None else self.positive
        claimed = probabilities[shown, rows]
        bins = np.clip(np.ceil(claimed * CALIBRATION_BINS) - 1, 0, None).astype(np.intp)
        for totals, values in zip(self.calibration, (1, claimed, labels == shown), strict=True):
            totals += np.bincount(bins, each * values, CALIBRATION_BINS)
        for label, sketches in self.scores.items():
            hits = (labels == label).view(np.uint8)
            shift = sketches[0].shift if sketches else 0
            sketches.append(
                sketch_numbers(probabilities[label], hits, 2, weights, shift, self.most)
            )
        self._bound()

    def merge(self, other: Metrics) -> None:
        self.confusion += other.confusion
        self.losses += other.losses
        self.calibration += other.calibration
        for label, sketches in self.scores.items():
            sketches += other.scores[label]
        self._bound()

    def _bound(self) -> None:
        for label, sketches in self.scores.items():
            if sum(len(sketch.keys) for sketch in sketches) > 3 * self.most:
                self._ranking(label)

    def _ranking(self, label: int) -> Sketch:
        sketches = self.scores[label]
        if len(sketches) > 1:
            sketches[:] = [merge_sketches([(each, _BOTH) for each in sketches], 2, self.most)]
        return sketches[0]

    @property
    def rows(self) -> float:
        return float(self.confusion.sum())

    def summary(self) -> dict[str, float | None]:
        hits, sizes = self.confusion.diagonal(), self.confusion.sum(0) + self.confusion.sum(1)
        f1 = 2 * hits / np.maximum(sizes, 1e-300)
        areas = [area for label in self.scores if (area := self._auc(label)) is not None]
        _, claimed, observed = self.calibration
        return {
            "accuracy": float(hits.sum() / self.rows),
            "f1": float(f1[sizes > 0].mean() if self.positive is None else f1[self.positive]),
            "auc": float(np.mean(areas)) if areas else None,
            "log_loss": float(self.losses[0] / self.rows),
            "brier": float(self.losses[1] / self.rows),
            "calibration_error": float(np.abs(claimed - observed).sum() / self.rows),
        }

    def details(self) -> dict[str, Any]:
        """Plain values: the confusion matrix, calibration bins, ROC curves and threshold table."""
        return {
            "confusion": self.confusion.tolist(),
            "calibration": [
                {"rows": rows, "predicted": claimed / rows, "observed": hits / rows}
                for rows, claimed, hits in self.calibration.T.tolist()
                if rows
            ],
            "roc": [
                self._roc(label) for label in list(self.scores)[:12] if self._auc(label) is not None
            ],
            "thresholds": [] if self.positive is None else [self._at(t) for t in THRESHOLDS],
        }

    def _auc(self, label: int) -> float | None:
        others, own = self._ranking(label).counts.T
        pairs = others.sum() * own.sum()
        return float((own * (np.cumsum(others) - others / 2)).sum() / pairs) if pairs else None

    def _roc(self, label: int) -> dict[str, Any]:
        running = np.vstack([[0, 0], np.cumsum(self._ranking(label).counts[::-1], axis=0)])
        rates = running / running[-1]
        points = np.unique(np.searchsorted(rates.sum(axis=1), np.linspace(0, 2, 101)))
        false, true = rates[points.clip(max=len(rates) - 1)].round(4).T.tolist()
        return {"class": label, "false_positive_rate": false, "true_positive_rate": true}

    def _at(self, threshold: float) -> dict[str, float | None]:
        assert self.positive is not None
        ranking = self._ranking(self.positive)
        above = ranking.counts[np.searchsorted(ranking.lows, threshold, side="right") :]
        false, true = np.einsum("bk->k", above).tolist()
        negatives, positives = np.einsum("bk->k", ranking.counts).tolist()
        return {
            "threshold": threshold,
            "flagged": (true + false) / self.rows,
            "precision": true / (true + false) if true + false else None,
            "recall": true / positives if positives else None,
            "false_positive_rate": false / negatives if negatives else None,
            "f1": 2 * true / (true + false + positives) if positives else None,
        }
