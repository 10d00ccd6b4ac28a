"""Moves that add, delete or reverse one arc."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .node_sets import Dag, NodeSet, closes_cycle, members, only, toggled
from .scores import UNKNOWN, Scores


class Move(NamedTuple):
    """A change to the arc between two nodes."""

    gain: float
    ends: NodeSet
    result: Dag


def best_moves(scores: Scores, dag: Dag, above: float = UNKNOWN) -> Iterator[Move]:
    """The known moves that close no cycle and gain more than `above`, the best first."""
    toggles = np.array([scores.gains(child, parents) for child, parents in enumerate(dag)])
    reversals = np.full_like(toggles, UNKNOWN)
    for child, parents in enumerate(dag):
        for parent in members(parents):
            reversals[child, parent] = toggles[child, parent] + toggles[parent, child]
    gains = np.stack([toggles, reversals]).ravel()
    offered = np.flatnonzero(gains > above)
    for position in offered[np.argsort(-gains[offered], kind="stable")]:
        is_reversal, arc = divmod(int(position), toggles.size)
        child, parent = divmod(arc, len(dag))
        result = toggled(dag, parent, child)
        if is_reversal:
            if closes_cycle(result, child, parent):
                continue
            result = toggled(result, child, parent)
        elif result[child] & only(parent) and closes_cycle(dag, parent, child):
            continue
        yield Move(float(gains[position]), only(parent) | only(child), result)


def climb_arcs(scores: Scores, dag: Dag) -> Dag:
    """Make the best known move until none gains."""
    while True:
        move = next(best_moves(scores, dag, above=0), None)
        following = move.result if move else _away_from_class(scores, dag)
        if following == dag:
            return dag
        dag = following


def _away_from_class(scores: Scores, dag: Dag) -> Dag:
    """Turn round an arc into the class if that loses nothing: a classifier's arcs leave it."""
    class_node = scores.space.class_node
    for parent in members(dag[class_node]):
        is_covered = dag[class_node] == dag[parent] | only(parent)
        turned = toggled(toggled(dag, parent, class_node), class_node, parent)
        if is_covered and scores.of_network(turned) >= scores.of_network(dag):
            return turned
    return dag
