"""The k-dependence classifier (Sahami 1996), and selective KDB (Martinez et al. 2016)."""

from __future__ import annotations

from itertools import chain

import numpy as np

from ..conditionals import Conditional, Fitted
from ..counts import MAX_TABLE_CELLS, Counts
from ..dependence import Dependence
from ..estimate import generative_estimator
from ..graph import TIE_DECIMALS, Parents, ranked
from ..lookup import softmax
from ..options import Options
from ..sample import Sample, draw, patterns_per_class
from ..schema import CLASS, Floats, Mask
from ..structure import Network
from .edges import smoothed_cmi, strong_enough

# Each further parent multiplies a table's cells, and few tables of more would fit.
MAX_AUTO_K = 5


def learn(dependence: Dependence, options: Options) -> list[Network]:
    """Each attribute gets up to k parents among those that tell more about the class."""
    if options.k == "auto":
        widest = _strongest_parents(dependence, MAX_AUTO_K, options)
        return [Network.augmented(_select(dependence.counts, widest, options))]
    return [Network.augmented(_strongest_parents(dependence, options.k, options))]


def _strongest_parents(dependence: Dependence, k: int, options: Options) -> Parents:
    """Attributes in order of relevance, each with the earlier ones of greatest CMI."""
    order = dependence.by_relevance()
    parents: dict[int, tuple[int, ...]] = dict.fromkeys(order, ())
    if k == 0:
        return parents
    cmi = smoothed_cmi(dependence, options)
    strength = dependence.matrix(np.where(strong_enough(cmi, options), cmi, -np.inf))
    for position, child in enumerate(order):
        earlier = order[:position]
        for choice in ranked(strength[child, earlier]):
            parent = earlier[choice]
            fits = dependence.counts.cells((child, parent, *parents[child])) <= MAX_TABLE_CELLS
            if len(parents[child]) < k and fits and strength[child, parent] >= 0:
                parents[child] += (parent,)
    return parents


def _select(counts: Counts, parents: Parents, options: Options) -> Parents:
    """The k and the number of leading attributes with the least leave-one-out Brier score."""
    sample = draw(counts.source.sample(), counts[()], patterns_per_class(counts.schema))
    truth = sample.labels == np.arange(len(counts[()]))[:, None]
    most_parents = max(len(above) for above in parents.values())
    families_by_k = []
    for k in range(most_parents + 1):
        families = [Conditional(child, (CLASS, *above[:k])) for child, above in parents.items()]
        families_by_k.append(families)
    estimator = generative_estimator(counts, options)
    prior = Conditional(CLASS)
    estimator.prepare([prior, *chain.from_iterable(families_by_k)])

    losses = np.zeros((len(families_by_k), len(parents)))
    for k, families in enumerate(families_by_k):
        logs = np.zeros(truth.shape)
        logs += _held_out_logs(prior, estimator(prior), sample, truth)
        for position, family in enumerate(families):
            logs += _held_out_logs(family, estimator(family), sample, truth)
            errors = ((softmax(logs) - truth) ** 2).sum(axis=0)
            losses[k, position] = (errors * sample.weights).sum() / counts.rows
    k, last = divmod(int(losses.round(TIE_DECIMALS).argmin()), len(parents))
    leading = list(parents)[: last + 1]
    return {child: parents[child][:k] for child in leading}


def _held_out_logs(family: Conditional, fitted: Fitted, sample: Sample, truth: Mask) -> Floats:
    """A table's logs, shaped (classes, rows) like `truth`, with each row left out of its class."""
    cells = (slice(None), *sample.codes[list(family.scope)])
    table = fitted.table.probabilities
    own_class = fitted.held_out.reshape(table.shape)[cells].reshape(len(truth), -1)
    other_classes = table[cells].reshape(len(truth), -1)
    return np.asarray(np.log(np.where(truth, own_class, other_classes)))
