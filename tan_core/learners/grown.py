"""Grow terms over pairs, triples and quadruples, chosen by how much they improve classification.

Each round extends the scopes in use by one attribute, screens the extensions on the residuals of
the sample, counts the most promising on all rows, and adds those whose held-out terms would lower
the loss by more than chance does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, compress, takewhile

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

MAX_ORDER, ROUNDS = 4, 16
GROWTHS, CONSIDERED = 3, 0.5
TERM_CELLS, GROWTH_CELLS = 2**17, 3_000_000
SCREENED, SCREENED_ROWS, COUNTED, ADDED = 1500, 40_000, 80, 16  # in each round
MANY_ROWS = 500_000  # past these, counting is the main cost: one growth counts half as many
RIDGE = 3.0
# Gradient squared over curvature, about a squared z-score. A leap extends a scope that is not in
# use; there are many more of those, so chance alone takes them further.
LEAST_GAIN, LEAP_GAIN = 4.0, 10.0
REST = 2  # rounds before a scope is tried again


def learn(dependence: Dependence, options: Options, resampled: bool) -> Member:
    """The average of several growths, each of which considers its own random share of scopes."""
    counts, attributes, max_terms = dependence.counts, dependence.attributes, options.max_terms
    is_large = counts.rows > MANY_ROWS
    singles: list[Scope] = [(attribute,) for attribute in attributes]
    terms = weigh(singles, counts, resampled, room=max(max_terms // GROWTHS, 1))
    terms.interaction_ridge, start = RIDGE, terms.solution
    growths = 1 if is_large else min(GROWTHS, max_terms)
    weights: defaultdict[Scope, float] = defaultdict(float)
    intercepts = np.zeros_like(start.intercepts)
    for seed in range(growths):
        terms.scopes, terms.solution = list(singles), start
        _grow_once(terms, attributes, np.random.default_rng(seed), is_large, weights)
        for scope, weight in zip(terms.scopes, terms.solution.weights.tolist(), strict=True):
            weights[scope] += weight / growths
        intercepts += terms.solution.intercepts / growths
    return weighted_member(terms.tables, weights, np.append(0.0, intercepts))


def _grow_once(
    terms: WeightedTerms,
    attributes: Sequence[int],
    random: np.random.Generator,
    is_large: bool,
    earlier: Collection[Scope],
) -> None:
    """Add interactions until they stop helping or `terms` is full."""
    counts, full = terms.counts, len(terms.values)
    tried: dict[Scope, int] = {}
    for round_number in range(ROUNDS):
        spare = GROWTH_CELLS - sum(counts.cells(s) for s in terms.scopes if len(s) > 1)
        options = _extensions(terms, attributes, min(spare, TERM_CELLS))
        options = [s for s in options if tried.get(s, -ROUNDS) < round_number - REST] or options
        if not is_large and len(options) > ADDED:
            options = list(compress(options, random.random(len(options)) < CONSIDERED))
        if not options or len(terms.scopes) == full:
            break
        options = _screen(terms, options, random)[: COUNTED // (1 + is_large)]
        tried.update(dict.fromkeys(options, round_number))
        loss, most = terms.solution.loss, min(ADDED, full - len(terms.scopes))
        for scope, values in _choose(terms, options, most, spare):
            terms.add(scope, values)
        terms.refit(tolerance=1e-3)
        terms.drop_idle()
        _forget(terms, options, [*terms.scopes, *earlier])
        if loss - terms.solution.loss < 5e-4 * loss:
            break
    terms.refit()
    terms.drop_idle()


def _extensions(terms: WeightedTerms, attributes: Sequence[int], most_cells: int) -> list[Scope]:
    """Each scope in use plus one attribute, those of the strongest terms first; while they are
    few, their own extensions too."""
    sizes, used = terms.counts.schema.sizes, terms.values[: len(terms.scopes), :, ::16]
    strength = np.abs(terms.solution.weights) * used.std(axis=2).mean(axis=1)
    taken = {frozenset(scope) for scope in terms.scopes}
    found: list[Scope] = []
    parents = [terms.scopes[position] for position in ranked(strength)]
    for scope in chain(parents, takewhile(lambda _: len(found) < SCREENED, found)):
        room = most_cells // terms.counts.cells(scope) if len(scope) < MAX_ORDER else 0
        for attribute in attributes:
            if 1 < sizes[attribute] <= room and attribute not in scope:
                members = frozenset((*scope, attribute))
                if members not in taken:
                    taken.add(members)
                    found.append((*scope, attribute))
        if len(found) > 20 * SCREENED:
            break
    return found


def _screen(terms: WeightedTerms, options: list[Scope], random: np.random.Generator) -> list[Scope]:
    """The scopes, those first in whose cells the residuals of different rows agree most."""
    if len(options) > SCREENED:  # half by the strength of their parent term, half by lot
        half = SCREENED // 2
        lots = half + random.choice(len(options) - half, half, replace=False)
        options = options[:half] + [options[i] for i in lots]
    sample, sizes = terms.sample, terms.counts.schema.sizes
    rest = terms.solution.probabilities
    wrong = np.vstack([np.maximum(1 - rest.sum(axis=0), 0), rest])
    wrong[sample.labels, np.arange(len(sample))] = 0
    # A residual moves mass to the true class from one rival, drawn by its probability.
    running, classes = wrong.cumsum(axis=0), len(wrong)
    rival = (running > random.random(len(sample)) * running[-1]).argmax(axis=0)
    error = running[-1] * terms.problem.row_weights
    chance = np.minimum(error * SCREENED_ROWS / max(error.sum(), 1e-300), 1)
    rows = np.flatnonzero((random.random(len(sample)) < chance) & (error > 1e-3))
    error, codes = error[rows] / chance[rows], sample.codes.take(rows, axis=1).astype(np.intp)
    labels, rival = sample.labels[rows].astype(np.intp), rival[rows]
    signed, squared = np.where(labels == 1, error, -error), error**2
    scores = np.zeros(len(options))
    for position, scope in enumerate(options):
        cells, size = codes[scope[0]], sizes[scope[0]]
        for attribute in scope[1:]:
            cells, size = cells * sizes[attribute] + codes[attribute], size * sizes[attribute]
        noise = np.bincount(cells, squared, size)
        if classes == 2:
            agreement = np.bincount(cells, signed, size) ** 2
        else:
            sums = np.bincount(cells * classes + labels, error, size * classes).astype(np.float64)
            np.subtract.at(sums, cells * classes + rival, error)
            sums = sums.reshape(size, classes)
            agreement = np.einsum("ck,ck->c", sums, sums) / 2
        damped = noise + 0.5
        spread = ((noise / damped) ** 2).sum() + 1e-9
        scores[position] = ((agreement - noise) / damped).sum() / spread**0.25
    return [options[position] for position in ranked(scores)]


def _choose(
    terms: WeightedTerms, options: Sequence[Scope], most: int, spare_cells: int
) -> list[tuple[Scope, Terms]]:
    """The terms with the greatest gradient squared over curvature, if it is more than chance."""
    terms.prepare(options)
    p, weights = terms.solution.probabilities, terms.problem.row_weights
    residuals = terms.problem.residuals(terms.solution)

    def assess(scope: Scope) -> tuple[float, Terms]:
        values = terms.held_out_term(scope)
        slope, weighted = np.einsum("kn,kn->", values, residuals), values * p
        spread = np.einsum("kn,kn->n", weighted, values) - weighted.sum(axis=0) ** 2
        return max(slope, 0) ** 2 / ((spread * weights).sum() + RIDGE), values

    passing: list[tuple[float, Scope, Terms]] = []
    for scope, (gain, values) in zip(options, terms.each(assess, options), strict=True):
        if gain > (LEAST_GAIN if scope[:-1] in terms.scopes else LEAP_GAIN):
            passing = sorted([*passing, (-gain, scope, values)], key=lambda each: each[:2])[:most]
    chosen = []
    for _, scope, values in passing:
        if (cells := terms.counts.cells(scope)) <= spare_cells:
            chosen.append((scope, values))
            spare_cells -= cells
    return chosen


def _forget(terms: WeightedTerms, tried: Sequence[Scope], used: Sequence[Scope]) -> None:
    needed = {scope[:end] for scope in used for end in range(len(scope) + 1)}
    counted = {tuple(sorted(scope)) for scope in needed}
    for scope in {each[:end] for each in tried for end in range(2, len(each) + 1)} - needed:
        terms.tables.fitted.pop(Conditional(CLASS, scope), None)
        if tuple(sorted(scope)) not in counted:
            terms.counts.known.pop(tuple(sorted(scope)), None)
