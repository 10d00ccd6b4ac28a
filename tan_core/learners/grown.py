"""Grow terms over pairs, triples and quadruples, chosen by how much they improve classification.

Each round extends the scopes in use by one attribute, screens the extensions on the residuals of
the sample, counts the most promising on all rows, and adds those whose held-out terms would lower
the loss by more than chance does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from ..conditionals import Conditional
from ..counts import Scope
from ..dependence import Dependence
from ..graph import ranked
from ..model import Member
from ..options import Options
from ..schema import CLASS
from ..softmax_fit import Terms
from ..weighted import WeightedTerms, weigh, weighted_member
from .screening import SCREENED_SCOPES, screen

# A greedy search follows its early luck. Averaging growths that each see their own random share
# of the candidates evens that out, as in a random forest.
GROWTHS = 3
CONSIDERED_SHARE = 0.5
# Past these rows counting is the main cost and luck matters less: one growth counts half as many.
MANY_ROWS = 500_000

# Limits on the model's size. Each attribute multiplies a table's cells and thins their counts.
MAX_ORDER = 4  # attributes in a term
TERM_CELLS = 2**17  # in one term's table
GROWTH_CELLS = 3_000_000  # in all the joint tables of one growth

# Limits on time. Each round is a pass over the data.
ROUNDS = 16
COUNTED_IN_ROUND = 80
MAX_EXTENSIONS = 20 * SCREENED_SCOPES  # screening draws from these, so listing more is wasted
STRENGTH_STRIDE = 16  # terms only need a rough order, which every 16th sampled row gives
ROUND_TOLERANCE = 1e-3  # between rounds, rough weights are enough
LEAST_PROGRESS = 5e-4  # a round that removes a smaller share of the loss is the last

# Candidates are assessed one by one, so many added together would repeat each other.
ADDED_IN_ROUND = 16
# A scope that was just counted waits this many rounds, to give others a turn.
RESTING_ROUNDS = 2
# Lighter than the ridge on a network's terms, since these have had to show their worth.
RIDGE = 3.0
# Gradient squared over curvature, about a squared z-score. A leap extends a scope that is not in
# use; there are many more of those, so chance alone takes them further.
LEAST_GAIN = 4.0
LEAP_GAIN = 10.0


def learn(dependence: Dependence, options: Options, resampled: bool) -> Member:
    """The average of several growths, each of which starts from a term for every attribute."""
    counts = dependence.counts
    is_large = counts.rows > MANY_ROWS
    growths = 1 if is_large else min(GROWTHS, options.max_terms)
    singles: list[Scope] = [(attribute,) for attribute in dependence.attributes]
    terms = weigh(singles, counts, resampled, room=max(options.max_terms // GROWTHS, 1))
    terms.interaction_ridge = RIDGE
    start = terms.solution

    weights: defaultdict[Scope, float] = defaultdict(float)
    intercepts = np.zeros_like(start.intercepts)
    text_weights = np.zeros_like(terms.text_weights)
    for seed in range(growths):
        terms.scopes = list(singles)
        terms.solution = start
        _grow_once(terms, dependence.attributes, np.random.default_rng(seed), is_large, weights)
        for scope, weight in zip(terms.scopes, terms.solution.weights.tolist(), strict=True):
            weights[scope] += weight / growths
        intercepts += terms.solution.intercepts / growths
        text_weights += terms.text_weights / growths
    return weighted_member(terms.tables, weights, np.append(0.0, intercepts), text_weights)


def _grow_once(
    terms: WeightedTerms,
    attributes: Sequence[int],
    random: np.random.Generator,
    is_large: bool,
    earlier: Collection[Scope],
) -> None:
    """Add interactions until they stop helping or `terms` is full.

    `earlier` holds the scopes of earlier growths, whose tables must be kept.
    """
    capacity = len(terms.values)
    most_counted = COUNTED_IN_ROUND // 2 if is_large else COUNTED_IN_ROUND
    rests_until: dict[Scope, int] = {}
    for round_number in range(ROUNDS):
        used_cells = sum(terms.counts.cells(scope) for scope in terms.scopes if len(scope) > 1)
        spare_cells = GROWTH_CELLS - used_cells
        candidates = _extensions(terms, attributes, min(spare_cells, TERM_CELLS))
        rested = [scope for scope in candidates if rests_until.get(scope, -1) < round_number]
        candidates = rested or candidates
        if not is_large and len(candidates) > ADDED_IN_ROUND:
            is_considered = random.random(len(candidates)) < CONSIDERED_SHARE
            candidates = list(compress(candidates, is_considered))
        if not candidates or len(terms.scopes) == capacity:
            break

        candidates = screen(terms, candidates, random)[:most_counted]
        rests_until.update(dict.fromkeys(candidates, round_number + RESTING_ROUNDS))
        loss_before = terms.solution.loss
        most_added = min(ADDED_IN_ROUND, capacity - len(terms.scopes))
        for scope, values in _choose(terms, candidates, most_added, spare_cells):
            terms.add(scope, values)
        terms.refit(tolerance=ROUND_TOLERANCE)
        terms.drop_idle()
        _forget(terms, candidates, [*terms.scopes, *earlier])
        if loss_before - terms.solution.loss < LEAST_PROGRESS * loss_before:
            break
    terms.refit()
    terms.drop_idle()


def _extensions(terms: WeightedTerms, attributes: Sequence[int], most_cells: int) -> list[Scope]:
    """Each scope in use plus one attribute, those of the strongest terms first.

    While they are too few to fill the screen, their own extensions follow: the leaps.
    """
    sizes = terms.counts.schema.sizes
    monotonic = set(terms.counts.schema.monotonic)
    partners = [attribute for attribute in attributes if attribute not in monotonic]
    taken = {frozenset(scope) for scope in terms.scopes}
    found: list[Scope] = []

    def extend(scope: Scope) -> None:
        if len(scope) >= MAX_ORDER or scope[0] in monotonic:
            return
        most_levels = most_cells // terms.counts.cells(scope)
        for attribute in partners:
            if 1 < sizes[attribute] <= most_levels and attribute not in scope:
                members = frozenset((*scope, attribute))
                if members not in taken:
                    taken.add(members)
                    found.append((*scope, attribute))

    for scope in _strongest_first(terms):
        extend(scope)
        if len(found) > MAX_EXTENSIONS:
            break
    for scope in found:  # which grows meanwhile
        if len(found) >= SCREENED_SCOPES:
            break
        extend(scope)
    return found


def _strongest_first(terms: WeightedTerms) -> list[Scope]:
    """The scopes in use, by how much their weighted term varies from row to row."""
    values = terms.values[: len(terms.scopes), :, ::STRENGTH_STRIDE]
    strength = np.abs(terms.solution.weights) * values.std(axis=2).mean(axis=1)
    return [terms.scopes[position] for position in ranked(strength)]


def _choose(
    terms: WeightedTerms, candidates: Sequence[Scope], most: int, spare_cells: int
) -> list[tuple[Scope, Terms]]:
    """The terms with the greatest gradient squared over curvature, if it is more than chance."""
    terms.prepare(candidates)
    probabilities = terms.solution.probabilities
    residuals = terms.problem.residuals(terms.solution)

    def assess(scope: Scope) -> tuple[float, Terms]:
        values = terms.held_out_term(scope)  # (classes - 1, rows)
        gradient = np.einsum("kn,kn->", values, residuals)
        weighted = values * probabilities
        variance = np.einsum("kn,kn->n", weighted, values) - weighted.sum(axis=0) ** 2
        curvature = (variance * terms.problem.row_weights).sum() + RIDGE
        return max(gradient, 0) ** 2 / curvature, values  # a joint term's weight is never negative

    best: list[tuple[float, Scope, Terms]] = []
    for scope, (gain, values) in zip(candidates, terms.each(assess, candidates), strict=True):
        needed = LEAST_GAIN if scope[:-1] in terms.scopes else LEAP_GAIN
        if gain > needed:
            best.append((-gain, scope, values))
            best.sort(key=lambda entry: entry[:2])
            del best[most:]  # at once, as the values are large

    chosen = []
    for _, scope, values in best:
        cells = terms.counts.cells(scope)
        if cells <= spare_cells:
            chosen.append((scope, values))
            spare_cells -= cells
    return chosen


def _forget(terms: WeightedTerms, tried: Sequence[Scope], used: Sequence[Scope]) -> None:
    """Free the joint tables of scopes that were tried, unless a term in use leans on them."""
    needed = _prefixes(used, shortest=0)
    needed_counts = {tuple(sorted(scope)) for scope in needed}
    for scope in _prefixes(tried, shortest=2) - needed:
        terms.tables.fitted.pop(Conditional(CLASS, scope), None)
        ascending = tuple(sorted(scope))
        if ascending not in needed_counts:
            terms.counts.known.pop(ascending, None)


def _prefixes(scopes: Sequence[Scope], shortest: int) -> set[Scope]:
    prefixes = set()
    for scope in scopes:
        for length in range(shortest, len(scope) + 1):
            prefixes.add(scope[:length])
    return prefixes
