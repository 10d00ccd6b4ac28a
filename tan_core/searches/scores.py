"""The scores of the families that have been counted so far.

A pass over the data is dear, so searches never count as they move. They move among the families
that are known, and then have the surroundings of wherever they arrived counted in one pass.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from ..criteria import parents_prior, penalty_per_parameter, table_term
from ..options import Options
from ..schema import Floats
from .node_sets import Dag, Family, NodeSet, members, only, set_of
from .space import Space
from .tables import Tables

UNKNOWN = -math.inf  # the score of a family that is not allowed, or not counted yet

# Terms are rounded to this many bits of the largest, which leaves 11 of a float's 53 for adding
# them up. Sums are then exact: equivalent networks tie, and no gain is mere rounding noise.
TERM_BITS = 42
# However few the rows, the penalty of a table at the size limit can come near this.
LARGEST_PENALTY = 2**24
# A small network has all its families counted at once: so few tables cost less than further passes.
FEW_TABLES = 600
FEW_CELLS = 2**20


class Scores:
    """A family's score is the term of all its nodes less the term of its parents.

    One number is kept for each set of nodes, and serves every family that can be made of them.
    """

    def __init__(self, space: Space, options: Options) -> None:
        self.space = space
        # For each child, the parents that score higher than with any one of them left out.
        self.candidates: list[dict[NodeSet, float]] = [{} for _ in space.nodes]
        self._criterion = options.chosen_score
        self.ties_equivalents = self._criterion != "k2"
        self._ess = options.ess
        self._rows = space.counts.rows
        self._tables = Tables(space)
        self._priors = [parents_prior(self._criterion, size) for size in space.sizes]
        self._terms: dict[int, dict[NodeSet, float]] = defaultdict(dict)  # by prior, then set
        self._measured: set[NodeSet] = set()  # whose families, with any node as child, are known
        self._explored: set[Family] = set()
        self._gains: dict[Family, Floats] = {}
        largest = self._rows * math.log(self._rows + 1) + LARGEST_PENALTY
        self._step = 2.0 ** (math.ceil(math.log2(largest)) - TERM_BITS)
        required = {parents | only(child) for child, parents in enumerate(space.required)}
        self.measure(required | _every_family_if_few(space))

    def of_family(self, child: int, parents: NodeSet) -> float:
        """The score of a child given its parents, or `UNKNOWN`."""
        whole = self._terms[1].get(parents | only(child))
        if whole is None or not self.space.allows(child, parents):
            return UNKNOWN
        above = self._terms[self._priors[child]].get(parents)
        return UNKNOWN if above is None else whole - above

    def of_network(self, dag: Dag) -> float:
        """The sum over a network's families."""
        return sum(self.of_family(child, parents) for child, parents in enumerate(dag))

    def gains(self, child: int, parents: NodeSet) -> Floats:
        """For each node, what a known family gains by taking it as a parent, or dropping it."""
        if (child, parents) not in self._gains:
            changed = [self.of_family(child, parents ^ only(node)) for node in self.space.nodes]
            self._gains[child, parents] = np.array(changed) - self.of_family(child, parents)
        return self._gains[child, parents]

    def explore(self, families: Iterable[Family]) -> bool:
        """Count the surroundings of these families in one pass. Was anything new?"""
        wanted: set[NodeSet] = set()
        for child, parents in set(families) - self._explored:
            self._explored.add((child, parents))
            wanted.update(self.surroundings(child, parents, self.space.nodes))
        return self.measure(wanted)

    def surroundings(
        self, child: int, parents: NodeSet, others: Iterable[int]
    ) -> Iterator[NodeSet]:
        """The nodes of a family as it is, with a parent fewer, and with one of `others` more."""
        space = self.space
        family = parents | only(child)
        yield family
        for parent in members(parents):
            yield family ^ only(parent)
        # No likelihood is above 1, so a family whose penalty alone exceeds this cannot be better.
        affordable = -self.of_family(child, parents)
        parameters = space.cells(parents) * (space.sizes[child] - 1)
        penalty = parameters * penalty_per_parameter(self._criterion, self._rows)
        for other in others:
            larger = family | only(other)
            if larger in self._measured or not space.allows(child, parents | only(other)):
                continue
            if penalty * space.sizes[other] <= affordable and space.is_countable(larger):
                yield larger

    def measure(self, node_sets: set[NodeSet]) -> bool:
        """Score every family that can be made of each set, in one pass. Was any set new?"""
        node_sets = node_sets - self._measured
        if not node_sets:
            return False
        lacking = defaultdict(set)  # the priors, for each set
        families = []
        for nodes in sorted(node_sets):
            if nodes not in self._terms[1]:
                lacking[nodes].add(1)
            for child in members(nodes):
                parents = nodes ^ only(child)
                families.append((child, parents))
                if parents not in self._terms[self._priors[child]]:
                    lacking[parents].add(self._priors[child])
        for nodes, table in self._tables.of(lacking):
            for prior in lacking[nodes]:
                term = table_term(table, self._criterion, self._rows, self._ess, prior)
                self._terms[prior][nodes] = round(term / self._step) * self._step
        self._measured |= node_sets
        self._gains.clear()
        for child, parents in families:
            self._consider(child, parents)
        return True

    def _consider(self, child: int, parents: NodeSet) -> None:
        score = self.of_family(child, parents)
        if score == UNKNOWN:
            return
        for parent in members(parents):
            if self.of_family(child, parents ^ only(parent)) >= score:
                return
        self.candidates[child][parents] = score


def _every_family_if_few(space: Space) -> set[NodeSet]:
    found: set[NodeSet] = set()
    cells = 0
    for size in range(1, min(space.max_parents + 1, len(space.nodes)) + 1):
        for nodes in map(set_of, combinations(space.nodes, size)):
            if space.is_countable(nodes):
                found.add(nodes)
            cells += space.cells(nodes | only(space.class_node))
            if len(found) > FEW_TABLES or cells > FEW_CELLS:
                return set()
    return found
