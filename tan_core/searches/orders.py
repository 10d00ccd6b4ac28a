"""Networks as orders of their nodes.

Given an order, each node takes its best candidate family among the nodes before it, and no cycle
can arise. Moving one node in the order can turn many arcs at once, so it leads out of most of the
places where moves of single arcs are stuck.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from .node_sets import Dag, NodeSet, members, only, parents_first
from .scores import UNKNOWN, Scores

Choice = tuple[float, NodeSet]  # a family's score, and its parents
NO_CHOICE = (UNKNOWN, 0)


class Choices:
    """Each node's candidate families as they are known now, the best first."""

    def __init__(self, scores: Scores) -> None:
        self.space = scores.space
        self.of_child: list[list[Choice]] = []
        self.with_parent: list[dict[int, list[Choice]]] = []  # by child, then by one parent
        for candidates in scores.candidates:
            ranked = [(score, parents) for parents, score in candidates.items()]
            ranked.sort(key=_best_then_smallest)
            with_parent = defaultdict(list)
            for choice in ranked:
                for parent in members(choice[1]):
                    with_parent[parent].append(choice)
            self.of_child.append(ranked)
            self.with_parent.append(with_parent)


class Ordering:
    """An order, with the best family of each node. Required parents are moved ahead."""

    def __init__(self, choices: Choices, order: Sequence[int]) -> None:
        self._choices = choices
        self.order = parents_first(choices.space.required, order)
        self._chosen = [NO_CHOICE] * len(order)
        self._choose(0, len(order))

    @property
    def score(self) -> float:
        """The score of its network."""
        return sum(score for score, _ in self._chosen)

    @property
    def dag(self) -> Dag:
        """Its network."""
        return tuple(parents for _, parents in self._chosen)

    def gains(self, node: int) -> list[float]:
        """What the network gains if the node moves to each position."""
        position = self.order.index(node)
        others = self.order[:position] + self.order[position + 1 :]
        earlier = [0, *accumulate(map(only, others))]  # the nodes before each position
        gains = self._own_gains(node, earlier)
        passed = 0.0
        for place in reversed(range(position)):  # those that it overtakes may take it as a parent
            other = others[place]
            offers = self._choices.with_parent[other].get(node)
            if offers and offers[0][0] > self._chosen[other][0]:
                score, _ = _first_within(offers, earlier[place] | only(node))
                passed += max(score - self._chosen[other][0], 0)
            gains[place] += passed
        passed = 0.0
        for place in range(position, len(others)):  # those that it falls behind must do without it
            other = others[place]
            score_now, parents = self._chosen[other]
            if parents & only(node):
                score, _ = _first_within(self._choices.of_child[other], earlier[place])
                passed += score - score_now
            gains[place + 1] += passed
        return gains

    def move(self, node: int, position: int) -> None:
        """Put the node at this position."""
        before = self.order.index(node)
        self.order.insert(position, self.order.pop(before))
        self._choose(min(before, position), max(before, position) + 1, moved=node)

    def climb(self, patience: int = 1) -> None:
        """Sweep until so many sweeps in a row have gained nothing."""
        idle_sweeps = 0
        while idle_sweeps < patience:
            before = self.score
            self.sweep()
            idle_sweeps = 0 if self.score > before else idle_sweeps + 1

    def sweep(self, slack: float = 0.0) -> None:
        """Move each node to its best position, or to any within `slack` of the best.

        So it drifts through equivalent networks, from some of which a way leads further up.
        """
        space = self._choices.space
        draws = space.random.random(len(self.order)).tolist()
        for node, draw in zip(space.shuffled(), draws, strict=True):
            gains = self.gains(node)
            enough = max(gains) - slack
            tied = [position for position, gain in enumerate(gains) if gain >= enough]
            self.move(node, tied[int(draw * len(tied))])

    def _own_gains(self, node: int, earlier: list[NodeSet]) -> list[float]:
        """From the last position back, the node's best family can only move down its list."""
        gains = []
        ranked = iter(self._choices.of_child[node])
        score, parents = next(ranked)
        for allowed in reversed(earlier):
            while parents & ~allowed:
                score, parents = next(ranked, NO_CHOICE)
            gains.append(score - self._chosen[node][0])
        return gains[::-1]

    def _choose(self, start: int, stop: int, moved: int | None = None) -> None:
        """Choose the families of the nodes at these positions, or of those that a move affects."""
        earlier = sum(map(only, self.order[:start]))
        for node in self.order[start:stop]:
            if moved is None or moved == node or moved in self._choices.with_parent[node]:
                self._chosen[node] = _first_within(self._choices.of_child[node], earlier)
            earlier |= only(node)


def _first_within(ranked: list[Choice], allowed: NodeSet) -> Choice:
    barred = ~allowed
    for choice in ranked:
        if not choice[1] & barred:
            return choice
    return NO_CHOICE


def _best_then_smallest(choice: Choice) -> tuple[float, int, NodeSet]:
    score, parents = choice
    return -score, parents.bit_count(), parents
