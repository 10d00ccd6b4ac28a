"""Greedy equivalence search: adding, then deleting, the best arc of any equivalent network."""

from __future__ import annotations

import numpy as np

from ..options import Options
from .node_sets import Dag, NodeSet, closes_cycle, members, only, reached, toggled
from .patterns import Pattern
from .rounds import explore, settle
from .scores import UNKNOWN, Scores
from .space import Space


def search(space: Space, options: Options) -> Dag:
    """Both phases after each pass, until nothing is new. A climb then turns what arcs it can."""
    scores = Scores(space, options)
    dag = space.required
    explore(scores, [dag])
    while True:
        dag = _phase(scores, dag, is_adding=True)
        dag = _phase(scores, dag, is_adding=False)
        if not explore(scores, [dag]):
            break
    return settle(scores, [dag])[0]


def _phase(scores: Scores, dag: Dag, is_adding: bool) -> Dag:
    while True:
        better = _step(scores, Pattern.of_network(dag, scores.space), is_adding)
        if better is None:
            return dag
        dag = better


def _step(scores: Scores, pattern: Pattern, is_adding: bool) -> Dag | None:
    """The result of the known addition, or deletion, that gains most; None if none gains."""
    families = []
    for child, parents in pattern.families(scores.space):
        if scores.of_family(child, parents) != UNKNOWN:
            families.append((child, parents))
    gains = np.array([scores.gains(*family) for family in families]).ravel()
    offered = np.flatnonzero(gains > 0)
    downward = _steps_down(pattern)
    for position in offered[np.argsort(-gains[offered], kind="stable")].tolist():
        which, other = divmod(position, len(pattern.parents))
        child, parents = families[which]
        if is_adding:
            # Whatever the child leads to, other than through its parents, would close a cycle.
            barred = pattern.adjacent[child] | reached(downward, only(child), avoiding=parents)
        else:
            barred = ~parents
        if barred & only(other):
            continue
        dag = _member_with(pattern, child, parents)
        if dag is not None and not (is_adding and closes_cycle(dag, other, child)):
            return toggled(dag, other, child)
    return None


def _steps_down(pattern: Pattern) -> list[NodeSet]:
    """Each node's children and neighbours."""
    return [
        around & ~above for around, above in zip(pattern.adjacent, pattern.parents, strict=True)
    ]


def _member_with(pattern: Pattern, child: int, parents: NodeSet) -> Dag | None:
    """An equivalent network in which the child has just these parents."""
    narrowed = pattern.copy()
    for neighbour in members(pattern.neighbours[child]):
        if parents & only(neighbour):
            narrowed.direct(neighbour, child)
        else:
            narrowed.direct(child, neighbour)
    return narrowed.member()
