"""A super-parent one-dependence estimator: one attribute is a parent of all the others."""

from __future__ import annotations

from ..counts import MAX_TABLE_CELLS
from ..dependence import Dependence
from ..options import Options
from ..structure import Network
from .edges import roots


def learn(dependence: Dependence, options: Options) -> list[Network]:
    """One star, around the preferred root."""
    centre = roots(dependence, options)[0]
    return [Network.augmented(star(dependence, centre))]


def star(dependence: Dependence, centre: int) -> dict[int, tuple[int, ...]]:
    """`centre` as the parent of every other attribute whose table with it is not too large."""
    parents: dict[int, tuple[int, ...]] = dict.fromkeys(dependence.attributes, ())
    for attribute in dependence.attributes:
        if attribute != centre and dependence.counts.cells((attribute, centre)) <= MAX_TABLE_CELLS:
            parents[attribute] = (centre,)
    return parents
