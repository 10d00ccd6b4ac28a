"""Sharing the Gaussian part of a score among the columns.

An attribute gets its log density given only the class. What its parent changes in that is split
equally between the two, so columns that are copies get the same.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..counts import Scope
from ..schema import Floats, Ints
from .network import GaussianNetwork


def arcs(network: GaussianNetwork) -> list[Scope]:
    """The ascending scope of each arc."""
    scopes: list[Scope] = []
    for node in network.nodes:
        if node.parent is not None:
            scopes.append(tuple(sorted([node.parent, node.attribute])))
    return scopes


def gaussian_shares(
    network: GaussianNetwork,
    sizes: Sequence[int],
    codes: Ints,
    numbers: Floats,
    interactions: bool = False,
) -> Iterator[tuple[Scope, Floats]]:
    """Logs shaped (classes, rows), each with the attribute that it counts for. With
    `interactions`, an arc keeps its own. What involves an unobserved attribute is zero."""
    for node, own in zip(network.nodes, numbers, strict=True):
        deviations = node.deviations(own)
        alone = _log_density(deviations - node.alone.means.T, node.alone.variances.T)
        yield (node.attribute,), np.nan_to_num(alone)
        if node.parent is None:
            continue
        means = node.normals.means.T
        variances = node.normals.variances.T
        if node.parent in network.places:
            place = network.places[node.parent]
            means = means + node.normals.slopes.T * network.nodes[place].deviations(numbers[place])
        else:
            levels = codes[node.parent]
            means = np.where(
                levels < sizes[node.parent], means.take(levels, 1, mode="clip"), np.nan
            )
            variances = variances.take(levels, 1, mode="clip")
        together = np.nan_to_num(_log_density(deviations - means, variances) - alone)
        if interactions:
            yield tuple(sorted([node.parent, node.attribute])), together
        else:
            yield (node.attribute,), together / 2
            yield (node.parent,), together / 2


def _log_density(distances: Floats, variances: Floats) -> Floats:
    return np.asarray(-(distances**2 / variances + np.log(2 * math.pi * variances)) / 2)
