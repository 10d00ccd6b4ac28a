"""The K2 algorithm: each node takes parents greedily from those before it in an order."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import TanError
from ..options import Options
from .node_sets import Dag, NodeSet, members, only, parents_first, toggled
from .scores import Scores
from .space import Space


def search(space: Space, options: Options) -> Dag:
    """The named nodes lead. The class and the most relevant follow, or the rest at random."""
    named = space.named(options.order)
    relevant = map(space.in_schema.index, space.dependence.by_relevance())
    orders = [list(dict.fromkeys([*named, space.class_node, *relevant]))]
    if options.random_start:
        orders = [_random_order(space, named)]
    orders += [_random_order(space, named) for _ in range(options.restarts)]
    scores = Scores(space, options)
    return max(_follow(scores, orders), key=scores.of_network)


def _random_order(space: Space, named: list[int]) -> list[int]:
    return list(dict.fromkeys([*named, *parents_first(space.required, space.shuffled())]))


def _follow(scores: Scores, orders: list[list[int]]) -> list[Dag]:
    """No node's choice limits another's, so a pass serves the next parent of all, in all orders."""
    required = scores.space.required
    dags = [required] * len(orders)
    growing = []  # which network, which child, and the nodes that it may still take
    for which, order in enumerate(orders):
        for child, earlier in enumerate(_earlier_nodes(order)):
            if required[child] & ~earlier:
                raise TanError(
                    "a required edge runs against the K2 order: name its nodes in `order`"
                )
            growing.append((which, child, members(earlier & ~required[child])))
    while growing:
        wanted: set[NodeSet] = set()
        for which, child, offered in growing:
            wanted.update(scores.surroundings(child, dags[which][child], offered))
        scores.measure(wanted)
        still_growing = []
        for which, child, offered in growing:
            gains = scores.gains(child, dags[which][child])
            parent = max(offered, key=gains.item, default=None)
            if parent is not None and gains[parent] > 0:
                dags[which] = toggled(dags[which], parent, child)
                offered.remove(parent)
                still_growing.append((which, child, offered))
        growing = still_growing
    return dags


def _earlier_nodes(order: Sequence[int]) -> list[NodeSet]:
    earlier = [0] * len(order)
    so_far = 0
    for node in order:
        earlier[node] = so_far
        so_far |= only(node)
    return earlier
