"""The scorer: class probabilities from encoded rows, for every kind of model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .additive import additive_tables, against_first_class
from .averaging import Averager, guessed_blocks
from .continuous.scoring import GaussianScorer
from .elimination import Eliminator
from .guessing import Guesser, uninformative_nulls
from .lookup import Lookup, softmax
from .model import Component, Member, Model
from .schema import Floats, Ints, Mask
from .text import Tokens

MAX_LOG_ODDS = 700.0  # the exponential of much more overflows a float64
MIXED_CELLS = 2**20  # component scores held at a time
FEWEST_MIXED_ROWS = 64  # in a block, or numpy's fixed costs take over


class ComponentScorer:
    """Log scores of one component, shaped (classes, rows).

    They are shaped (1, rows) if it scores one class only, or if `as_odds` asks for the log odds of
    the second of two classes. A term with an unobserved attribute adds nothing here.
    `plans_each_row` is as for `Eliminator`.
    """

    def __init__(
        self,
        component: Component,
        sizes: Sequence[int],
        as_odds: bool,
        plans_each_row: bool = False,
    ) -> None:
        self.plans_each_row = plans_each_row
        self.component = component
        self.sizes = sizes
        self.as_odds = as_odds
        self.width = len(component.intercepts) if component.label is None else 1
        self.tables = [(scope, self.own_classes(values)) for scope, values in component.tables()]
        self.tables.insert(0, ((), self.own_classes(component.intercepts)))
        self.summed = [each for each in component.factors if each.scope and not each.is_term]
        # Without arcs from attributes, an unobserved attribute's one table sums to one.
        self.needs_summing = any(
            set(factor.scope) - {factor.table.conditional.child} for factor in self.summed
        )

    def __call__(self, codes: Ints, unobserved: Mask | None) -> Floats:
        """The scores, with the `unobserved` cells summed out of the plain factors."""
        scores = self._lookup(codes)
        if unobserved is not None and self.needs_summing:
            scores += self.eliminator(codes, unobserved)
        return scores

    def own_classes(self, values: Floats) -> Floats:
        """Values shaped (..., class), cut down to the classes that the component scores."""
        label = self.component.label
        if label is None or values.shape[-1] == 1:
            return values
        return values[..., label, None]

    @cached_property
    def _lookup(self) -> Lookup:
        if not self.as_odds:
            return Lookup(self.tables, self.sizes, self.width)
        odds = [(scope, values[..., -1:] - values[..., :1]) for scope, values in self.tables]
        return Lookup(odds, self.sizes, 1)

    @cached_property
    def eliminator(self) -> Eliminator:
        """What sums unobserved attributes out of the plain factors."""
        return Eliminator(self.summed, self.sizes, self.width, self.as_odds, self.plans_each_row)


class Scorer:
    """Scores rows whose codes are shaped (attributes, rows). Only `model.used` are read.

    An unobserved attribute is summed out of a network, and averaged out of weighted terms. With
    `drops_unobserved` its terms add nothing instead, which reproduces scores stored by tan 0.1.0.
    A model with Gaussian attributes also needs their `numbers`, shaped (its nodes, rows).
    """

    def __init__(self, model: Model, drops_unobserved: bool = False) -> None:
        self.model = model
        self.classes = len(model.class_counts)
        self.sizes = np.array(model.schema.sizes, code_type(model.schema.sizes))
        # Two classes need only the log odds, unless components are mixed.
        self.as_odds = self.classes == 2 and all(len(member) == 1 for member in model.members)
        self.parts = {}
        for member in model.members:
            for component in member:
                self.parts[component] = ComponentScorer(component, model.schema.sizes, self.as_odds)
        self.needs_summing = any(part.needs_summing for part in self.parts.values())
        self.averages = model.is_weighted and not drops_unobserved
        self.guesser = Guesser(model)

    def probabilities(
        self, codes: Ints, tokens: Sequence[Tokens] = (), numbers: Floats | None = None
    ) -> Floats:
        """Shaped (classes, rows)."""
        scores = self._scores(codes, tokens, numbers)
        if not self.as_odds:
            return softmax(np.ascontiguousarray(scores))
        odds = scores[0]
        np.minimum(odds, MAX_LOG_ODDS, out=odds)
        np.exp(odds, out=odds)
        both = np.empty((2, len(odds)))
        np.reciprocal(odds + 1.0, out=both[0])
        np.multiply(odds, both[0], out=both[1])
        return both

    def log_scores(
        self, codes: Ints, tokens: Sequence[Tokens] = (), numbers: Floats | None = None
    ) -> Floats:
        """Log probabilities, each row off by a constant of its own. Shaped (classes, rows)."""
        scores = self._scores(codes, tokens, numbers)
        if self.as_odds:
            return np.vstack([np.zeros_like(scores), scores])
        return scores

    def decide(self, probabilities: Floats) -> Ints:
        """The class of least expected cost; ties go to the earlier class."""
        merits = probabilities
        if self.model.costs is not None:
            merits = -np.einsum("ap,an->pn", self.model.costs, probabilities)
        if self.classes == 2:
            return np.asarray(merits[1] > merits[0]).view(np.uint8)
        return np.asarray(merits.argmax(axis=0))

    def as_read(self, codes: Ints) -> Ints:
        """The codes, with each null that says nothing turned into the code for unobserved."""
        read = codes
        for attribute in self.nullable:
            is_silent = codes[attribute] == self.model.schema.variables[attribute].null_code
            if attribute not in self.ignored_nulls and is_silent.any():
                is_silent &= self._is_contradicted(attribute, codes)
            if is_silent.any():
                read = codes.copy() if read is codes else read
                read[attribute] += is_silent  # the next code up
        return read

    def _is_contradicted(self, attribute: int, codes: Ints) -> Mask:
        found = np.zeros(codes.shape[1], np.bool_)
        for neighbour, levels in self.guesser.contradictions(attribute).items():
            contradicts = np.zeros(self.sizes[neighbour] + 1, np.bool_)
            contradicts[levels] = True
            found |= contradicts.take(codes[neighbour])
        return found

    def _scores(self, codes: Ints, tokens: Sequence[Tokens], numbers: Floats | None) -> Floats:
        model = self.model
        if not len(codes):  # a model of text alone still looks up its prior
            codes = np.zeros((1, codes.shape[1]), np.uint8)
        # One comparison settles that a batch is complete, which keeps `predict_one` quick.
        has_gaps = self.averages and self._reaches(codes, self._first_gap_codes)
        if has_gaps:
            codes = self.as_read(codes)
        scores = self._member_scores(model.members[0], codes)
        if len(model.members) > 1:
            for member in model.members[1:]:
                scores += self._member_scores(member, codes)
            scores /= len(model.members)
        if has_gaps:
            later_classes = scores if self.as_odds else scores[1:]
            for rows, block, guesses in guessed_blocks(self.guesser, codes, self.classes - 1):
                later_classes[:, rows] += self._averager(block, guesses)
        extras = []
        if model.prior is not None:
            extras.append(model.prior_shift[:, None])
        for text, found in zip(model.texts, tokens, strict=True):
            extras.append(text.log_scores(found, codes.shape[1]))
        if model.continuous:
            assert numbers is not None
            extras.append(self._gaussian_scorer(codes, numbers))
        for extra in extras:
            scores += extra[1:] - extra[:1] if self.as_odds else extra
        return scores

    def _member_scores(self, member: Member, codes: Ints) -> Floats:
        first = self.parts[member[0]]
        if len(member) == 1:
            return first(codes, self._summed_cells(codes))
        step = max(MIXED_CELLS // (len(member) * first.width), FEWEST_MIXED_ROWS)
        blocks = []
        for start in range(0, max(codes.shape[1], 1), step):
            parts = self._component_scores(member, codes[:, start : start + step])
            if member[0].label is not None:  # a component for each class
                blocks.append(np.vstack(parts))
            else:
                blocks.append(_log_sum_exp(np.array(parts)))
        return np.hstack(blocks)

    def _component_scores(self, member: Member, codes: Ints) -> list[Floats]:
        """Each component's log joints, minus infinity on rows where it takes no part."""
        unobserved = self._summed_cells(codes)
        none_open = np.ones(codes.shape[1], np.bool_)
        results = []
        for component in member:
            scores = self.parts[component](codes, unobserved)
            if component.super_parent is not None and component.open_levels is not None:
                closed_levels = np.append(~component.open_levels, True)  # unobserved is closed
                closed = closed_levels.take(codes[component.super_parent])
                scores[:, closed] = -np.inf
                none_open &= closed
            elif component.is_fallback:
                scores[:, ~none_open] = -np.inf
            results.append(scores)
        return results

    def _summed_cells(self, codes: Ints) -> Mask | None:
        """Which cells must be summed out, or None if there are none."""
        if self.needs_summing and self._reaches(codes, self.sizes):
            return np.asarray(codes == self.sizes[:, None])
        return None

    @staticmethod
    def _reaches(codes: Ints, limits: Ints) -> bool:
        """Whether any attribute has a code at or above its limit."""
        if codes.shape[1] == 1:
            return bool(np.count_nonzero(codes[:, 0] >= limits))
        return bool((codes.max(axis=1, initial=0) >= limits).any())

    @cached_property
    def nullable(self) -> list[int]:
        """The attributes with a null level, if it can ever be averaged out."""
        variables = self.model.schema.variables
        return [each for each in self.model.used if self.averages and variables[each].has_null]

    @cached_property
    def ignored_nulls(self) -> list[int]:
        """The attributes whose null level is averaged out, as if it were unobserved."""
        return uninformative_nulls(self.model) if self.averages else []

    @cached_property
    def _first_gap_codes(self) -> Ints:
        """For each attribute, the lowest code that may be averaged out."""
        lowest = self.sizes.copy()
        lowest[self.nullable] -= 1
        return lowest

    @cached_property
    def _gaussian_scorer(self) -> GaussianScorer:
        model = self.model
        assert model.continuous is not None
        discrete = ComponentScorer(model.members[0][0], model.schema.sizes, as_odds=False)
        return GaussianScorer(model.continuous, discrete.eliminator, model.schema.sizes)

    @cached_property
    def _averager(self) -> Averager:
        tables = against_first_class(additive_tables(self.model))
        return Averager(tables, self.guesser, self.classes - 1)


def code_type(sizes: Sequence[int]) -> np.dtype[np.integer]:
    """The smallest type that holds every attribute's codes, unobserved included."""
    return np.min_scalar_type(max(sizes, default=0))


def _log_sum_exp(logs: Floats) -> Floats:
    """ln(sum(exp(logs))) over the first axis, without overflow. It overwrites `logs`."""
    top = logs.max(axis=0)
    logs -= top
    np.exp(logs, out=logs)
    return np.asarray(top + np.log(logs.sum(axis=0)))
