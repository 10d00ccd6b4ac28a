"""Which attributes tell most about each other: a Chow-Liu tree, with the class summed out."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

import numpy as np

from .counts import Counts, Scope
from .graph import maximum_spanning_forest, ranked
from .information import measure_each, mutual_information
from .sample import draw
from .schema import Floats

# Screening takes time by the square of the attributes, so only the most relevant are screened.
SCREENED_ATTRIBUTES = 64
SCREENED_ROWS = 4000  # enough to find the strong links, which are the ones that matter
# With thousands of pairs to choose from, a lower bar would let chance make links.
CHANCE_SIGMAS = 4


def chance_level(freedom: int) -> float:
    """What a G statistic with these degrees of freedom seldom exceeds by chance."""
    return freedom + CHANCE_SIGMAS * math.sqrt(2 * freedom)


def linked_pairs(pairs: Mapping[Scope, Floats]) -> list[Scope]:
    """The forest of the pairs that depend on each other most. Tables are shaped (first, second)."""
    scopes = sorted(pairs)
    information = measure_each(mutual_information, [pairs[scope] for scope in scopes])
    candidates = []
    gains = []
    for scope, nats in zip(scopes, information.tolist(), strict=True):
        table = pairs[scope]
        freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
        gain = 2 * nats - chance_level(freedom) / table.sum()
        if freedom and gain > 0:
            candidates.append(scope)
            gains.append(gain)
    taken = maximum_spanning_forest(candidates, np.array(gains))
    return sorted(candidates[position] for position in taken)


def known_pairs(counts: Mapping[Scope, Floats], attributes: Collection[int]) -> dict[Scope, Floats]:
    """Every pair of the attributes that some table covers, with all else summed out."""
    wanted = set(attributes)
    pairs: dict[Scope, Floats] = {}
    for scope in sorted(counts, key=len):
        for pair in combinations(scope, 2):
            if pair not in pairs and wanted.issuperset(pair):
                others = [axis for axis, attribute in enumerate(scope) if attribute not in pair]
                pairs[pair] = counts[scope].sum(axis=(*others, len(scope)))
    return pairs


def pairs_worth_counting(counts: Counts, used: Sequence[int], relevance: Floats) -> list[Scope]:
    """The pairs that are linked in the sample, for a learner that has not counted them all."""
    best = ranked(relevance[list(used)])[:SCREENED_ATTRIBUTES]
    attributes = sorted(used[position] for position in best)
    class_counts = counts[()]
    per_class = math.ceil(SCREENED_ROWS / len(class_counts))
    sample = draw(counts.source.sample(), class_counts, per_class)
    weights = sample.weights * sample.copies.sum() / sample.weights.sum()
    codes = sample.codes.astype(np.intp)
    sizes = counts.schema.sizes
    pairs: dict[Scope, Floats] = {}
    for first, second in combinations(attributes, 2):
        cells = sizes[first] * sizes[second]
        if cells <= SCREENED_ROWS:  # a larger table would be mostly empty
            table = np.bincount(codes[first] * sizes[second] + codes[second], weights, cells)
            pairs[first, second] = np.asarray(table, np.float64).reshape(sizes[first], -1)
    return linked_pairs(pairs)
