"""A Chow-Liu tree for each class."""

from __future__ import annotations

import numpy as np

from ..dependence import Dependence
from ..information import mutual_information
from ..options import Options
from ..schema import CLASS, Floats
from ..structure import Network
from .edges import forest, penalised, strong_enough

# Keeps a class without rows, as in a bootstrap replicate, from dividing by zero.
LEAST_ROWS = 1e-9


def learn(dependence: Dependence, options: Options) -> list[Network]:
    """For each class, the spanning forest of mutual information among its own rows."""
    criterion = options.chosen_edges

    def within_each_class(tables: Floats) -> Floats:
        return mutual_information(np.moveaxis(tables + options.cmi_smoothing, -1, 1))

    measured = dependence.measure(within_each_class)
    class_counts = dependence.counts[()]
    by_class = measured.reshape(-1, len(class_counts)).T  # (classes, pairs)
    networks = []
    for label, information in enumerate(by_class):
        rows = max(class_counts[label], LEAST_ROWS)
        weights = penalised(dependence, information, criterion, rows, classes=1)
        allowed = strong_enough(information, options)
        if criterion in ("aic", "bic"):
            allowed &= weights > 0
        parents = forest(dependence, weights, allowed, options)
        networks.append(Network({CLASS: (), **parents}, label))
    return networks
