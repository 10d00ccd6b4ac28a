"""A Chow-Liu tree for each class."""

from __future__ import annotations

import numpy as np

from ..dependence import Dependence
from ..information import mutual_information
from ..options import Options
from ..schema import CLASS
from ..structure import Network
from .edges import forest, penalised, strong_enough


def learn(dependence: Dependence, options: Options) -> list[Network]:
    added, score = options.cmi_smoothing, options.chosen_edges
    within = dependence.measure(lambda t: mutual_information(np.moveaxis(t + added, -1, 1)))
    class_counts = dependence.counts[()]
    networks = []
    for label, information in enumerate(within.reshape(-1, len(class_counts)).T):
        weights = penalised(dependence, information, score, max(class_counts[label], 1e-9), 1)
        allowed = strong_enough(information, options)
        if score in ("aic", "bic"):
            allowed &= weights > 0
        networks.append(
            Network({CLASS: (), **forest(dependence, weights, allowed, options)}, label)
        )
    return networks
