"""The weighted estimator: class-posterior tables as terms, with weights that fit the labels.

The term of an ordered scope is ln p(class | scope) - ln p(class | scope without its last
attribute). Tables count every row. Weights are fitted on a sample in which each row's own count
is left out of its terms, so a table earns weight only by predicting rows that it has not seen.
The terms of text columns, from `text_terms`, and those of `gaussian_terms` join the same fit.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from .conditionals import STRENGTHS, Backoff, Conditional, Fitted
from .copies import independence
from .counts import Counts, Scope
from .gaussian import Gaussian, estimate_gaussians
from .gaussian_terms import LEAST_GAINS, gaussian_penalty, held_out_gaussian
from .model import Component, Factor, Member
from .sample import draw, patterns_per_class
from .schema import CLASS, Floats, Ints
from .softmax_fit import Penalty, SoftmaxProblem, Solution, Terms
from .structure import Network
from .text_terms import held_out_terms, text_penalty
from .weighted_text import TERMS

# The shares of its count that a bin may lend to each neighbour: from none to a moving average.
SPREADS = (0.0, 0.1, 0.3, 0.6, 1.0)
WEAK_STRENGTHS = STRENGTHS[:4]  # enough here: a table that says nothing gets no weight
MAX_INTERACTIONS = 1024  # each step of the fit takes time by the square of the terms
TERM_CELLS = 2**26  # terms times classes times sampled rows held in memory
FEWEST_PER_CLASS = 10  # sampled rows, whatever memory they take
ROUGH_TOLERANCE = 1e-3  # enough to tell what a term gains
THREADED_CELLS = 2**17  # on a smaller sample, threads only contend

# The ridge penalty, chosen by cross-validation on training rows. An attribute's own term is drawn
# toward a weight between none and naive Bayes's 1, and a joint term more firmly toward none.
MAIN_RIDGE = 2.0
MAIN_CENTRE = 0.3
INTERACTION_RIDGE = 6.0
FEW_ROWS = 100  # at which the ridge is twice as firm
TINY_ROWS = 30  # at which half of the pull toward naive Bayes is left


def class_tables(counts: Counts, unit: float = 1.0) -> Backoff:
    """The estimator of P(class | scope). `unit` is the count that one independent row adds."""
    return Backoff(counts, WEAK_STRENGTHS, SPREADS, unit)


def network_terms(networks: Sequence[Network], relevance: Floats) -> list[Scope]:
    """A term for each attribute next to the class and for each step up its family.

    A pair gives a term in each direction. Of too many joint terms, the most relevant stay.
    """
    singles: set[int] = set()
    joint: dict[Scope, None] = {}  # a set that keeps its order
    for network in networks:
        for family in network.conditionals():
            if CLASS not in family.nodes and family.label is None:
                continue
            scope = family.scope
            if family.child != CLASS:
                scope = (family.child, *scope[:-1])
            singles.update(scope)
            for end in range(2, len(scope) + 1):
                joint[scope[:end]] = None
    for scope in list(joint):
        if len(scope) == 2:
            joint[scope[::-1]] = None
    by_relevance = sorted(joint, key=lambda scope: -relevance[list(scope)].sum())
    best = set(by_relevance[:MAX_INTERACTIONS])
    scopes: list[Scope] = [(single,) for single in sorted(singles)]
    return scopes + [scope for scope in joint if scope in best]


class WeightedTerms:
    """A set of terms that can grow, with the weights last fitted for them.

    `gaussian` names the attributes of its Gaussian terms, which `try_gaussians` may take in.
    """

    def __init__(self, counts: Counts, most_terms: int, resampled: bool, gaussian: Scope) -> None:
        self.counts = counts
        self.interaction_ridge = INTERACTION_RIDGE
        class_counts = counts[()]
        classes = len(class_counts)
        of_text = TERMS * len(counts.texts)
        affordable = TERM_CELLS // (max(of_text + most_terms, 1) * (classes - 1) * classes)
        per_class = min(patterns_per_class(counts.schema), max(affordable, FEWEST_PER_CLASS))
        sample = draw(counts.source.sample(), class_counts, per_class)
        self.sample = sample
        worth = independence(sample, counts.schema, resampled)
        unit = worth.unit
        self.left_out = worth.own
        self.tables = class_tables(counts, unit)
        shares = self.tables(Conditional(CLASS)).table.probabilities
        # Sampling adds noise, so rows count only for what the sample can tell about them.
        information = sample.weights * (1 - shares[sample.labels]) ** 2
        trust = information.sum() / (information * sample.weights / sample.copies).sum()
        offsets = np.log(shares[1:] / shares[0])
        self.problem = SoftmaxProblem(sample.labels, sample.weights * trust / unit, offsets)
        # The summed log loss of the class shares alone, to compare with a solution's.
        self.prior_loss = float(-(self.problem.row_weights * np.log(shares[sample.labels])).sum())
        self.each = counts.each if len(sample) * classes > THREADED_CELLS else map
        self.scopes: list[Scope] = []
        self.gaussians = estimate_gaussians(counts, gaussian, unit) if gaussian else []
        self.gaussian_weights = np.zeros(len(self.gaussians))
        before_scopes = of_text + len(self.gaussians)
        shape = (before_scopes + most_terms, classes - 1, len(sample))
        self._all_values = np.zeros(shape, np.float32)
        self._all_values[:of_text] = held_out_terms(counts.texts, sample, counts.schema)
        self._gaussian_values = self._all_values[of_text:before_scopes]  # zero gets no weight
        self.values: Terms = self._all_values[before_scopes:]  # of the scopes, as in `solution`
        self.text_weights = np.zeros((len(counts.texts), TERMS))
        self.solution = Solution(np.zeros(0), np.zeros(classes - 1), np.zeros(0), math.inf)

    def prepare(self, scopes: Iterable[Scope]) -> None:
        """Count the tables of these terms in one pass."""
        self.tables.prepare(Conditional(CLASS, scope) for scope in scopes)

    def held_out_term(self, scope: Scope) -> Terms:
        """The term on each sampled row, shaped (classes - 1, rows)."""
        contexts = np.zeros(len(self.sample), np.intp)
        for attribute in scope:
            contexts *= self.counts.schema.sizes[attribute]
            contexts += self.sample.codes[attribute]
        own, base = self._held_out(self.tables(Conditional(CLASS, scope)), contexts)
        own /= base
        return np.asarray(np.log(own[1:] / own[0]))

    def _held_out(self, fitted: Fitted, contexts: Ints) -> tuple[Terms, Terms]:
        """Class probabilities without each row's own count, by a table and by its base."""
        table = fitted.table
        if fitted.base is None:
            prior = table.probabilities.astype(np.float32)[:, None]
            return prior, prior
        base, _ = self._held_out(fitted.base, contexts // table.probabilities.shape[-2])
        labels = self.sample.labels
        counts = fitted.counts.T.astype(np.float32).take(contexts, axis=1)
        mine = fitted.counts.ravel().take(contexts * len(counts) + labels) - self.left_out
        counts[labels, np.arange(len(labels))] = np.maximum(mine, 0)
        counts += np.float32(table.strength) * base
        counts /= counts.sum(axis=0)
        return counts, base

    def add(self, scope: Scope, values: Terms) -> None:
        """Take in a term with its `held_out_term` values. It has no weight until `refit`."""
        self.values[len(self.scopes)] = values
        self.scopes.append(scope)

    def extend(self, scopes: Sequence[Scope]) -> None:
        """Count and `add` these terms."""
        self.prepare(scopes)
        for scope, values in zip(scopes, self.each(self.held_out_term, scopes), strict=True):
            self.add(scope, values)

    def penalty(self, scopes: Sequence[Scope]) -> Penalty:
        """The ridge on each term's weight: those of text, the Gaussian ones, then the scopes'.

        It is firmer on few rows, where the same rows both choose the terms and weigh them. Very
        few rows cannot tell what a column is worth, so its centre moves toward naive Bayes. That
        model counts shared evidence once for each column, so the columns divide the move.
        """
        is_main = np.array([len(scope) == 1 for scope in scopes], np.bool_)
        rows = self.problem.row_weights.sum()
        firmness = 1 + FEW_ROWS / rows
        lean = TINY_ROWS / (TINY_ROWS + rows)
        ridge = np.where(is_main, MAIN_RIDGE, self.interaction_ridge) * firmness
        move = min(1 / max(is_main.sum(), 1), 1 - MAIN_CENTRE)
        centre = MAIN_CENTRE + lean * move
        variables = self.counts.schema.variables
        has_trend = np.array([variables[scope[0]].trend != 0 for scope in scopes], np.bool_)
        own = Penalty(ridge, np.where(is_main, centre, 0.0), non_negative=~is_main | has_trend)
        of_text = text_penalty(len(self.counts.texts), firmness, lean)
        return of_text.followed_by(gaussian_penalty(len(self.gaussians), firmness)).followed_by(own)

    def refit(self, tolerance: float = 1e-4) -> None:
        """Fit the weights, starting from the last ones."""
        weights = self.solution.weights
        intercepts = self.solution.intercepts
        of_new_scopes = np.zeros(len(self.scopes) - len(weights))
        before_scopes = np.append(self.text_weights, self.gaussian_weights)
        start = np.concatenate([before_scopes, weights, of_new_scopes])
        solution = self.problem.solve(
            self._all_values[: len(start)], self.penalty(self.scopes), start, intercepts, tolerance
        )
        ends = [self.text_weights.size, len(before_scopes)]
        of_text, self.gaussian_weights, of_scopes = np.split(solution.weights, ends)
        self.text_weights = of_text.reshape(self.text_weights.shape)
        self.solution = replace(solution, weights=of_scopes)

    def try_gaussians(self) -> None:
        """Take in each Gaussian term that lowers the loss by enough to be worth its cost."""
        class_counts = self.counts[()]
        for position, gaussian in enumerate(self.gaussians):
            before = (self.solution, self.text_weights, self.gaussian_weights)
            most_loss = (1 - LEAST_GAINS[position]) * self.solution.loss
            values = held_out_gaussian(gaussian, self.sample, self.left_out, class_counts)
            self._gaussian_values[position] = values
            self.refit(ROUGH_TOLERANCE)
            if self.solution.loss > most_loss:
                self._gaussian_values[position] = 0
                self.solution, self.text_weights, self.gaussian_weights = before
        if self.gaussian_weights.any():
            self.refit()

    def drop_idle(self) -> None:
        """Remove the interactions that got no weight."""
        weights = self.solution.weights
        kept = [i for i, scope in enumerate(self.scopes) if len(scope) == 1 or weights[i] > 0]
        for position, source in enumerate(kept):
            if position != source:
                self.values[position] = self.values[source]
        self.scopes = [self.scopes[position] for position in kept]
        self.solution = replace(self.solution, weights=weights[kept])

    def restart(self, scopes: Sequence[Scope], solution: Solution) -> None:
        """Go back to the first terms that were added, with the solution that they had."""
        self.scopes = list(scopes)
        self.solution = solution
        self.interaction_ridge = INTERACTION_RIDGE

    def forget(self, tried: Iterable[Scope], used: Iterable[Scope]) -> None:
        """Free the joint tables of scopes that were tried, unless a term in use leans on them."""
        needed = _prefixes(used, shortest=0)
        needed_counts = {tuple(sorted(scope)) for scope in needed}
        if self.gaussian_weights.any():
            needed_counts.update(self.gaussians[0].pairs)
        for scope in _prefixes(tried, shortest=2) - needed:
            self.tables.fitted.pop(Conditional(CLASS, scope), None)
            ascending = tuple(sorted(scope))
            if ascending not in needed_counts:
                self.counts.known.pop(ascending, None)

    def member(self) -> Member:
        """An edge keeps its first term even without weight, as that records the structure."""
        weights: dict[Scope, float] = {}
        for scope, weight in zip(self.scopes, self.solution.weights.tolist(), strict=True):
            if weight or scope[::-1] not in weights:
                weights[scope] = weight
        intercepts = np.append(0.0, self.solution.intercepts)
        gaussians = self.weighted_gaussians(self.gaussian_weights)
        return weighted_member(self.tables, weights, intercepts, self.text_weights, gaussians)

    def weighted_gaussians(self, weights: Floats) -> list[Gaussian]:
        """The Gaussian terms with these weights, without those that get none."""
        weighted = []
        for gaussian, weight in zip(self.gaussians, weights.tolist(), strict=True):
            if weight:
                weighted.append(replace(gaussian, weight=weight))
        return weighted


def weighted_member(
    tables: Backoff,
    weights: Mapping[Scope, float],
    intercepts: Floats,
    text_weights: Floats | None,
    gaussians: Sequence[Gaussian],
) -> Member:
    """The class shares and a term for each scope, as a member of a model."""
    factors = [Factor.plain(tables(Conditional(CLASS)).table)]
    for scope, weight in weights.items():
        factors.append(Factor.term(tables(Conditional(CLASS, scope)).table, weight))
    if text_weights is not None and not text_weights.size:
        text_weights = None
    return (
        Component(
            tuple(factors), intercepts, text_weights=text_weights, gaussians=tuple(gaussians)
        ),
    )


def weigh(
    scopes: Sequence[Scope], counts: Counts, resampled: bool, room: int = 0, gaussian: Scope = ()
) -> WeightedTerms:
    """Fit the weights of these terms, leaving `room` for more. `gaussian` is as for the class."""
    terms = WeightedTerms(counts, len(scopes) + room, resampled, gaussian)
    terms.extend(scopes)
    terms.refit()
    terms.try_gaussians()
    return terms


def _prefixes(scopes: Iterable[Scope], shortest: int) -> set[Scope]:
    prefixes = set()
    for scope in scopes:
        for length in range(shortest, len(scope) + 1):
            prefixes.add(scope[:length])
    return prefixes
