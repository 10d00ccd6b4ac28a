"""Ridge-penalised softmax regression with one weight for each term, by projected Newton steps.

Scores are relative to the first class, so arrays have `classes - 1` rows. Sums that decide the
result avoid BLAS, and what BLAS computes is rounded, so the thread count cannot change a model.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .schema import Floats, Ints, Mask

Terms = NDArray[np.float32]  # (terms, classes - 1, rows)
HESSIAN_CELLS, HESSIAN_WORK = 40_000, 10**10
INTERCEPT_RIDGE = 0.3


@dataclass(frozen=True)
class Penalty:
    strength: Floats
    centre: Floats
    non_negative: Mask


@dataclass(frozen=True)
class Solution:
    weights: Floats
    intercepts: Floats
    probabilities: Floats  # (classes - 1, rows)
    loss: float


class SoftmaxProblem:
    def __init__(self, labels: Ints, row_weights: Floats, offsets: Floats) -> None:
        self.row_weights, self.offsets = row_weights, offsets
        self.truth = (labels == np.arange(1, len(offsets) + 1)[:, None]).astype(np.float64)

    def residuals(self, solution: Solution) -> Floats:
        return (self.truth - solution.probabilities) * self.row_weights

    def solve(
        self, terms: Terms, penalty: Penalty, weights: Floats, intercepts: Floats, tolerance: float
    ) -> Solution:
        """Improve on the weights given until a step gains less than `tolerance` of the loss."""
        extra = len(intercepts)
        ridge = np.append(penalty.strength, np.full(extra, INTERCEPT_RIDGE))
        centre = np.append(penalty.centre, np.zeros(extra))
        floor = np.append(np.where(penalty.non_negative, 0, -np.inf), np.full(extra, -np.inf))

        def evaluate(point: Floats) -> Solution:
            scores = np.einsum("f,fkn->kn", point[:-extra].astype(np.float32), terms)
            scores = scores + (self.offsets + point[-extra:])[:, None]
            top = np.maximum(scores.max(axis=0), 0)
            odds = np.exp(scores - top)
            total = odds.sum(axis=0) + np.exp(-top)
            losses = np.log(total) + top - np.einsum("kn,kn->n", scores, self.truth)
            loss = (losses * self.row_weights).sum() + (ridge * (point - centre) ** 2).sum() / 2
            return Solution(point[:-extra], point[-extra:], odds / total, float(loss))

        point = np.append(weights, intercepts)
        best = evaluate(point)
        for _ in range(50):
            residuals = self.residuals(best)
            pull = np.einsum("fkn,kn->f", terms, residuals.astype(np.float32))
            slope = ridge * (point - centre) - np.append(pull, residuals.sum(axis=1))
            hessian = self._hessian(terms, best.probabilities) + np.diag(ridge)
            free = (point > floor) | (slope < 0)
            step = np.zeros(len(point))
            step[free] = np.linalg.solve(hessian[np.ix_(free, free)], slope[free])
            for length in 0.5 ** np.arange(14):
                trial_point = np.maximum(point - length * step, floor).round(6)
                trial = evaluate(trial_point)
                if trial.loss < best.loss:
                    break
            else:
                break
            gain, best, point = best.loss - trial.loss, trial, trial_point
            if gain < tolerance * best.loss:
                break
        return best

    def _hessian(self, terms: Terms, probabilities: Floats) -> Floats:
        """Estimated on rows drawn evenly along their summed curvature."""
        first = np.maximum(1 - probabilities.sum(axis=0), 0)
        doubt = np.maximum(1 - (probabilities**2).sum(axis=0) - first**2, 1e-12)
        running = np.cumsum(doubt * self.row_weights)
        cells = min(HESSIAN_CELLS, HESSIAN_WORK // (len(terms) ** 2 + 1))
        draws = max(cells // len(probabilities), 4 * len(terms) // min(len(probabilities), 4))
        if draws < len(running):
            spots = np.searchsorted(running, (np.arange(draws) + 0.5) * running[-1] / draws)
            rows, repeats = np.unique(spots, return_counts=True)
            weights = repeats * running[-1] / draws / doubt[rows]
        else:
            rows, weights = np.arange(len(running)), self.row_weights
        chosen, p = terms.take(rows, axis=2), probabilities[:, rows]
        mean = np.einsum("fkn,kn->fn", chosen, p)
        scaled = (chosen * np.sqrt(p * weights)).reshape(len(terms), -1 if len(terms) else 0)
        means = np.vstack([mean, p]) * np.sqrt(weights)
        cross = np.einsum("fkn,kn->fk", chosen, p * weights)
        squares = np.block(
            [[scaled @ scaled.T, cross], [cross.T, np.diag((p * weights).sum(axis=1))]]
        )
        return np.asarray((squares - means @ means.T).astype(np.float32), np.float64)
