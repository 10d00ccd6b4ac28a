"""Which attributes a learner may use, and which look like leaks."""

from __future__ import annotations

import numpy as np

from .conditionals import Backoff, Conditional
from .counts import Counts
from .dependence import Dependence
from .graph import ranked
from .information import chi_square, entropy, mutual_information
from .options import Options
from .schema import CLASS

LEAK_SHARE = 0.95


def select_attributes(counts: Counts, options: Options) -> tuple[list[int], dict[int, str]]:
    """The attributes to keep, and the reason for leaving out each of the others."""
    schema = counts.schema
    every = Dependence(counts, range(len(schema.variables)))
    if options.select is None and options.max_redundancy is None:
        return every.attributes, {}
    order = every.by_relevance()
    if options.select_by == "chi2":
        order = ranked(np.array([chi_square(counts[(a,)]) for a in every.attributes]))
    named = {options.root, *(name for edge in options.require_edge for name in edge)}
    order.sort(key=lambda attribute: schema.names[attribute] not in named)
    if options.max_redundancy is not None:
        shared = every.matrix(every.measure(lambda tables: mutual_information(tables.sum(-1))))
        spread = np.array([entropy(counts[(a,)].sum(axis=-1)) for a in every.attributes])
        redundancy = shared / np.maximum(np.maximum.outer(spread, spread), 1e-12)
    kept: list[int] = []
    dropped = {}
    for attribute in order:
        twins = []
        if options.max_redundancy is not None:
            twins = [k for k in kept if redundancy[attribute, k] >= options.max_redundancy - 1e-9]
        if schema.names[attribute] in named:
            kept.append(attribute)
        elif twins:
            dropped[attribute] = f"near-duplicate of {schema.names[twins[0]]}"
        elif options.select is not None and len(kept) >= options.select:
            dropped[attribute] = f"not among the best {options.select} by {options.select_by}"
        else:
            kept.append(attribute)
    return sorted(kept), dropped


def likely_leaks(dependence: Dependence) -> list[int]:
    """Attributes that alone remove nearly all doubt about the class of a held-out row."""
    counts = dependence.counts
    doubt = entropy(counts[()])
    leaks = []
    for attribute in dependence.attributes:
        if dependence.relevance[attribute] >= LEAK_SHARE * doubt:
            held_out = Backoff(counts)(Conditional(CLASS, (attribute,))).held_out
            left = -(counts[(attribute,)] * np.log(held_out)).sum() / counts.rows
            if left <= 2 * (1 - LEAK_SHARE) * doubt:
                leaks.append(attribute)
    return leaks
