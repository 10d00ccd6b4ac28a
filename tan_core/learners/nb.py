"""Naive Bayes: the class is the only parent."""

from __future__ import annotations

from ..dependence import Dependence
from ..options import Options
from ..structure import Network


def learn(dependence: Dependence, options: Options) -> list[Network]:
    """One network, without edges between attributes."""
    return [Network.augmented(dict.fromkeys(dependence.attributes, ()))]
