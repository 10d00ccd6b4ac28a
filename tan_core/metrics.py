"""Classification metrics, accumulated batch by batch in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .ranking import Ranking, ratio
from .schema import Floats, Ints

CALIBRATION_BINS = 10
RANKED_SCORES = 2**18  # AUC is exact up to this many distinct probabilities, over all classes
SHARED_AMONG = 16  # with more classes than this, each one's share of those shrinks no further
ROC_CURVES = 12  # more cannot be told apart in a chart
THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
SMALLEST_PROBABILITY = 1e-15  # so that one impossible row does not make log loss infinite


class Metrics:
    """Running totals from which every metric follows.

    With two classes, F1, the ranking metrics, Brier score and calibration refer to `positive`.
    With more, F1 and the ranking metrics are means over the classes, and calibration is that of
    the likeliest class. `coarser` divides the memory that rankings may take.
    """

    def __init__(self, classes: int, positive: int | None = None, coarser: int = 1) -> None:
        self.classes = classes
        self.positive = positive
        self.unweighted_rows = 0
        self.confusion = np.zeros((classes, classes))  # (actual, predicted)
        self.summed_log_loss = 0.0
        self.summed_squared_error = 0.0
        self.calibration = np.zeros((3, CALIBRATION_BINS))  # rows, summed probability, hits
        ranked = range(classes) if positive is None else [positive]
        most = RANKED_SCORES // min(len(ranked), SHARED_AMONG) // coarser
        self.rankings = {label: Ranking(most) for label in ranked}

    def add(
        self, probabilities: Floats, predicted: Ints, labels: Ints, weights: Floats | None = None
    ) -> None:
        """Take in rows. Probabilities are shaped (classes, rows), and the others (rows,)."""
        labels = labels.astype(np.intp)
        rows = np.arange(len(labels))
        row_weights = np.ones(len(labels)) if weights is None else weights
        self.unweighted_rows += len(labels)
        cells = np.bincount(labels * self.classes + predicted, row_weights, self.classes**2)
        self.confusion += cells.reshape(self.confusion.shape)

        own = probabilities[labels, rows]
        self.summed_log_loss -= (np.log(np.maximum(own, SMALLEST_PROBABILITY)) * row_weights).sum()
        squared = np.einsum("kn,kn->n", probabilities, probabilities) - 2 * own + 1
        self.summed_squared_error += (squared * row_weights).sum()

        shown = probabilities.argmax(axis=0) if self.positive is None else self.positive
        claimed = probabilities[shown, rows]
        bins = np.ceil(claimed * CALIBRATION_BINS) - 1
        bins = bins.clip(0, CALIBRATION_BINS - 1).astype(np.intp)
        for totals, values in zip(self.calibration, (1, claimed, labels == shown), strict=True):
            totals += np.bincount(bins, row_weights * values, CALIBRATION_BINS)

        for label, ranking in self.rankings.items():
            ranking.add(probabilities[label], labels == label, weights)

    def merge(self, other: Metrics) -> None:
        """Take in the rows of another."""
        self.unweighted_rows += other.unweighted_rows
        self.confusion += other.confusion
        self.summed_log_loss += other.summed_log_loss
        self.summed_squared_error += other.summed_squared_error
        self.calibration += other.calibration
        for label, ranking in self.rankings.items():
            ranking.merge(other.rankings[label])

    @property
    def rows(self) -> float:
        """The rows taken in; with weights, their sum."""
        return float(self.confusion.sum())

    def summary(self) -> dict[str, float | None]:
        """Each metric as one number; None where the rows do not define it."""
        figures = class_figures(self.confusion)
        if self.positive is None:
            f1 = _mean(each["f1"] for each in figures)
        else:
            f1 = figures[self.positive]["f1"] or 0.0
        rankings = self.rankings.values()
        _, claimed, observed = self.calibration
        return {
            "accuracy": float(self.confusion.trace() / self.rows),
            "f1": f1,
            "auc": _mean(ranking.auc() for ranking in rankings),
            "average_precision": _mean(ranking.average_precision() for ranking in rankings),
            "ks": _mean(ranking.ks() for ranking in rankings),
            "log_loss": float(self.summed_log_loss / self.rows),
            "brier": _brier(self.summed_squared_error / self.rows, self.positive),
            "calibration_error": float(np.abs(claimed - observed).sum() / self.rows),
        }

    def details(self) -> dict[str, Any]:
        """Plain values: confusion, each class's figures, calibration, ROC curves and thresholds."""
        calibration = []
        for rows, claimed, hits in self.calibration.T.tolist():
            if rows:
                means = {"predicted": claimed / rows, "observed": hits / rows}
                calibration.append({"rows": rows, **means})
        by_class = class_figures(self.confusion)
        curves: list[dict[str, Any]] = []
        for label, ranking in self.rankings.items():
            by_class[label]["auc"] = ranking.auc()
            if by_class[label]["auc"] is not None and len(curves) < ROC_CURVES:
                curves.append({"class": label, **ranking.roc()})
        thresholds = []
        if self.positive is not None:
            thresholds = [self.rankings[self.positive].at(threshold) for threshold in THRESHOLDS]
        return {
            "confusion": self.confusion.tolist(),
            "by_class": by_class,
            "calibration": calibration,
            "roc": curves,
            "thresholds": thresholds,
        }


def class_figures(confusion: Floats) -> list[dict[str, Any]]:
    """Each class's rows, precision, recall and F1, from counts shaped (actual, predicted)."""
    figures = []
    for hits, rows, predicted in zip(
        confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0), strict=True
    ):
        figures.append(
            {
                "rows": float(rows),
                "precision": ratio(hits, predicted),
                "recall": ratio(hits, rows),
                "f1": ratio(2 * hits, rows + predicted),
            }
        )
    return figures


def baseline(class_rows: Floats, positive: int | None) -> dict[str, float | None]:
    """The summary of a model that reads no column: it gives every row these rows' class shares,
    and so always predicts the commonest class. No constant answer has a lower loss."""
    shares = class_rows / class_rows.sum()
    present = np.flatnonzero(shares)
    metrics = Metrics(len(shares), positive)
    probabilities = np.repeat(shares[:, None], len(present), axis=1)
    metrics.add(probabilities, probabilities.argmax(axis=0), present, class_rows[present])
    return metrics.summary()


def _brier(squared_error: float, positive: int | None) -> float:
    """Of two classes, custom counts the error of only one, which is half."""
    return float(squared_error if positive is None else squared_error / 2)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
