"""The terms of `tan`, as the plain model that a grown one is shrunk toward.

Growth takes a term only if it beats chance, so on a small or noisy table it misses the many weak
pairs that a tree takes all the same. The two err differently, and their mean then beats both.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from statistics import fmean

import numpy as np

from ..counts import RETAINED_CELLS, Scope
from ..dependence import Dependence
from ..options import Options
from ..weighted import WeightedTerms, network_terms
from . import tan
from .mixture import Fit

# Both were chosen by cross-validation on training rows. The tree has this share of the mean...
MOST_SHARE = 0.6
# ...and none once growth beats it by so many nats for each term, which chance does not give.
CONVINCING_GAIN = 4.0

TREE_CELLS = 3_000_000  # in all its joint tables: as many as a growth may have


def fit_tree(
    terms: WeightedTerms,
    dependence: Dependence,
    options: Options,
    most_terms: int,
    in_use: Collection[Scope],
) -> Fit | None:
    """Add a tree's terms to those of single attributes, and fit them; None if no edge has room.

    The tables of the scopes `in_use` are kept, and those of other pairs are freed.
    """
    room = min(most_terms, len(terms.values) - len(terms.scopes))
    among = _strongest_attributes(dependence, most=room // 2 + 1)  # an edge has two terms
    if not among.pairs:
        return None
    scopes = []
    spare_cells = TREE_CELLS
    for scope in network_terms(tan.learn(among, options), dependence.relevance):
        cells = terms.counts.cells(scope)
        if len(scope) > 1 and cells <= spare_cells:
            scopes.append(scope)
            spare_cells -= cells
    terms.extend(scopes)
    terms.refit()
    terms.drop_idle()
    terms.forget([*among.pairs, *scopes], [*terms.scopes, *in_use])
    return Fit.of(terms)


def share_of_tree(tree: Fit, growths: Sequence[Fit]) -> float:
    """The tree's share in a mean with the growths, which falls as they gain more over it."""
    gain = tree.log_loss - fmean(growth.log_loss for growth in growths)
    interactions = max(fmean(growth.interactions for growth in growths), 1.0)
    doubt = 1 - gain / (CONVINCING_GAIN * interactions)
    return MOST_SHARE * float(np.clip(doubt, 0, 1))


def _strongest_attributes(dependence: Dependence, most: int) -> Dependence:
    """Those that say most about the class, and few enough to count their pairs in one pass."""
    counts = dependence.counts
    monotonic = set(counts.schema.monotonic)
    ranking = [attribute for attribute in dependence.by_relevance() if attribute not in monotonic]
    among = Dependence(counts, sorted(ranking[:most]))
    while sum(map(counts.cells, among.pairs)) > RETAINED_CELLS:
        among = Dependence(counts, sorted(ranking[: len(among.attributes) // 2]))
    return among
