"""From networks and counts to components, by the generative estimators."""

from __future__ import annotations

import numpy as np

from .conditionals import Backoff, Laplace
from .counts import Counts
from .model import Component, Factor, Member
from .options import Options
from .schema import CLASS
from .structure import Network


def generative_estimator(counts: Counts, options: Options) -> Laplace | Backoff:
    """What makes a network's tables under these settings."""
    if options.chosen_estimator == "laplace":
        return Laplace(counts, options.alpha)
    return Backoff(counts)


def estimate(networks: list[Network], counts: Counts, options: Options) -> Member:
    """A component for each network."""
    estimator = generative_estimator(counts, options)
    estimator.prepare(each for network in networks for each in network.conditionals())
    components = []
    for network in networks:
        super_parent = network.super_parent
        class_estimator = estimator
        open_levels = None
        if super_parent is not None:
            open_levels = counts[(super_parent,)].sum(axis=-1) >= options.min_count
            if isinstance(estimator, Laplace):
                # AODE smooths P(class, super-parent) as one table, which this prior reproduces.
                class_estimator = Laplace(counts, options.alpha * counts.schema.sizes[super_parent])
        factors = []
        for conditional in network.conditionals():
            chosen = class_estimator if conditional.child == CLASS else estimator
            factors.append(Factor.plain(chosen(conditional).table))
        intercepts = np.zeros(counts.schema.target.size)
        component = Component(
            tuple(factors),
            intercepts,
            network.label,
            super_parent,
            open_levels,
            network.is_fallback,
        )
        components.append(component)
    return tuple(components)
