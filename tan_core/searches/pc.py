"""PC-stable: edges from tests of independence, and their directions from colliders."""

from __future__ import annotations

from collections import defaultdict
from itertools import combinations

from ..options import Options
from .node_sets import Dag, members, only, toggled
from .patterns import Pattern
from .skeleton import Skeleton
from .space import Space


def search(space: Space, options: Options) -> Dag:
    """A network that agrees with the tests. Where they conflict, the stronger evidence wins."""
    skeleton = Skeleton(space, options.significance)
    pattern = Pattern.undirected(skeleton.adjacent, space)
    # The arcs so far. They are kept apart from the pattern, in which constraints may form a cycle.
    dag = space.required
    for child in space.nodes:
        for parent in skeleton.strongest_first(child, pattern.parents[child]):
            dag = _with_arcs(space, dag, [parent], child)
    for first, second, middle in _colliders(skeleton):
        dag = _with_arcs(space, dag, [first, second], middle)

    pattern.parents = list(dag)
    for child, parents in enumerate(dag):
        for parent in members(parents):
            pattern.direct(parent, child)
    order, _ = pattern.order()
    earlier = 0
    for child in order:
        for parent in skeleton.strongest_first(child, pattern.neighbours[child] & earlier):
            dag = _with_arcs(space, dag, [parent], child)
        earlier |= only(child)
    return dag


def _colliders(skeleton: Skeleton) -> list[tuple[int, int, int]]:
    """Two separated nodes and a common neighbour that joins them again if given; surest first."""
    middles = defaultdict(list)
    for middle, around in enumerate(skeleton.adjacent):
        for first, second in combinations(members(around), 2):
            pair = only(first) | only(second)
            separator = skeleton.separators.get(pair)
            if separator is not None and not separator & only(middle):
                middles[pair, separator | only(middle)].append(middle)
    found = []
    for (pair, given), test in skeleton.answers(middles):
        if test.log_p <= skeleton.log_significance:
            first, second = members(pair)
            found += [(test.log_p, first, second, middle) for middle in middles[pair, given]]
    return [(first, second, middle) for _, first, second, middle in sorted(found)]


def _with_arcs(space: Space, dag: Dag, parents: list[int], child: int) -> Dag:
    """The network with arcs from all these parents, or as it was if any breaks a limit."""
    result = dag
    for parent in parents:
        if result[child] & only(parent):
            continue
        if not space.may_add(result, parent, child):
            return dag
        result = toggled(result, parent, child)
    return result
