"""Simulated annealing over orders of the nodes."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..options import Options
from .node_sets import Dag, parents_first
from .orders import Choices, Ordering
from .rounds import from_each_start
from .scores import Scores
from .space import Space

# Temperatures are in nats, as scores are, and scores grow with the rows. So the first is this share
# of what a node gains from its parents on average: hot enough to turn arcs, not to lose them all.
FIRST_SHARE = 0.1
# The last is this share of the first, by when a loss is hardly ever accepted.
COOLING = 0.01
LEAST_TEMPERATURE = 1.0  # for a network in which parents gain next to nothing


def search(space: Space, options: Options) -> Dag:
    """Climb, anneal, and climb again from any better network that annealing came by."""
    scores = Scores(space, options)
    return from_each_start(scores, options, partial(_anneal, scores, options.sweeps))


def _anneal(scores: Scores, sweeps: int, choices: Choices, dag: Dag) -> Dag:
    """In a sweep each node moves to a position drawn in proportion to exp(score / temperature)."""
    space = scores.space
    best = dag
    best_score = scores.of_network(dag)
    mean_gain = (best_score - scores.of_network(space.required)) / len(dag)
    first = max(FIRST_SHARE * mean_gain, LEAST_TEMPERATURE)
    ordering = Ordering(choices, parents_first(dag, space.nodes))
    for temperature in np.geomspace(first, first * COOLING, sweeps):
        for node in space.shuffled():
            # The greatest of scores with Gumbel noise is such a draw, and cannot overflow.
            noise = space.random.gumbel(scale=temperature, size=len(dag))
            ordering.move(node, int(np.argmax(noise + ordering.gains(node))))
            if ordering.score > best_score:
                best = ordering.dag
                best_score = ordering.score
    ordering.climb()
    return ordering.dag if ordering.score > best_score else best
