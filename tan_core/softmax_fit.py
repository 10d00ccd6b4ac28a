"""Ridge-penalised softmax regression with one weight for each term, by projected Newton steps.

Log odds are relative to the first class, so arrays have `classes - 1` rows. Sums that decide the
result avoid BLAS, and what BLAS computes is rounded, so the thread count cannot change a model.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .schema import Floats, Ints, Mask

Terms = NDArray[np.float32]  # (terms, classes - 1, rows)

# The Hessian only steers the steps, so an estimate will do. It reads at most this many rows times
# classes, and fewer if its multiplications, which grow by the square of the terms, pass the second.
HESSIAN_CELLS = 40_000
HESSIAN_WORK = 10**10
# But with too few values for each term, the estimate would be close to singular.
VALUES_PER_TERM = 4
# A row that the model is sure of keeps this much curvature, so that it can be divided by.
LEAST_DOUBT = 1e-12
# Light, but it keeps the intercepts finite when the classes can be separated.
INTERCEPT_RIDGE = 0.3
# Backstops: the tolerance normally ends the search long before.
MAX_STEPS = 50
MAX_HALVINGS = 14
# Rounding each point hides the last bits of BLAS's results, which vary with its threads.
WEIGHT_DECIMALS = 6


@dataclass(frozen=True)
class Penalty:
    """Adds strength * (weight - centre)^2 / 2 to the loss. Arrays are shaped (terms,)."""

    strength: Floats
    centre: Floats
    non_negative: Mask  # the weights that may not go below zero

    def followed_by(self, other: Penalty) -> Penalty:
        """The penalty on these terms and then the other's."""
        return Penalty(
            np.append(self.strength, other.strength),
            np.append(self.centre, other.centre),
            np.append(self.non_negative, other.non_negative),
        )


@dataclass(frozen=True)
class Solution:
    """Weights, with the probabilities and the penalised loss that they give."""

    weights: Floats  # (terms,)
    intercepts: Floats  # (classes - 1,)
    probabilities: Floats  # (classes - 1, rows)
    loss: float
    log_loss: float = np.inf  # summed over the rows: `loss` without the penalty


class SoftmaxProblem:
    """Labelled rows to fit weights on. `offsets`, shaped (classes - 1,), are the prior log odds."""

    def __init__(self, labels: Ints, row_weights: Floats, offsets: Floats) -> None:
        self.row_weights = row_weights
        self.offsets = offsets
        later_classes = np.arange(1, len(offsets) + 1)
        self.truth = (labels == later_classes[:, None]).astype(np.float64)

    def residuals(self, solution: Solution) -> Floats:
        """Truth less probability, times the row's weight, shaped (classes - 1, rows)."""
        return (self.truth - solution.probabilities) * self.row_weights

    def solve(
        self, terms: Terms, penalty: Penalty, weights: Floats, intercepts: Floats, tolerance: float
    ) -> Solution:
        """Improve on the weights given until a step gains less than `tolerance` of the loss."""
        # A point is the weights followed by the intercepts.
        extra = len(intercepts)
        ridge = np.append(penalty.strength, np.full(extra, INTERCEPT_RIDGE))
        centre = np.append(penalty.centre, np.zeros(extra))
        floor = np.append(np.where(penalty.non_negative, 0, -np.inf), np.full(extra, -np.inf))

        def evaluate(point: Floats) -> Solution:
            probabilities, log_loss = self._predict(terms, point[:-extra], point[-extra:])
            loss = float(log_loss + (ridge * (point - centre) ** 2).sum() / 2)
            return Solution(point[:-extra], point[-extra:], probabilities, loss, float(log_loss))

        point = np.append(weights, intercepts)
        best = evaluate(point)
        for _ in range(MAX_STEPS):
            residuals = self.residuals(best)
            pull = np.einsum("fkn,kn->f", terms, residuals.astype(np.float32))
            slope = ridge * (point - centre) - np.append(pull, residuals.sum(axis=1))
            hessian = self._hessian(terms, best.probabilities) + np.diag(ridge)
            free = (point > floor) | (slope < 0)  # the others press against their floor
            step = np.zeros(len(point))
            step[free] = np.linalg.solve(hessian[np.ix_(free, free)], slope[free])
            for length in 0.5 ** np.arange(MAX_HALVINGS):
                trial_point = np.maximum(point - length * step, floor).round(WEIGHT_DECIMALS)
                trial = evaluate(trial_point)
                if trial.loss < best.loss:
                    break
            else:  # no length of step helps
                break
            gain = best.loss - trial.loss
            best = trial
            point = trial_point
            if gain < tolerance * best.loss:
                break
        return best

    def _predict(self, terms: Terms, weights: Floats, intercepts: Floats) -> tuple[Floats, float]:
        """Probabilities shaped (classes - 1, rows), and the summed log loss."""
        log_odds = np.einsum("f,fkn->kn", weights.astype(np.float32), terms)
        log_odds = log_odds + (self.offsets + intercepts)[:, None]
        top = np.maximum(log_odds.max(axis=0), 0)  # taken out so that exp cannot overflow
        odds = np.exp(log_odds - top)
        total = odds.sum(axis=0) + np.exp(-top)
        losses = np.log(total) + top - np.einsum("kn,kn->n", log_odds, self.truth)
        return odds / total, (losses * self.row_weights).sum()

    def _hessian(self, terms: Terms, probabilities: Floats) -> Floats:
        """The covariance of terms and class indicators under each row's probabilities, summed."""
        rows, weights = self._hessian_rows(len(terms), probabilities)
        terms = terms.take(rows, axis=2)
        shares = probabilities[:, rows]
        mean = np.einsum("fkn,kn->fn", terms, shares)
        means = np.vstack([mean, shares]) * np.sqrt(weights)
        width = -1 if len(terms) else 0  # numpy cannot infer a width for no terms
        scaled = (terms * np.sqrt(shares * weights)).reshape(len(terms), width)
        cross = np.einsum("fkn,kn->fk", terms, shares * weights)
        class_squares = np.diag((shares * weights).sum(axis=1))
        squares = np.block([[scaled @ scaled.T, cross], [cross.T, class_squares]])
        rounded = (squares - means @ means.T).astype(np.float32)
        return np.asarray(rounded, np.float64)

    def _hessian_rows(self, terms: int, probabilities: Floats) -> tuple[Ints, Floats]:
        """Rows drawn evenly along their summed curvature, and weights that undo the drawing."""
        first_class = np.maximum(1 - probabilities.sum(axis=0), 0)
        doubt = np.maximum(1 - (probabilities**2).sum(axis=0) - first_class**2, LEAST_DOUBT)
        running = np.cumsum(doubt * self.row_weights)
        cells = min(HESSIAN_CELLS, HESSIAN_WORK // (terms**2 + 1))
        least_draws = VALUES_PER_TERM * terms // min(len(probabilities), VALUES_PER_TERM)
        draws = max(cells // len(probabilities), least_draws)
        if draws >= len(running):
            return np.arange(len(running)), self.row_weights
        spots = np.searchsorted(running, (np.arange(draws) + 0.5) * running[-1] / draws)
        rows, repeats = np.unique(spots, return_counts=True)
        return rows, repeats * running[-1] / draws / doubt[rows]
