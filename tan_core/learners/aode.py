"""Averaged one-dependence estimators (Webb, Boughton and Wang 2005)."""

from __future__ import annotations

from dataclasses import replace

from ..dependence import Dependence
from ..options import Options
from ..structure import Network
from . import nb
from .spode import star


def learn(dependence: Dependence, options: Options) -> list[Network]:
    """A star around each attribute, then naive Bayes for rows that none of them can serve."""
    networks = []
    for centre in dependence.attributes:
        networks.append(Network.augmented(star(dependence, centre), super_parent=centre))
    (naive,) = nb.learn(dependence, options)
    return [*networks, replace(naive, is_fallback=True)]
