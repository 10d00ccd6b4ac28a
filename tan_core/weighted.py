"""The weighted estimator: class-posterior tables as terms, with weights that fit the labels.

The term of an ordered scope is ln p(class | scope) - ln p(class | scope without its last
attribute). Tables count every row. Weights are fitted on a sample in which each row's own count
is left out of its terms, so a table earns weight only by predicting rows that it has not seen.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from .conditionals import STRENGTHS, Backoff, Conditional, Fitted
from .counts import Counts, Scope
from .model import Component, Factor, Member
from .sample import Sample, draw, patterns_per_class
from .schema import CLASS, Floats, Ints, Schema
from .softmax_fit import Penalty, SoftmaxProblem, Solution, Terms
from .structure import Network

SPREADS = (0.0, 0.1, 0.3, 0.6, 1.0)
MAX_INTERACTIONS = 1024
TERM_CELLS = 2**26  # terms times classes times sampled rows held in memory
MAIN_RIDGE, MAIN_CENTRE, INTERACTION_RIDGE, FEW_ROWS = 2.0, 0.3, 6.0, 100
TINY_ROWS = 30


def class_tables(counts: Counts, unit: float = 1.0) -> Backoff:
    """Weak smoothing is enough here: a table that says nothing gets no weight."""
    return Backoff(counts, STRENGTHS[:4], SPREADS, unit)


def network_terms(networks: Sequence[Network], relevance: Floats) -> list[Scope]:
    """A term for each attribute next to the class and for each step up its family."""
    singles: set[int] = set()
    joint: dict[Scope, None] = {}
    for network in networks:
        for family in network.conditionals():
            if CLASS in family.nodes or family.label is not None:
                scope = family.scope
                if family.child != CLASS:
                    scope = (family.child, *scope[:-1])
                singles.update(scope)
                joint.update(dict.fromkeys(scope[:end] for end in range(2, len(scope) + 1)))
    joint.update({scope[::-1]: None for scope in list(joint) if len(scope) == 2})
    best = set(sorted(joint, key=lambda scope: -relevance[list(scope)].sum())[:MAX_INTERACTIONS])
    return [(single,) for single in sorted(singles)] + [s for s in joint if s in best]


class WeightedTerms:
    """A set of terms that can grow, with the weights last fitted for them."""

    def __init__(self, counts: Counts, most_terms: int, resampled: bool) -> None:
        self.counts = counts
        self.interaction_ridge = INTERACTION_RIDGE
        class_counts = counts[()]
        classes = len(class_counts)
        affordable = TERM_CELLS // (max(most_terms, 1) * (classes - 1) * classes)
        per_class = min(patterns_per_class(counts.schema), max(affordable, 10))
        self.sample = sample = draw(counts.source.sample(), class_counts, per_class)
        unit = 2.0 if resampled else independent_row(sample, counts.schema)
        self.left_out = np.minimum(sample.copies, min(8 * unit, 1) if unit <= 1 else 2 * unit)
        self.tables = class_tables(counts, unit)
        shares = self.tables(Conditional(CLASS)).table.probabilities
        # Sampling adds noise, so rows count only for what the sample can tell about them.
        information = sample.weights * (1 - shares[sample.labels]) ** 2
        trust = information.sum() / (information * sample.weights / sample.copies).sum()
        offsets = np.log(shares[1:] / shares[0])
        self.problem = SoftmaxProblem(sample.labels, sample.weights * trust / unit, offsets)
        self.each = counts.each if len(sample) * classes > 2**17 else map  # or threads only contend
        self.scopes: list[Scope] = []
        self.values: Terms = np.empty((most_terms, classes - 1, len(sample)), np.float32)
        self.solution = Solution(np.zeros(0), np.zeros(classes - 1), np.zeros(0), math.inf)

    def prepare(self, scopes: Iterable[Scope]) -> None:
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
        self.values[len(self.scopes)] = values
        self.scopes.append(scope)

    def penalty(self, scopes: Sequence[Scope]) -> Penalty:
        """Firmer on tiny tables, where choosing terms and weighing them use the same few rows."""
        main = np.array([len(scope) == 1 for scope in scopes], np.bool_)
        firmness = 1 + FEW_ROWS / self.problem.row_weights.sum()
        ridge = np.where(main, MAIN_RIDGE, self.interaction_ridge) * firmness
        doubt = TINY_ROWS / (TINY_ROWS + self.problem.row_weights.sum())
        centre = MAIN_CENTRE + doubt * min(1 / max(main.sum(), 1), 1 - MAIN_CENTRE)
        return Penalty(ridge, np.where(main, centre, 0.0), ~main)

    def refit(self, tolerance: float = 1e-4) -> None:
        weights, intercepts = self.solution.weights, self.solution.intercepts
        start = np.append(weights, np.zeros(len(self.scopes) - len(weights)))
        self.solution = self.problem.solve(
            self.values[: len(start)], self.penalty(self.scopes), start, intercepts, tolerance
        )

    def drop_idle(self) -> None:
        """Remove the interactions that got no weight."""
        weights = self.solution.weights
        kept = [i for i, scope in enumerate(self.scopes) if len(scope) == 1 or weights[i] > 0]
        for position, source in enumerate(kept):
            if position != source:
                self.values[position] = self.values[source]
        self.scopes = [self.scopes[position] for position in kept]
        self.solution = replace(self.solution, weights=weights[kept])

    def member(self) -> Member:
        """An edge keeps its first term even without weight, as that records the structure."""
        weights: dict[Scope, float] = {}
        for scope, weight in zip(self.scopes, self.solution.weights.tolist(), strict=True):
            if weight or scope[::-1] not in weights:
                weights[scope] = weight
        return weighted_member(self.tables, weights, np.append(0.0, self.solution.intercepts))


def weighted_member(tables: Backoff, weights: Mapping[Scope, float], intercepts: Floats) -> Member:
    prior = Factor.plain(tables(Conditional(CLASS)).table)
    terms = (Factor.term(tables(Conditional(CLASS, s)).table, w) for s, w in weights.items())
    return (Component((prior, *terms), intercepts),)


def weigh(scopes: Sequence[Scope], counts: Counts, resampled: bool, room: int = 0) -> WeightedTerms:
    """Fit the weights of these terms, leaving `room` for more."""
    terms = WeightedTerms(counts, len(scopes) + room, resampled)
    terms.prepare(scopes)
    for scope, values in zip(scopes, terms.each(terms.held_out_term, scopes), strict=True):
        terms.add(scope, values)
    terms.refit()
    return terms


def independent_row(sample: Sample, schema: Schema) -> float:
    """The count that one independent row adds: 1, unless rows were copied or weigh less.

    Rows are taken for copies when most patterns repeat although far more were possible, no single
    attribute explains them, and repeats seldom differ in class.
    """
    typical = float(np.median(sample.copies))
    if typical <= 1:
        return typical
    distinct = len(np.unique(sample.hashes))
    sparse = 2 * max(schema.sizes, default=1) < distinct < math.prod(schema.sizes) // 4
    return typical if sparse and len(sample) < 1.25 * distinct else 1.0
