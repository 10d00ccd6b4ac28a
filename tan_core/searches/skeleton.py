"""Which nodes are adjacent, by tests of independence: the first half of PC-stable."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, islice

from ..independence import GSquared, g_squared
from .node_sets import NodeSet, members, only, set_of
from .space import Space
from .tables import Tables

Question = tuple[NodeSet, NodeSet]  # two nodes, and the nodes that are given

# Where everything depends on everything, the sets to try grow as a power of the nodes. So each end
# of an edge offers at most this many of one size, made of its strongest neighbours.
MOST_SETS = 60
# So many questions are in memory, and share a pass, at a time.
QUESTIONS_AT_ONCE = 200_000


class Skeleton:
    """Starts with every edge, and removes those whose ends some set of neighbours separates.

    All tests with sets of one size use the neighbours from before any of them. So the result does
    not depend on the order of the columns, and one pass serves them all.
    """

    def __init__(self, space: Space, significance: float) -> None:
        self.space = space
        self.log_significance = math.log(significance)
        self.adjacent = [0] * len(space.nodes)
        self.separators: dict[NodeSet, NodeSet] = {}  # for two nodes, the set of highest p-value
        self._log_p: dict[NodeSet, float] = defaultdict(lambda: -math.inf)  # the highest so far
        self._tables = Tables(space)
        for child in space.nodes:
            for parent in members(~space.forbidden[child] & set_of(space.nodes)):
                if space.is_countable(only(parent) | only(child)):
                    self.adjacent[child] |= only(parent)
                    self.adjacent[parent] |= only(child)
        # The parents of one of them separate any two nodes that are not adjacent.
        for size in range(min(space.max_parents, len(space.nodes)) + 1):
            self._remove_separated(size)

    def strongest_first(self, node: int, others: NodeSet) -> list[int]:
        """Other nodes, by how far the tests were from separating each from this one."""
        return sorted(members(others), key=lambda other: self._log_p[only(node) | only(other)])

    def answers(self, questions: Iterable[Question]) -> Iterator[tuple[Question, GSquared]]:
        """Each question with its test, but for those whose tables would be too large."""
        waiting = iter(questions)
        while batch := set(islice(waiting, QUESTIONS_AT_ONCE)):
            by_table = defaultdict(list)
            for pair, given in sorted(batch):
                by_table[pair | given].append((pair, given))
            for nodes, table in self._tables.of(filter(self.space.is_countable, by_table)):
                in_table = members(nodes)
                for pair, given in by_table[nodes]:
                    axes = [in_table.index(node) for node in members(given) + members(pair)]
                    turned = table.transpose(axes)
                    yield (pair, given), g_squared(turned.reshape(-1, *turned.shape[-2:]))

    def _remove_separated(self, size: int) -> None:
        separated = set()
        for (pair, given), test in self.answers(self._questions(size)):
            # Given nodes that fix one of the two leave nothing to test. Were that independence,
            # a column and its copy would each cut the other off from everything.
            if given and not test.freedom:
                continue
            if test.log_p > self._log_p[pair]:
                self._log_p[pair] = test.log_p
                if test.log_p > self.log_significance:
                    self.separators[pair] = given
                    separated.add(pair)
        for pair in separated:
            first, second = members(pair)
            self.adjacent[first] &= ~pair
            self.adjacent[second] &= ~pair

    def _questions(self, size: int) -> Iterator[Question]:
        required = self.space.required
        ranked = [self.strongest_first(node, self.adjacent[node]) for node in self.space.nodes]
        most = len(ranked)
        while math.comb(most, size) > MOST_SETS:
            most -= 1
        for node, neighbours in enumerate(ranked):
            for other in neighbours:
                if required[node] & only(other) or required[other] & only(node):
                    continue
                offered = [each for each in neighbours if each != other][:most]
                for given in combinations(offered, size):
                    yield only(node) | only(other), set_of(given)
