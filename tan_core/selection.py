"""Which attributes a learner may use, and which look like leaks."""

from __future__ import annotations

import numpy as np

from .conditionals import Backoff, Conditional
from .counts import Counts
from .dependence import Dependence
from .graph import ranked
from .information import chi_square, entropy, mutual_information
from .later_rows import unhelpful
from .options import Options
from .schema import CLASS, Floats

# An honest column rarely removes this share of the class's entropy on its own.
LEAK_SHARE = 0.95
# On held-out rows a leak may leave twice as much, as smoothing never lets it be quite sure.
HELD_OUT_DOUBT = 2 * (1 - LEAK_SHARE)
# An exact copy must reach a redundancy of 1 in spite of rounding.
ROUNDING = 1e-9
# Keeps two constant columns from dividing by zero.
LEAST_ENTROPY = 1e-12


def select_attributes(counts: Counts, options: Options) -> tuple[list[int], dict[int, str]]:
    """The attributes to keep, and the reason for leaving out each of the others.

    An attribute that the options name, as the root or in a required edge, is always kept.
    """
    names = counts.schema.names
    dropped = unhelpful(counts, options.wanted_columns)
    every = Dependence(counts, [each for each in range(len(names)) if each not in dropped])
    if options.select is None and options.max_redundancy is None:
        return every.attributes, dropped

    named = {options.root}
    for edge in options.require_edge:
        named.update(edge)
    order = _best_first(every, options)
    order.sort(key=lambda attribute: names[attribute] not in named)
    if options.max_redundancy is not None:
        is_twin = _redundancy(every) >= options.max_redundancy - ROUNDING

    kept: list[int] = []
    for attribute in order:
        twins = []
        if options.max_redundancy is not None:
            twins = [other for other in kept if is_twin[attribute, other]]
        if names[attribute] in named:
            kept.append(attribute)
        elif twins:
            dropped[attribute] = f"near-duplicate of {names[twins[0]]}"
        elif options.select is not None and len(kept) >= options.select:
            dropped[attribute] = f"not among the best {options.select} by {options.select_by}"
        else:
            kept.append(attribute)
    return sorted(kept), dropped


def _best_first(every: Dependence, options: Options) -> list[int]:
    order = every.by_relevance()  # which also counts all the tables below, in one pass
    if options.select_by == "chi2":
        statistics = [chi_square(every.counts[(attribute,)]) for attribute in every.attributes]
        return ranked(np.array(statistics))
    return order


def _redundancy(every: Dependence) -> Floats:
    """Mutual information over the larger entropy, for every two attributes: 1 for a copy."""

    def without_class(tables: Floats) -> Floats:
        return mutual_information(tables.sum(axis=-1))

    shared = every.matrix(every.measure(without_class))
    entropies = [entropy(every.counts[(attribute,)].sum(axis=-1)) for attribute in every.attributes]
    larger = np.maximum.outer(entropies, entropies)
    return np.asarray(shared / np.maximum(larger, LEAST_ENTROPY))


def likely_leaks(dependence: Dependence) -> list[int]:
    """Attributes that alone remove nearly all doubt about the class of a held-out row."""
    counts = dependence.counts
    doubt = entropy(counts[()])
    leaks = []
    for attribute in dependence.attributes:
        if dependence.relevance[attribute] >= LEAK_SHARE * doubt:
            # An identifier gets this far too, but says nothing about a row that was left out.
            held_out = Backoff(counts)(Conditional(CLASS, (attribute,))).held_out
            doubt_left = -(counts[(attribute,)] * np.log(held_out)).sum() / counts.rows
            if doubt_left <= HELD_OUT_DOUBT * doubt:
                leaks.append(attribute)
    return leaks
