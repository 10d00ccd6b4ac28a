"""The weighted mean of the log scores of several fits, which is again one set of terms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..counts import Scope
from ..model import Member
from ..schema import Floats
from ..weighted import WeightedTerms, weighted_member


@dataclass(frozen=True)
class Fit:
    """What is kept of one fit, while its `WeightedTerms` go on to the next."""

    weights: dict[Scope, float]
    intercepts: Floats  # (classes - 1,)
    text_weights: Floats  # (texts, terms)
    gaussian_weights: Floats
    log_loss: float  # summed over the sample

    @classmethod
    def of(cls, terms: WeightedTerms) -> Fit:
        """The last fit of these terms."""
        solution = terms.solution
        weights = dict(zip(terms.scopes, solution.weights.tolist(), strict=True))
        return cls(
            weights,
            solution.intercepts,
            terms.text_weights,
            terms.gaussian_weights,
            solution.log_loss,
        )

    @property
    def interactions(self) -> int:
        """The number of its terms that join attributes."""
        return sum(len(scope) > 1 for scope in self.weights)


def mix(terms: WeightedTerms, fits: Sequence[Fit], shares: Sequence[float]) -> Member:
    """Each weight is its mean over the fits, by `shares` that add up to 1."""
    weights: defaultdict[Scope, float] = defaultdict(float)
    intercepts = np.zeros_like(fits[0].intercepts)
    text_weights = np.zeros_like(fits[0].text_weights)
    gaussian_weights = np.zeros_like(fits[0].gaussian_weights)
    for fit, share in zip(fits, shares, strict=True):
        if not share:
            continue
        for scope, weight in fit.weights.items():
            weights[scope] += share * weight
        intercepts += share * fit.intercepts
        text_weights += share * fit.text_weights
        gaussian_weights += share * fit.gaussian_weights
    gaussians = terms.weighted_gaussians(gaussian_weights)
    return weighted_member(
        terms.tables, weights, np.append(0.0, intercepts), text_weights, gaussians
    )
