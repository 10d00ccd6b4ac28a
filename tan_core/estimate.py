"""From networks and counts to components, by the generative estimators."""

from __future__ import annotations

import numpy as np

from .conditionals import Backoff, Conditional, Laplace, Table
from .counts import Counts
from .model import Component, Factor, Member
from .options import Options
from .schema import CLASS
from .structure import Network


def generative_estimator(counts: Counts, options: Options) -> Laplace | Backoff:
    if options.chosen_estimator == "laplace":
        return Laplace(counts, options.alpha)
    return Backoff(counts)


def estimate(networks: list[Network], counts: Counts, options: Options) -> Member:
    estimator = generative_estimator(counts, options)
    estimator.prepare(each for network in networks for each in network.conditionals())

    def table(conditional: Conditional, super_parent: int | None) -> Table:
        if (
            super_parent is not None
            and conditional.child == CLASS
            and isinstance(estimator, Laplace)
        ):
            # AODE smooths P(class, super-parent) as one table, which this prior reproduces.
            return Laplace(counts, options.alpha * counts.schema.sizes[super_parent])(
                conditional
            ).table
        return estimator(conditional).table

    components = []
    for network in networks:
        super_parent = network.super_parent
        seen = (
            None
            if super_parent is None
            else counts[(super_parent,)].sum(axis=-1) >= options.min_count
        )
        factors = tuple(Factor.plain(table(each, super_parent)) for each in network.conditionals())
        intercepts = np.zeros(counts.schema.target.size)
        components.append(
            Component(factors, intercepts, network.label, super_parent, seen, network.is_fallback)
        )
    return tuple(components)
