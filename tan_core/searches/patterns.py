"""Graphs with both arcs and undirected edges, which stand for sets of equivalent networks.

Networks are equivalent, and fit any data alike, if they have the same edges and the same colliders.
A collider is a node with two parents that are not adjacent.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .node_sets import Dag, Family, NodeSet, members, only
from .space import Space


@dataclass
class Pattern:
    """For each node, its parents, and its neighbours by edges that have no direction yet."""

    adjacent: Sequence[NodeSet]  # by an edge of either sort
    parents: list[NodeSet]
    neighbours: list[NodeSet]

    @classmethod
    def undirected(cls, adjacent: Sequence[NodeSet], space: Space) -> Pattern:
        """These edges, directed only where a required or forbidden edge leaves no choice."""
        pattern = cls(adjacent, [0] * len(adjacent), list(adjacent))
        for child in space.nodes:
            for parent in members(adjacent[child]):
                if space.required[child] & only(parent) or space.forbidden[parent] & only(child):
                    pattern.direct(parent, child)
        return pattern

    @classmethod
    def of_network(cls, dag: Dag, space: Space) -> Pattern:
        """The arcs that all allowed networks equivalent to this one share."""
        adjacent = list(dag)
        for child, parents in enumerate(dag):
            for parent in members(parents):
                adjacent[parent] |= only(child)
        pattern = cls.undirected(adjacent, space)
        for child, parents in enumerate(dag):
            for parent in members(parents):
                if parents & ~adjacent[parent] & ~only(parent):
                    pattern.direct(parent, child)
        pattern.direct_implied()
        return pattern

    def copy(self) -> Pattern:
        """A pattern whose edges can be directed without changing this one."""
        return Pattern(self.adjacent, list(self.parents), list(self.neighbours))

    def direct(self, parent: int, child: int) -> None:
        """Make an edge an arc."""
        self.parents[child] |= only(parent)
        self.neighbours[child] &= ~only(parent)
        self.neighbours[parent] &= ~only(child)

    def direct_implied(self) -> None:
        """Direct each edge whose other direction would force a cycle or a new collider."""
        has_changed = True
        while has_changed:
            has_changed = False
            for child in range(len(self.parents)):
                for parent in members(self.neighbours[child]):
                    if self._is_implied(parent, child):
                        self.direct(parent, child)
                        has_changed = True

    def is_clique(self, nodes: NodeSet) -> bool:
        """Whether every two of these nodes are adjacent."""
        return not any(nodes & ~self.adjacent[node] & ~only(node) for node in members(nodes))

    def families(self, space: Space) -> Iterator[Family]:
        """The allowed families of its networks: a node's parents and any clique of neighbours."""
        for child in space.nodes:
            cliques = [0]
            for neighbour in members(self.neighbours[child]):
                for clique in list(cliques):
                    if not clique & ~self.adjacent[neighbour]:
                        cliques.append(clique | only(neighbour))
            for clique in cliques:
                parents = self.parents[child] | clique
                if space.allows(child, parents) and space.is_countable(parents | only(child)):
                    yield child, parents

    def order(self) -> tuple[list[int], bool]:
        """An order along which to direct the edges, and whether it adds no collider.

        It is built from the end, as by Dor and Tarsi, with the class as early as it can be.
        The arcs must form no cycle, or else the order is cut short.
        """
        left = list(range(len(self.parents)))
        remaining = only(len(left)) - 1
        backwards: list[int] = []
        is_faithful = True
        while left:
            with_children = 0
            for node in left:
                with_children |= self.parents[node]
            childless = members(remaining & ~with_children)
            if not childless:
                return backwards[::-1], False
            last = next((node for node in childless if self._may_be_last(node, remaining)), None)
            if last is None:
                last = childless[0]
                is_faithful = False
            backwards.append(last)
            left.remove(last)
            remaining ^= only(last)
        return backwards[::-1], is_faithful

    def member(self) -> Dag | None:
        """One of the networks that it stands for, if there is any."""
        order, is_faithful = self.order()
        if not is_faithful:
            return None
        dag = [0] * len(order)
        earlier = 0
        for node in order:
            dag[node] = self.adjacent[node] & earlier
            earlier |= only(node)
        return tuple(dag)

    def _may_be_last(self, node: int, remaining: NodeSet) -> bool:
        around = self.adjacent[node] & remaining
        for neighbour in members(self.neighbours[node] & remaining):
            if around & ~self.adjacent[neighbour] & ~only(neighbour):
                return False
        return True

    def _is_implied(self, parent: int, child: int) -> bool:
        """Meek's four rules, in turn."""
        apart_from_child = ~self.adjacent[child] & ~only(child)
        if self.parents[parent] & apart_from_child:
            return True
        if any(self.parents[between] & only(parent) for between in members(self.parents[child])):
            return True
        if not self.is_clique(self.parents[child] & self.neighbours[parent]):
            return True
        for between in members(self.parents[child] & self.adjacent[parent]):
            if self.parents[between] & self.neighbours[parent] & apart_from_child:
                return True
        return False
