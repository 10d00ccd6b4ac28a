"""Orders in which to sum attributes out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from .counts import Scope

# The attributes in the order in which they are summed out, each with the later ones that it is
# then joined to, in that same order.
Order = dict[int, list[int]]


def in_turn(cliques: Sequence[Scope]) -> Order:
    """The order of the cliques that `graph.elimination_order` gave."""
    turns = {clique[0]: turn for turn, clique in enumerate(cliques)}
    return {node: sorted(later, key=turns.__getitem__) for node, *later in cliques}


def ending_with(last: int, cliques: Sequence[Scope]) -> Order:
    """An order that needs no larger tables than these cliques, and ends with a chosen node.

    It is a maximum cardinality search from that node, backwards (Tarjan and Yannakakis 1984).
    """
    joined: dict[int, set[int]] = defaultdict(set)
    for node, *later in cliques:
        for other in later:
            joined[node].add(other)
            joined[other].add(node)
    waiting: Order = {clique[0]: [] for clique in cliques}  # each with its visited neighbours
    visited: Order = {}
    node = last
    while True:
        visited[node] = waiting.pop(node)
        if not waiting:
            return dict(reversed(visited.items()))
        for other in joined[node] & waiting.keys():
            waiting[other].insert(0, node)
        node = max(waiting, key=lambda each: len(waiting[each]))
