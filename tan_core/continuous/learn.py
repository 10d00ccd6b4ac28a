"""Choosing each Gaussian attribute's parent, and estimating the network.

No discrete attribute may have a Gaussian parent. So the discrete ones get their own forest, and
then count as one node of a spanning forest over the Gaussian ones. Each of those is joined to that
node by its best discrete parent. Of all trees that keep the rule, this finds the heaviest.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..criteria import penalty_per_parameter
from ..dependence import Dependence
from ..graph import maximum_spanning_forest, orient, ranked
from ..learners.edges import strong_enough
from ..options import Options
from .estimate import Estimates
from .network import GaussianNetwork, GaussianNode

DISCRETE = -1  # the node that stands for all discrete attributes


@dataclass(frozen=True)
class _Edge:
    """A possible arc. Gaussian attributes go by their places in the plan."""

    ends: tuple[int, int]
    information: float
    parameters: int  # that it adds to each class
    discrete_parent: int | None = None


def learn_gaussians(
    estimates: Estimates, chosen: Sequence[int], discrete: Dependence, options: Options
) -> GaussianNetwork:
    """The network of the `chosen` Gaussian attributes, beside the attributes of `discrete`."""
    plan = estimates.moments.plan
    places = [plan.attributes.index(attribute) for attribute in chosen]
    edges = _possible_edges(estimates, places, discrete) if plan.has_pairs else []
    information = np.array([edge.information for edge in edges])
    allowed = strong_enough(information, options)
    weights = information.copy()
    if options.chosen_edges in ("aic", "bic"):
        rows = discrete.counts.rows
        cost = penalty_per_parameter(options.chosen_edges, max(rows, 1)) * plan.classes / rows
        weights -= cost * np.array([edge.parameters for edge in edges])
        allowed &= weights > 0
    candidates = [edges[position] for position in np.flatnonzero(allowed)]
    weights = weights[allowed]
    names = discrete.counts.schema.names
    for place in places:
        if names[plan.attributes[place]] == options.root:  # an edge that gives it no parent
            candidates.append(_Edge((DISCRETE, place), 0.0, 0))
            weights = np.append(weights, np.inf)
    taken = {}
    for position in maximum_spanning_forest([edge.ends for edge in candidates], weights):
        taken[frozenset(candidates[position].ends)] = candidates[position]
    roots = _roots(places, edges, discrete.relevance[list(chosen)], options)
    above = orient(map(tuple, taken), [DISCRETE, *roots])
    del above[DISCRETE]
    nodes = []
    for place, parents in above.items():
        edge = taken.get(frozenset([place, *parents]))
        nodes.append(_node(estimates, place, edge))
    return GaussianNetwork(tuple(nodes))


def _possible_edges(
    estimates: Estimates, places: Sequence[int], discrete: Dependence
) -> list[_Edge]:
    rows = discrete.counts.rows
    gains = estimates.given_numbers.gains
    between = np.maximum(gains + gains.T, 0) / (2 * rows)  # only smoothing makes the two differ
    edges = [_Edge(pair, float(between[pair]), 1) for pair in combinations(places, 2)]
    for parent, size in estimates.moments.plan.parents:
        if parent not in discrete.attributes:
            continue
        information = np.maximum(estimates.given_levels(parent).gains.sum(axis=0), 0) / rows
        for place in places:
            parameters = 2 * (size - 1)  # a mean and a variance for each further level
            edges.append(_Edge((DISCRETE, place), float(information[place]), parameters, parent))
    return edges


def _roots(
    places: Sequence[int], edges: Sequence[_Edge], relevance: np.ndarray, options: Options
) -> list[int]:
    """The order in which attributes become the root of a tree without a discrete parent."""
    merits: Mapping[int, float] = dict(zip(places, relevance, strict=True))
    if options.root_by == "cmi":
        summed = dict.fromkeys([DISCRETE, *places], 0.0)
        for edge in edges:
            for end in edge.ends:
                summed[end] += edge.information
        merits = summed
    order = ranked(np.array([merits[place] for place in places]))
    return [places[position] for position in order]


def _node(estimates: Estimates, place: int, edge: _Edge | None) -> GaussianNode:
    plan = estimates.moments.plan
    alone = estimates.alone(place)
    own = (plan.attributes[place], plan.limits[place], estimates.moments.centres[:, place], alone)
    if edge is not None and edge.discrete_parent is not None:
        normals = estimates.given_levels(edge.discrete_parent).of(place, slice(None))
        return GaussianNode(*own, edge.discrete_parent, normals, edge.information)
    if edge is None or DISCRETE in edge.ends:
        return GaussianNode(*own, None, alone)
    (parent,) = set(edge.ends) - {place}
    normals = estimates.given_numbers.of(place, slice(parent, parent + 1))
    return GaussianNode(*own, plan.attributes[parent], normals, edge.information)
