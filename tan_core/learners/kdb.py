"""The k-dependence classifier (Sahami 1996), and selective KDB (Martinez et al. 2016)."""

from __future__ import annotations

import numpy as np

from ..conditionals import Conditional
from ..counts import MAX_TABLE_CELLS, Counts
from ..dependence import Dependence
from ..estimate import generative_estimator
from ..graph import ranked
from ..lookup import softmax
from ..options import Options
from ..sample import draw, patterns_per_class
from ..schema import CLASS
from ..structure import Network
from .edges import smoothed_cmi, strong_enough

MAX_AUTO_K = 5


def learn(dependence: Dependence, options: Options) -> list[Network]:
    counts, order = dependence.counts, dependence.by_relevance()
    k = MAX_AUTO_K if options.k == "auto" else options.k
    if k:
        cmi = smoothed_cmi(dependence, options)
        strength = dependence.matrix(np.where(strong_enough(cmi, options), cmi, -np.inf))
    parents: dict[int, tuple[int, ...]] = dict.fromkeys(order, ())
    for position, child in enumerate(order if k else ()):
        for parent in (order[i] for i in ranked(strength[child, order[:position]])):
            fits = counts.cells((child, parent, *parents[child])) <= MAX_TABLE_CELLS
            if len(parents[child]) < k and fits and strength[child, parent] >= 0:
                parents[child] += (parent,)
    if options.k == "auto":
        parents = _select(counts, parents, options)
    return [Network.augmented(parents)]


def _select(
    counts: Counts, parents: dict[int, tuple[int, ...]], options: Options
) -> dict[int, tuple[int, ...]]:
    """The k and the number of leading attributes with the least leave-one-out Brier score."""
    classes = len(counts[()])
    per_class = patterns_per_class(counts.schema)
    sample = draw(counts.source.sample(), counts[()], per_class)
    truth = sample.labels == np.arange(classes)[:, None]
    estimator = generative_estimator(counts, options)
    prior = Conditional(CLASS)
    families = [
        [Conditional(child, (CLASS, *above[:k])) for child, above in parents.items()]
        for k in range(max(map(len, parents.values())) + 1)
    ]
    estimator.prepare([prior, *(family for same_k in families for family in same_k)])
    losses = np.zeros((len(families), len(parents)))
    for k, same_k in enumerate(families):
        scores = np.zeros(truth.shape)
        for position, family in enumerate([prior, *same_k], -1):
            fitted = estimator(family)
            cells = (slice(None), *sample.codes[list(family.scope)])
            others = fitted.table.probabilities
            own = fitted.held_out.reshape(others.shape)
            scores += np.log(
                np.where(truth, own[cells].reshape(classes, -1), others[cells].reshape(classes, -1))
            )
            errors = ((softmax(scores) - truth) ** 2).sum(axis=0)
            losses[k, max(position, 0)] = (errors * sample.weights).sum() / counts.rows
    k, last = divmod(int(losses.round(12).argmin()), len(parents))
    return {child: above[:k] for child, above in list(parents.items())[: last + 1]}
