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
from .schema import Floats

Criterion = Literal["loglik", "aic", "bic", "k2", "bdeu"]


def penalty_per_parameter(criterion: str, rows: float) -> float:
    """What a free parameter costs, in nats. Only AIC and BIC charge for one."""
    return {"aic": 1.0, "bic": math.log(rows) / 2}.get(criterion, 0.0)


def family_score(table: Floats, criterion: Criterion, ess: float = 1.0) -> float:
    """A criterion on counts shaped (parents..., child). `ess` is BDeu's equivalent sample size."""
    rows = float(table.sum())
    prior = parents_prior(criterion, table.shape[-1])
    whole = table_term(table, criterion, rows, ess)
    return whole - table_term(table.sum(axis=-1), criterion, rows, ess, prior)


def table_term(
    table: Floats, criterion: Criterion, rows: float, ess: float, prior: int = 1
) -> float:
    """A family's score is the term of its table less the term of its parents' table.

    A term does not depend on the order of the axes. Only K2 reads `prior`, the count that it adds
    to each cell: 1 for the family, and `parents_prior` for the parents.
    """
    if criterion == "k2":
        return _log_rising(prior, table)
    if criterion == "bdeu":
        return _log_rising(ess / table.size, table)
    return sum_xlogx(table) - penalty_per_parameter(criterion, rows) * table.size


def parents_prior(criterion: Criterion, child_levels: int) -> int:
    """The `prior` of the parents' term. That K2's depends on the child is why it can tell
    equivalent networks apart."""
    return child_levels if criterion == "k2" else 1


def sum_xlogx(counts: Floats) -> float:
    """The sum of n ln n over the cells. Large tables are mostly empty, so those are skipped."""
    filled = counts[counts > 0]
    return float((filled * np.log(filled)).sum())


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
