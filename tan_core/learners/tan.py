"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt 1997)."""

from __future__ import annotations

import numpy as np

from ..dependence import Dependence
from ..options import Options
from ..schema import Floats
from ..structure import Network
from .edges import forest, penalised, smoothed_cmi, strong_enough

# Rows' worth of smoothing in `held_out_gain`. A pair's cells are thinner than a margin's, so they
# lean harder on what lies beneath them: the pair on its margins, and a margin on the prior.
PAIR_STRENGTH = 8.0
SINGLE_STRENGTH = 2.0
PRIOR_COUNT = 0.5  # Jeffreys' prior, so that no class has a share of zero


def learn(dependence: Dependence, options: Options) -> list[Network]:
    """The maximum spanning forest of the attributes, with the class as a parent of each."""
    counts = dependence.counts
    criterion = options.chosen_edges
    if criterion == "loo":
        weights = dependence.measure(held_out_gain)  # first, as its pass takes the CMI too
    cmi = smoothed_cmi(dependence, options)
    allowed = strong_enough(cmi, options)
    if criterion != "loo":
        weights = penalised(dependence, cmi, criterion, counts.rows, counts.schema.target.size)
    if criterion in ("aic", "bic"):
        allowed &= weights > 0
    return [Network.augmented(forest(dependence, weights, allowed, options))]


def held_out_gain(tables: Floats) -> Floats:
    """How much better a pair's table predicts a left-out row's class than its two margins do.

    Tables are shaped (pairs, A, B, class); the result is in nats per row.
    """
    first = np.einsum("pabc->pac", tables)
    second = np.einsum("pabc->pbc", tables)
    classes = first.sum(axis=1, keepdims=True)
    prior = (classes + PRIOR_COUNT) / (classes + PRIOR_COUNT).sum(axis=2, keepdims=True)
    first = first + SINGLE_STRENGTH * prior
    second = second + SINGLE_STRENGTH * prior

    # From here on, arrays have an entry for each cell that holds rows.
    pair, a, b, label = np.unravel_index(np.flatnonzero(tables != 0), tables.shape)
    rows = tables[pair, a, b, label]
    left_out = np.minimum(rows, 1)  # with row weights, a cell can hold less than one
    share = prior[pair, 0, label]

    # The probability of the row's class by naive Bayes on the two margins, without the row.
    with_a = first[pair, a, label]
    with_b = second[pair, b, label]
    all_classes = np.einsum("pac,pbc->pab", first / prior, second)[pair, a, b]
    other_classes = np.maximum(all_classes - with_a * with_b / share, 0)
    own_class = (with_a - left_out) * (with_b - left_out) / share
    naive = own_class / (own_class + other_classes)

    # The same by the pair's own cell, smoothed toward that.
    totals = np.einsum("pabc->pab", tables)[pair, a, b]
    joint = (rows - left_out + PAIR_STRENGTH * naive) / (totals - left_out + PAIR_STRENGTH)
    gains = np.bincount(pair, rows * np.log(joint / naive), len(tables))
    return np.asarray(gains / classes.sum(axis=(1, 2)))
