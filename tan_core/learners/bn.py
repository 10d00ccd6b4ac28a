"""A general Bayesian network with the class as a node, found by one of the `searches`."""

from __future__ import annotations

from importlib import import_module

import numpy as np

from ..dependence import Dependence
from ..graph import TIE_DECIMALS
from ..options import Options
from ..searches.node_sets import members
from ..searches.space import Space
from ..structure import Network


def learn(dependence: Dependence, options: Options) -> list[Network]:
    """The network that the chosen search ends at."""
    space = Space(dependence, options)
    dependence.measure(None)  # every search starts from the pairs, which the model keeps too
    search = import_module(f"..searches.{options.search}", __package__).search
    dag = search(space, options)
    relevance = np.append(dependence.relevance, np.inf)  # the class, at -1, comes first

    def strongest_first(parent: int) -> tuple[float, int]:
        return -relevance[parent].round(TIE_DECIMALS), parent

    parents = {}
    for node in (space.class_node, *space.nodes[:-1]):
        above = [space.in_schema[parent] for parent in members(dag[node])]
        parents[space.in_schema[node]] = tuple(sorted(above, key=strongest_first))
    return [Network(parents)]
