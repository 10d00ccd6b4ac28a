"""Tabu search: walking on from a summit, downhill if need be, without stepping straight back."""

from __future__ import annotations

from collections import deque
from functools import partial

from ..options import Options
from .arcs import best_moves
from .node_sets import Dag, NodeSet
from .orders import Choices
from .rounds import from_each_start
from .scores import Scores
from .space import Space

# A walk ends when its list has been renewed this often without a better network.
RENEWALS = 10


def search(space: Space, options: Options) -> Dag:
    """Climb, walk, and climb again from any better network that the walk came by."""
    scores = Scores(space, options)
    return from_each_start(scores, options, partial(_walk, scores, options.tabu_length))


def _walk(scores: Scores, length: int, choices: Choices, dag: Dag) -> Dag:
    """Always make the best move, but leave the latest arcs alone unless that sets a record."""
    tabu: deque[NodeSet] = deque(maxlen=length)
    best = dag
    below_best = 0.0
    steps_since_best = 0
    while steps_since_best < RENEWALS * length:
        for move in best_moves(scores, dag):
            if move.ends not in tabu or move.gain > below_best:
                break
        else:
            return best
        dag = move.result
        tabu.append(move.ends)
        below_best -= move.gain
        steps_since_best += 1
        if below_best < 0:
            best = dag
            below_best = 0.0
            steps_since_best = 0
    return best
