"""A super-parent one-dependence estimator: one attribute is a parent of all the others."""

from __future__ import annotations

from ..counts import MAX_TABLE_CELLS
from ..dependence import Dependence
from ..options import Options
from ..structure import Network
from .edges import roots


def learn(dependence: Dependence, options: Options) -> list[Network]:
    return [Network.augmented(star(dependence, roots(dependence, options)[0]))]


def star(dependence: Dependence, centre: int) -> dict[int, tuple[int, ...]]:
    cells = dependence.counts.cells
    return {
        a: (centre,) if a != centre and cells((a, centre)) <= MAX_TABLE_CELLS else ()
        for a in dependence.attributes
    }
