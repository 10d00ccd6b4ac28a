"""Decomposable network scores. Higher is better; a network's score is the sum over families."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from .conditionals import Conditional
from .counts import Counts
from .graph import Parents
from .information import xlogx
from .schema import Floats

Score = Literal["loglik", "aic", "bic", "k2", "bdeu"]


def penalty_per_parameter(score: str, rows: float) -> float:
    return {"aic": 1.0, "bic": math.log(rows) / 2}.get(score, 0.0)


def family_score(table: Floats, score: Score, ess: float = 1.0) -> float:
    """Score counts shaped (parents..., child). `ess` is BDeu's equivalent sample size."""
    levels = table.shape[-1]
    table = table.reshape(-1, levels)
    totals = table.sum(axis=1)
    if score in ("k2", "bdeu"):
        prior = 1.0 if score == "k2" else ess / table.size
        return _log_rising(prior, table) - _log_rising(prior * levels, totals)
    penalty = penalty_per_parameter(score, totals.sum()) * len(table) * (levels - 1)
    return float(xlogx(table).sum() - xlogx(totals).sum() - penalty)


def network_score(counts: Counts, parents: Parents, score: Score, ess: float = 1.0) -> float:
    families = [Conditional(child, above) for child, above in parents.items()]
    counts.fetch(family.scope for family in families)
    return sum(family_score(family.counts(counts), score, ess) for family in families)


def _log_rising(start: float, counts: Floats) -> float:
    """The sum of ln Gamma(start + n) - ln Gamma(start)."""
    values, repeats = np.unique(counts, return_counts=True)
    logs = np.array([math.lgamma(start + value) for value in values.tolist()])
    return float(((logs - math.lgamma(start)) * repeats).sum())
