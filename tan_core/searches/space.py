"""The networks that a search may choose from."""

from __future__ import annotations

import math

import numpy as np

from ..counts import MAX_TABLE_CELLS, Scope
from ..dependence import Dependence
from ..errors import TanError
from ..kinds import SEARCHES
from ..options import Options
from ..schema import CLASS
from .node_sets import Dag, NodeSet, closes_cycle, members, only, toggled


class Space:
    """The nodes, and the limits on their parents.

    Nodes are numbered from 0: the chosen attributes, then the class, as are the axes of a table.
    """

    def __init__(self, dependence: Dependence, options: Options) -> None:
        self.dependence = dependence
        self.counts = dependence.counts
        self.in_schema = [*sorted(dependence.attributes), CLASS]  # what the model calls each node
        self.nodes = range(len(self.in_schema))
        self.class_node = self.nodes[-1]
        self.sizes = [self.counts.schema.variable(node).size for node in self.in_schema]
        self.random = np.random.default_rng(options.seed)
        self.max_parents = len(self.nodes)
        if "max_parents" in SEARCHES[options.search]:
            self.max_parents = options.max_parents
        self.forbidden = [only(node) for node in self.nodes]  # the parents that each may not have
        for edge in options.forbid_edge:
            ends = self.named(edge)
            if len(ends) == 2:
                parent, child = ends
                self.forbidden[child] |= only(parent)
        self.required: Dag = (0,) * len(self.nodes)  # the network of the required edges alone
        for edge in sorted(set(options.require_edge)):
            self._require(edge)

    def named(self, names: list[str] | tuple[str, ...]) -> list[int]:
        """The nodes with these names, but for attributes that selection has left out."""
        positions = [self.counts.schema.node(name) for name in names]
        return [self.in_schema.index(each) for each in positions if each in self.in_schema]

    def allows(self, child: int, parents: NodeSet) -> bool:
        """Whether a family keeps to the required and forbidden edges and the parent limit."""
        return (
            parents.bit_count() <= self.max_parents
            and not parents & self.forbidden[child]
            and not self.required[child] & ~parents
        )

    def may_add(self, dag: Dag, parent: int, child: int) -> bool:
        """Whether the network stays within every limit with this arc."""
        parents = dag[child] | only(parent)
        return (
            self.allows(child, parents)
            and self.is_countable(parents | only(child))
            and not closes_cycle(dag, parent, child)
        )

    def cells(self, nodes: NodeSet) -> int:
        """How many combinations of levels these nodes have."""
        return math.prod([self.sizes[node] for node in members(nodes)])

    def is_countable(self, nodes: NodeSet) -> bool:
        """Whether the table of these nodes is small enough. Every count is also by class."""
        is_always_counted = (nodes & ~only(self.class_node)).bit_count() <= 1
        return is_always_counted or self.cells(nodes | only(self.class_node)) <= MAX_TABLE_CELLS

    def scope(self, nodes: NodeSet) -> Scope:
        """The attributes among these nodes."""
        return tuple([self.in_schema[node] for node in members(nodes & ~only(self.class_node))])

    def shuffled(self) -> list[int]:
        """The nodes in a random order."""
        return [int(node) for node in self.random.permutation(len(self.nodes))]

    def _require(self, edge: tuple[str, str]) -> None:
        parent, child = self.named(edge)
        if not self.may_add(self.required, parent, child):
            raise TanError(
                f"the required edge {' -> '.join(edge)} is forbidden, closes a cycle, or exceeds "
                "max_parents or the table size limit"
            )
        self.required = toggled(self.required, parent, child)
