"""Sets of nodes as the bits of an integer, and networks made of them.

A search holds some hundred thousand sets and compares them in its inner loops, for which Python's
own sets are too large and slow. Node i is in a set if bit i is on: `a | b` is the union, `a & b`
the intersection, `a & ~b` the difference, and `a ^ only(i)` adds or removes node i.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

NodeSet = int
Family = tuple[int, NodeSet]  # a child and its parents
Dag = tuple[NodeSet, ...]  # the parents of each node


def only(node: int) -> NodeSet:
    """The set of one node."""
    return 1 << node


def set_of(nodes: Iterable[int]) -> NodeSet:
    """The set of these nodes."""
    found = 0
    for node in nodes:
        found |= 1 << node
    return found


def members(nodes: NodeSet) -> list[int]:
    """The nodes of a set, ascending."""
    found = []
    while nodes:
        lowest = nodes & -nodes
        found.append(lowest.bit_length() - 1)
        nodes ^= lowest
    return found


def reached(steps: Sequence[NodeSet], start: NodeSet, avoiding: NodeSet = 0) -> NodeSet:
    """`start` and all that it leads to, where `steps` gives the nodes one step from each node.

    With a network's parents for steps, these are the ancestors.
    """
    found = start
    newest = start
    while newest:
        further = 0
        for node in members(newest):
            further |= steps[node]
        newest = further & ~found & ~avoiding
        found |= newest
    return found


def closes_cycle(dag: Sequence[NodeSet], parent: int, child: int) -> bool:
    """Whether a path leads from `child` to `parent`."""
    return bool(reached(dag, only(parent)) & only(child))


def toggled(dag: Dag, parent: int, child: int) -> Dag:
    """The network with this arc added, or removed if it was there."""
    changed = list(dag)
    changed[child] ^= only(parent)
    return tuple(changed)


def parents_first(dag: Dag, preferred: Iterable[int]) -> list[int]:
    """The preferred order of all nodes, with ancestors moved ahead of their descendants."""
    order: list[int] = []
    placed = 0

    def place(node: int) -> None:
        nonlocal placed
        if not placed & only(node):
            placed |= only(node)
            for parent in members(dag[node]):
                place(parent)
            order.append(node)

    for node in preferred:
        place(node)
    return order
