"""Running a search in rounds of one pass each, from one start or several."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..options import Options
from .arcs import climb_arcs
from .node_sets import Dag, Family, parents_first
from .orders import Choices, Ordering
from .patterns import Pattern
from .scores import Scores

# Looks for a better network than the one given, among the families that are known.
Proposal = Callable[[Choices, Dag], Dag]

# Sweeps without a gain before a climb ends. Drifting to the equivalent network from which a move
# gains can take several steps, each by chance.
PATIENCE = 10
# K2 scores equivalent networks a little apart, which would stop that drift. So it climbs again
# after some sweeps that overlook losses of up to SLACK times the logarithm of the rows.
LOOSE_SWEEPS = 20
SLACK = 5


def from_each_start(scores: Scores, options: Options, propose: Proposal | None = None) -> Dag:
    """The best network from the first start and the restarts, which share their passes."""
    space = scores.space
    explore(scores, [space.required])
    first = _random_networks(scores, 1) if options.random_start else [space.required]
    found = settle(scores, first, propose)
    found += settle(scores, _random_networks(scores, options.restarts), propose)
    return max(found, key=scores.of_network)


def settle(scores: Scores, dags: Sequence[Dag], propose: Proposal | None = None) -> list[Dag]:
    """Improve networks and count their surroundings in turn, until there is nothing new to count.

    No addition, deletion or reversal of an arc improves what comes out.
    """
    found = list(dags)
    while found:
        choices = Choices(scores)
        found = [_climb(scores, choices, dag) for dag in dict.fromkeys(found)]
        if explore(scores, found):
            continue
        if propose is None:
            break
        # A proposal is the dearer step, and has most to choose from once climbing has ended.
        proposed = [_better(scores, dag, propose(choices, dag)) for dag in found]
        if proposed == found:
            break
        found = proposed
    return found


def explore(scores: Scores, dags: Sequence[Dag]) -> bool:
    """Count the surroundings of these networks and all equivalent ones. Was anything new?"""
    families: list[Family] = []
    for dag in dags:
        families += Pattern.of_network(dag, scores.space).families(scores.space)
    return scores.explore(families)


def _climb(scores: Scores, choices: Choices, dag: Dag) -> Dag:
    """Move arcs, then nodes in the network's order, then arcs again."""
    dag = _reordered(scores, choices, climb_arcs(scores, dag), loose_sweeps=0)
    if not scores.ties_equivalents:
        dag = _reordered(scores, choices, dag, LOOSE_SWEEPS)
    return climb_arcs(scores, dag)


def _reordered(scores: Scores, choices: Choices, dag: Dag, loose_sweeps: int) -> Dag:
    ordering = Ordering(choices, parents_first(dag, scores.space.nodes))
    for _ in range(loose_sweeps):
        ordering.sweep(SLACK * math.log1p(scores.space.counts.rows))
    ordering.climb(PATIENCE)
    return _better(scores, dag, ordering.dag)


def _better(scores: Scores, dag: Dag, proposed: Dag) -> Dag:
    return proposed if scores.of_network(proposed) > scores.of_network(dag) else dag


def _random_networks(scores: Scores, how_many: int) -> list[Dag]:
    """Each is the best known network that follows a random order."""
    if not how_many:
        return []
    choices = Choices(scores)
    return [Ordering(choices, scores.space.shuffled()).dag for _ in range(how_many)]
