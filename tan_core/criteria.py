"""Criteria that compare network structures on the same counts. Higher is better.

Each is decomposable: a network's value is the sum over its families, a family being a node with
its parents. So a search that changes one arc has only that family to measure again.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from .conditionals import Conditional
from .counts import Counts
from .graph import Parents
from .information import xlogx
from .schema import Floats

Criterion = Literal["loglik", "aic", "bic", "k2", "bdeu"]


def penalty_per_parameter(criterion: str, rows: float) -> float:
    """What a free parameter costs, in nats. Only AIC and BIC charge for one."""
    return {"aic": 1.0, "bic": math.log(rows) / 2}.get(criterion, 0.0)


def family_score(table: Floats, criterion: Criterion, ess: float = 1.0) -> float:
    """A criterion on counts shaped (parents..., child). `ess` is BDeu's equivalent sample size."""
    levels = table.shape[-1]
    table = table.reshape(-1, levels)  # a row for each setting of the parents
    totals = table.sum(axis=1)
    if criterion in ("k2", "bdeu"):
        # The marginal likelihood under a Dirichlet prior with this count in every cell.
        prior = 1.0 if criterion == "k2" else ess / table.size
        return _log_rising(prior, table) - _log_rising(prior * levels, totals)
    log_likelihood = xlogx(table).sum() - xlogx(totals).sum()
    penalty = penalty_per_parameter(criterion, totals.sum()) * len(table) * (levels - 1)
    return float(log_likelihood - penalty)


def network_score(
    counts: Counts, parents: Parents, criterion: Criterion, ess: float = 1.0
) -> float:
    """A criterion on a whole network, given as each node's parents."""
    families = [Conditional(child, above) for child, above in parents.items()]
    counts.fetch(family.scope for family in families)
    return sum(family_score(family.counts(counts), criterion, ess) for family in families)


def _log_rising(start: float, counts: Floats) -> float:
    """The sum of ln Gamma(start + n) - ln Gamma(start)."""
    values, repeats = np.unique(counts, return_counts=True)  # numpy has no lgamma of its own
    logs = np.array([math.lgamma(start + value) for value in values.tolist()])
    return float(((logs - math.lgamma(start)) * repeats).sum())
