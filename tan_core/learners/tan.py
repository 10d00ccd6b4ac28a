"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt 1997)."""

from __future__ import annotations

import numpy as np

from ..dependence import Dependence
from ..options import Options
from ..schema import Floats
from ..structure import Network
from .edges import forest, penalised, smoothed_cmi, strong_enough

PAIR_STRENGTH, SINGLE_STRENGTH = 8.0, 2.0


def learn(dependence: Dependence, options: Options) -> list[Network]:
    score, counts = options.chosen_edges, dependence.counts
    gain = dependence.measure(held_out_gain) if score == "loo" else None
    cmi = smoothed_cmi(dependence, options)
    allowed = strong_enough(cmi, options)
    weights = penalised(dependence, cmi, score, counts.rows, counts.schema.target.size)
    if score in ("aic", "bic"):
        allowed &= weights > 0
    parents = forest(dependence, weights if gain is None else gain, allowed, options)
    return [Network.augmented(parents)]


def held_out_gain(tables: Floats) -> Floats:
    """How much better a pair's table predicts a left-out row's class than its two margins do.

    Tables are shaped (pairs, A, B, class); the result is in nats per row.
    """
    first, second = np.einsum("pabc->pac", tables), np.einsum("pabc->pbc", tables)
    classes = first.sum(axis=1, keepdims=True)
    prior = (classes + 0.5) / (classes + 0.5).sum(axis=2, keepdims=True)
    pair, a, b, label = np.unravel_index(np.flatnonzero(tables != 0), tables.shape)
    n, share = tables[pair, a, b, label], prior[pair, 0, label]
    own = np.minimum(n, 1)
    first, second = first + SINGLE_STRENGTH * prior, second + SINGLE_STRENGTH * prior
    with_a, with_b = first[pair, a, label], second[pair, b, label]
    rivals = np.einsum("pac,pbc->pab", first / prior, second)[pair, a, b] - with_a * with_b / share
    mine = (with_a - own) * (with_b - own) / share
    naive = mine / (mine + np.maximum(rivals, 0))
    totals = np.einsum("pabc->pab", tables)[pair, a, b]
    joint = (n - own + PAIR_STRENGTH * naive) / (totals - own + PAIR_STRENGTH)
    gains = np.bincount(pair, n * np.log(joint / naive), len(tables))
    return np.asarray(gains / classes.sum(axis=(1, 2)))
