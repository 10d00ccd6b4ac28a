"""Hill climbing, by moves of one arc and moves of one node in the network's order."""

from __future__ import annotations

from ..options import Options
from .node_sets import Dag
from .rounds import from_each_start
from .scores import Scores
from .space import Space


def search(space: Space, options: Options) -> Dag:
    """A network that no such move improves."""
    return from_each_start(Scores(space, options), options)
