"""Averaged one-dependence estimators (Webb, Boughton and Wang 2005)."""

from __future__ import annotations

from dataclasses import replace

from ..dependence import Dependence
from ..options import Options
from ..structure import Network
from . import nb
from .spode import star


def learn(dependence: Dependence, options: Options) -> list[Network]:
    stars = [Network.augmented(star(dependence, a), super_parent=a) for a in dependence.attributes]
    return [*stars, replace(nb.learn(dependence, options)[0], is_fallback=True)]
