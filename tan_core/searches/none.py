"""No search: a structure that is given as required edges."""

from __future__ import annotations

from ..options import Options
from .node_sets import Dag
from .space import Space


def search(space: Space, options: Options) -> Dag:
    """The required edges and no others."""
    return space.required
