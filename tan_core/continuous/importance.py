"""How far the Gaussian part moves the log odds. No table holds that, so rows are drawn."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ..drawing import draw_rows
from ..model import Model
from ..schema import CLASS, Floats
from .shares import gaussian_shares

DRAWN_ROWS = 4000  # a standard deviation of so many is good to a few percent
DRAWN_CELLS = 2**23  # columns x classes x rows, which are held together
FEWEST_ROWS = 200


def gaussian_variances(model: Model) -> dict[int, float]:
    """The variance of each attribute's share of the Gaussian log odds, over rows drawn from the
    model, averaged over the pairs of classes."""
    network = model.continuous
    if network is None:
        return {}
    affordable = DRAWN_CELLS // (len(model.used) * len(model.class_counts))
    random = np.random.default_rng(0)
    codes = draw_rows(model, min(max(affordable, FEWEST_ROWS), DRAWN_ROWS), random)
    numbers = network.draw(codes, codes[CLASS], random)
    shares: dict[int, Floats] = defaultdict(lambda: np.zeros(1))
    for (attribute,), logs in gaussian_shares(network, model.schema.sizes, codes, numbers):
        shares[attribute] = shares[attribute] + logs
    variances = {}
    for attribute, logs in shares.items():
        centred = logs - logs.mean(axis=1, keepdims=True)
        variances[attribute] = float(2 * centred.var(axis=0, ddof=1).mean())
    return variances
