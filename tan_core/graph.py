"""Graph algorithms. A directed graph maps each node to its parents."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from .schema import Floats

Parents = Mapping[int, tuple[int, ...]]
TIE_DECIMALS = 12  # weights that agree this far are tied: the rest is rounding noise


def ranked(weights: Floats) -> list[int]:
    """Positions from the greatest weight down; ties go to the earlier position."""
    order = np.argsort(-weights.round(TIE_DECIMALS), kind="stable")
    return [int(position) for position in order]


def maximum_spanning_forest(edges: Sequence[tuple[int, ...]], weights: Floats) -> list[int]:
    """The positions of the edges that Kruskal's algorithm takes."""
    leader = {node: node for edge in edges for node in edge}  # leads to the head of its tree

    def find(node: int) -> int:
        while leader[node] != node:
            leader[node] = leader[leader[node]]
            node = leader[node]
        return node

    taken = []
    for position in ranked(weights):
        first, second = map(find, edges[position])
        if first != second:
            leader[first] = second
            taken.append(position)
            if len(taken) == len(leader) - 1:
                break
    return taken


def orient(edges: Iterable[tuple[int, ...]], roots: Sequence[int]) -> dict[int, tuple[int, ...]]:
    """Direct each tree of a forest away from its earliest node in `roots`, which lists all."""
    neighbours = _neighbours(edges)
    parents: dict[int, tuple[int, ...]] = {}
    for root in roots:
        if root in parents:
            continue
        parents[root] = ()
        reached = [root]
        for node in reached:  # which grows meanwhile: a breadth-first walk
            for child in sorted(neighbours[node] - parents.keys()):
                parents[child] = (node,)
                reached.append(child)
    return parents


def ancestors(parents: Mapping[int, Collection[int]], nodes: Iterable[int]) -> set[int]:
    """The nodes and all that lead to them."""
    found = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            pending += parents.get(node, ())
    return found


def markov_blanket(parents: Parents, node: int) -> set[int]:
    """A node's parents, its children, and their other parents."""
    families = [(child, *above) for child, above in parents.items()]
    return _neighbours(families)[node]


def d_separated(parents: Parents, first: int, second: int, given: Collection[int]) -> bool:
    """Whether `given` cuts every path in the moral graph of the ancestors of all three."""
    relevant = ancestors(parents, [first, second, *given])
    moral = _neighbours((node, *parents.get(node, ())) for node in relevant)
    open_paths = {node: tuple(others - set(given)) for node, others in moral.items()}
    return second not in ancestors(open_paths, [first])


def elimination_order(
    scopes: Iterable[tuple[int, ...]], size: Callable[[int], int]
) -> list[tuple[int, ...]]:
    """Each node, then its neighbours when it is summed out: least fill first, then least size.

    Summing a node out joins all its neighbours. Its fill is the edges that this adds, and its size
    the cells of the table over those neighbours. `size` gives a node's number of levels.
    """
    neighbours = _neighbours(scopes)

    def cost(node: int) -> tuple[int, int, int]:
        around = neighbours[node]
        fill = sum(len(around - neighbours[other]) - 1 for other in around)
        return fill, math.prod(map(size, around)), node

    costs = {node: cost(node) for node in neighbours}
    cliques = []
    while costs:
        fill, _, node = min(costs.values())
        del costs[node]
        around = neighbours.pop(node)
        cliques.append((node, *sorted(around)))
        for other in around:
            neighbours[other] |= around
            neighbours[other] -= {node, other}
        stale = set(around)
        if fill:  # new edges also change the fill of whatever is next to their ends
            for other in around:
                stale |= neighbours[other]
        for other in stale:
            costs[other] = cost(other)
    return cliques


def _neighbours(cliques: Iterable[tuple[int, ...]]) -> defaultdict[int, set[int]]:
    """The undirected graph that joins every two nodes of each clique."""
    neighbours: defaultdict[int, set[int]] = defaultdict(set)
    for clique in cliques:
        for node in clique:
            neighbours.setdefault(node, set())
        for first, second in combinations(clique, 2):
            neighbours[first].add(second)
            neighbours[second].add(first)
    return neighbours
