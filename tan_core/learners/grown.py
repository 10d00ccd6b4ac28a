"""Grow terms over pairs and longer scopes, chosen by how much they improve classification.

Each round extends the scopes in use by one attribute, screens the extensions on the residuals of
the sample, counts the most promising on all rows, and adds those whose held-out terms would lower
the loss by more than chance does. Where that gains little over `tan`'s tree, the two are averaged.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from ..counts import Scope
from ..dependence import Dependence
from ..gaussian_terms import gaussian_attributes
from ..graph import ranked
from ..model import Member
from ..options import Options
from ..softmax_fit import Terms
from ..weighted import WeightedTerms, weigh
from .mixture import Fit, mix
from .plain_tree import fit_tree, share_of_tree
from .screening import SCREENED_SCOPES, screen

# A greedy search follows its early luck. Averaging growths that each see their own random share
# of the candidates evens that out, as in a random forest.
GROWTHS = 3
CONSIDERED_SHARE = 0.5
# Past these rows counting is the main cost and luck matters less: one growth counts half as many.
MANY_ROWS = 500_000

# Limits on the model's size. Each attribute multiplies a table's cells and thins their counts.
USUAL_ORDER = 4  # attributes in a term, unless they have so few levels that...
LONG_SCOPE_LEVELS = 128  # ...no more combinations than this arise: up to seven flags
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
# As in ridge regression, the penalty should grow with the noise. It is this number times the share
# of the class shares' loss that is still unexplained: firm on noisy labels, light on exact rules.
RIDGE = 8.0
LEAST_UNEXPLAINED = 0.05  # some ridge must stay when the classes can be separated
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
    room = max(options.max_terms // GROWTHS, 1)
    gaussian = gaussian_attributes(dependence, dependence.attributes)
    terms = weigh(singles, counts, resampled, room, gaussian)
    start = terms.solution

    fits = []
    in_use = set(singles)
    for seed in range(growths):
        terms.restart(singles, start)
        _grow_once(terms, dependence.attributes, np.random.default_rng(seed), is_large, in_use)
        fits.append(Fit.of(terms))
        in_use.update(terms.scopes)
    shares = [1 / growths] * growths

    spare_terms = options.max_terms - (len(in_use) - len(singles))
    if not is_large:  # on so many rows, growth misses little that the tree would add
        terms.restart(singles, start)
        tree = fit_tree(terms, dependence, options, spare_terms, in_use)
        if tree is not None:
            of_tree = share_of_tree(tree, fits)
            shares = [(1 - of_tree) / growths] * growths + [of_tree]
            fits.append(tree)
    return mix(terms, fits, shares)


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
        unexplained = terms.solution.log_loss / terms.prior_loss
        terms.interaction_ridge = RIDGE * max(unexplained, LEAST_UNEXPLAINED)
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
        terms.forget(candidates, [*terms.scopes, *earlier])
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
        if scope[0] in monotonic:
            return
        most_levels = most_cells // terms.counts.cells(scope)
        if len(scope) >= USUAL_ORDER:
            combinations = math.prod(sizes[attribute] for attribute in scope)
            most_levels = min(most_levels, LONG_SCOPE_LEVELS // combinations)
        if most_levels < 2:
            return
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
        curvature = (variance * terms.problem.row_weights).sum() + terms.interaction_ridge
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
