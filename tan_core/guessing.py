"""What an unobserved attribute is likely to have been, given its observed neighbours.

    P(level | row) is proportional to P(level) * product of P(neighbour's level | level)

All of it follows from the model's counts, and is worked out when a row first needs it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .additive import Tables
from .conditionals import Table
from .lookup import Lookup, softmax
from .model import Model
from .neighbours import chance_level, known_pairs, linked_pairs
from .schema import Floats, Ints

# Averaging takes time by the levels tried. Past this many, the rarest are tried as one.
MAX_CANDIDATES = 32
# Rows' worth of a neighbour's margin added to each P(neighbour | level), so that none is zero.
NEIGHBOUR_SMOOTHING = 1.0
# A null level with this share of the rows stays a level even if it says nothing by itself: the
# weights were fitted on many such rows, and it may matter together with another column.
COMMON_NULL_SHARE = 0.05
# A level contradicts a null if it had under this share of the nulls that chance would give it...
UNHEARD_OF = 0.01
# ...and chance would give so many that having none is no accident: about one time in 20,000.
FEWEST_EXPECTED_NULLS = 10


@dataclass(frozen=True)
class Candidates:
    """The levels that are tried for an attribute.

    Where it has too many, the last of `levels` is the attribute's size. That stands for all the
    others, in the proportions `rest`.
    """

    levels: Ints
    rest: Floats | None = None  # (size,)

    def extend(self, values: Floats, axis: int) -> Floats:
        """The values with the mean of the untried levels appended along the attribute's axis."""
        if self.rest is None:
            return values
        mean = np.einsum("l,l...->...", self.rest, np.moveaxis(values, axis, 0))
        return np.concatenate([values, np.expand_dims(mean, axis)], axis)

    def select(self, values: Floats, axis: int) -> Floats:
        """The values at each candidate, along the attribute's axis."""
        return self.extend(values, axis).take(self.levels, axis)


@dataclass(frozen=True)
class Guess:
    """The rows in which one attribute is unobserved, and the chance of each of its candidates."""

    rows: Ints  # ascending
    chances: Floats  # (rows, candidates)


class Guesser:
    """Guesses the attributes of one model. Threads that race only repeat a little work."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.sizes = model.schema.sizes
        self._candidates: dict[int, Candidates] = {}
        self._lookups: dict[int, Lookup] = {}
        self._contradictions: dict[int, dict[int, Ints]] = {}

    def __call__(self, codes: Ints) -> dict[int, Guess]:
        """A guess for each attribute that is unobserved in some row."""
        guesses = {}
        highest = codes.max(axis=1, initial=0).tolist()
        for attribute in self.model.used:
            if highest[attribute] == self.sizes[attribute]:
                rows = np.flatnonzero(codes[attribute] == self.sizes[attribute])
                logs = self._lookup(attribute)(codes.take(rows, axis=1))
                guesses[attribute] = Guess(rows, softmax(np.ascontiguousarray(logs)).T)
        return guesses

    def candidates(self, attribute: int) -> Candidates:
        """The attribute's levels, or the commonest of them."""
        if attribute not in self._candidates:
            self._candidates[attribute] = _commonest(self.model.level_counts[attribute])
        return self._candidates[attribute]

    def clues(self, attribute: int) -> Tables:
        """The logs that add up to each candidate's chance: its share, and one table for each
        neighbour, shaped (the neighbour's levels, candidates)."""
        candidates = self.candidates(attribute)
        rows = _totals(self.model.level_counts[attribute], candidates)
        clues: Tables = {(): np.log(np.maximum(rows / rows.sum(), np.finfo(float).tiny))}
        for neighbour, table in self._neighbours[attribute].items():
            margin = table.sum(axis=0) + NEIGHBOUR_SMOOTHING
            smoothed = _totals(table, candidates) + NEIGHBOUR_SMOOTHING * margin / margin.sum()
            clues[(neighbour,)] = np.log(smoothed.T / smoothed.sum(axis=1))
        return clues

    def contradictions(self, attribute: int) -> dict[int, Ints]:
        """For each neighbour, the levels beside which training all but never met the attribute's
        null. Whatever that null meant there, such as "does not apply", it cannot mean here."""
        if attribute not in self._contradictions:
            null_code = self.model.schema.variables[attribute].null_code
            found: dict[int, Ints] = {}
            for neighbour, table in self._neighbours[attribute].items():
                expected = table.sum(axis=0) * table[null_code].sum() / table.sum()
                is_lacking = table[null_code] < UNHEARD_OF * expected
                levels = np.flatnonzero(is_lacking & (expected >= FEWEST_EXPECTED_NULLS))
                if len(levels):
                    found[neighbour] = levels
            self._contradictions[attribute] = found
        return self._contradictions[attribute]

    def _lookup(self, attribute: int) -> Lookup:
        if attribute not in self._lookups:
            clues = self.clues(attribute)
            self._lookups[attribute] = Lookup(list(clues.items()), self.sizes, len(clues[()]))
        return self._lookups[attribute]

    @cached_property
    def _neighbours(self) -> dict[int, dict[int, Floats]]:
        """For each attribute and neighbour, their counts shaped (attribute, neighbour)."""
        pairs = known_pairs(self.model.counts, self.model.used)
        neighbours: dict[int, dict[int, Floats]] = {attribute: {} for attribute in self.model.used}
        for first, second in linked_pairs(pairs):
            # As a clue to another attribute, a monotonic one could move a score the wrong way.
            if second not in self.model.schema.monotonic:
                neighbours[first][second] = pairs[first, second]
            if first not in self.model.schema.monotonic:
                neighbours[second][first] = pairs[first, second].T
        return neighbours


def uninformative_nulls(model: Model) -> list[int]:
    """The attributes whose null counts as unobserved, although training met it.

    Those nulls were rare, and their classes differ from the others' by no more than chance. The
    tables of such a level are nearly empty, so using them would drop the attribute's terms.
    """
    own_tables: dict[int, Table] = {}
    for factor in model.factors():
        if factor.is_term and len(factor.scope) == 1:
            own_tables.setdefault(factor.scope[0], factor.table)
    found = []
    for attribute, table in sorted(own_tables.items()):
        variable = model.schema.variables[attribute]
        if not variable.has_null or table.base is None:
            continue
        counts = model.level_counts[attribute]
        nulls = counts[variable.null_code]
        shares = table.probabilities[variable.null_code]
        surprise = 2 * nulls * (shares * np.log(shares / table.base.probabilities)).sum()
        if nulls < COMMON_NULL_SHARE * counts.sum() and surprise < chance_level(len(shares) - 1):
            found.append(attribute)
    return found


def _commonest(counts: Floats) -> Candidates:
    if len(counts) <= MAX_CANDIDATES:
        return Candidates(np.arange(len(counts)))
    tried = np.sort(np.argsort(-counts, kind="stable")[: MAX_CANDIDATES - 1])
    rest = counts.copy()
    rest[tried] = 0
    if not rest.any():
        return Candidates(tried)
    return Candidates(np.append(tried, len(counts)), rest / rest.sum())


def _totals(counts: Floats, candidates: Candidates) -> Floats:
    """Counts by level, along the first axis, as counts by candidate."""
    if candidates.rest is None:
        return counts[candidates.levels]
    untried = counts[candidates.rest > 0].sum(axis=0, keepdims=True)
    return np.concatenate([counts[candidates.levels[:-1]], untried])
