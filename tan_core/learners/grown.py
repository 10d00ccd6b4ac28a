"""Grow terms over pairs, triples and quadruples, chosen by how much they improve classification.

Each round extends the scopes in use by one attribute, screens the extensions on the residuals of
the sample, counts the most promising on all rows, and adds those whose held-out terms would lower
the loss by more than chance does.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..counts import Scope
from ..graph import ranked
from ..schema import CLASS
from ..tables import Conditional
from ..weighted import INTERACTION_RIDGE, WeightedTerms

MAX_ORDER = 4
ROUNDS = 16
TERM_CELLS, TOTAL_CELLS = 2**17, 2**22
SCREENED, SCREENED_ROWS, COUNTED, ADDED = 1500, 40_000, 40, 16
LEAST_GAIN = 3.5  # gradient squared over curvature: about a squared z-score


def grow(terms: WeightedTerms, attributes: Sequence[int]) -> None:
    counts, random = terms.counts, np.random.default_rng(0)
    rejected: dict[Scope, int] = {}
    for round_number in range(ROUNDS):
        spare = TOTAL_CELLS - sum(counts.cells(s) for s in terms.scopes if len(s) > 1)
        options = _extensions(terms, attributes, min(spare, TERM_CELLS))
        options = [scope for scope in options if rejected.get(scope, -9) < round_number - 2]
        if not options or len(terms.scopes) == len(terms.values):
            break
        options = _screen(terms, options, random)
        terms.prepare(options)
        loss, before = terms.solution.loss, len(terms.scopes)
        values = [terms.held_out_term(scope) for scope in options]
        gains = _gains(terms, values)
        for position in ranked(gains):
            scope = options[position]
            full = len(terms.scopes) >= min(before + ADDED, len(terms.values))
            if gains[position] <= LEAST_GAIN:
                rejected[scope] = round_number
            elif not full and counts.cells(scope) <= spare:
                terms.add(scope, values[position])
                spare -= counts.cells(scope)
        if len(terms.scopes) == before:
            break
        terms.refit(tolerance=1e-3)
        terms.drop_idle()
        _forget_unused(terms, options)
        if loss - terms.solution.loss < 5e-4 * loss:
            break
    terms.refit()
    terms.drop_idle()


def _extensions(terms: WeightedTerms, attributes: Sequence[int], most_cells: int) -> list[Scope]:
    """Each scope in use plus one attribute, the extensions of the strongest terms first."""
    sizes, used = terms.counts.schema.sizes, terms.values[: len(terms.scopes), :, ::16]
    strength = np.abs(terms.solution.weights) * used.std(axis=2).mean(axis=1)
    taken = {frozenset(scope) for scope in terms.scopes}
    found = []
    for scope in (terms.scopes[position] for position in ranked(strength)):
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
    """The scopes in whose cells the residuals of different rows agree most."""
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
    return [options[position] for position in ranked(scores)[:COUNTED]]


def _gains(terms: WeightedTerms, values: Sequence[np.ndarray]) -> np.ndarray:
    """Gradient squared over curvature for each new term, negative where it would mislead."""
    p, weights = terms.solution.probabilities, terms.problem.row_weights
    residuals = terms.problem.residuals(terms.solution)
    gains = []
    for term in values:
        slope = np.einsum("kn,kn->", term, residuals)
        weighted = term * p
        spread = np.einsum("kn,kn->n", weighted, term) - weighted.sum(axis=0) ** 2
        gains.append(slope * abs(slope) / ((spread * weights).sum() + INTERACTION_RIDGE))
    return np.array(gains)


def _forget_unused(terms: WeightedTerms, tried: Sequence[Scope]) -> None:
    needed = {scope[:end] for scope in terms.scopes for end in range(len(scope) + 1)}
    counted = {tuple(sorted(scope)) for scope in needed}
    for scope in set(tried) - needed:
        terms.tables.fitted.pop(Conditional(CLASS, scope), None)
        if tuple(sorted(scope)) not in counted:
            terms.counts.known.pop(tuple(sorted(scope)), None)
