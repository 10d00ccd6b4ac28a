"""The scorer: class probabilities from encoded rows, for every kind of model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .elimination import Eliminator
from .lookup import Lookup, softmax
from .model import Component, Member, Model
from .schema import Floats, Ints, Mask
from .text import Tokens


class ComponentScorer:
    """Log scores of one component, shaped (classes, rows), or (1, rows) if it has one class."""

    def __init__(self, component: Component, sizes: Sequence[int], as_odds: bool) -> None:
        self.component, self.sizes, self.as_odds = component, sizes, as_odds
        self.width = len(component.intercepts) if component.label is None else 1
        self.tables = [((), self.own_classes(component.intercepts))] + [
            (factor.scope, self.own_classes(factor.by_class)) for factor in component.factors
        ]
        self.summed = [f for f in component.factors if f.scope and not f.is_term]
        self.needs_summing = any(
            set(factor.scope) - {factor.table.conditional.child} for factor in self.summed
        )

    def own_classes(self, values: Floats) -> Floats:
        label = self.component.label
        return values if label is None or values.shape[-1] == 1 else values[..., label, None]

    @cached_property
    def lookup(self) -> Lookup:
        if not self.as_odds:
            return Lookup(self.tables, self.sizes, self.width)
        odds = [(scope, values[..., -1:] - values[..., :1]) for scope, values in self.tables]
        return Lookup(odds, self.sizes, 1)

    @cached_property
    def eliminator(self) -> Eliminator:
        return Eliminator(self.summed, self.sizes, self.width, self.as_odds)

    def __call__(self, codes: Ints, unobserved: Mask | None) -> Floats:
        scores = self.lookup(codes)
        if unobserved is not None and self.needs_summing:
            scores += self.eliminator(codes, unobserved)
        return scores


class Scorer:
    """Codes are shaped (attributes, rows); those of attributes not in `model.used` are ignored."""

    def __init__(self, model: Model, drops_unobserved: bool = False) -> None:
        self.model = model
        self.drops_unobserved = drops_unobserved  # from terms, as the scores of 0.1.0 did
        self.classes = len(model.class_counts)
        self.sizes = np.array(model.schema.sizes, code_type(model.schema.sizes))
        # Two classes need only the log odds, unless components are mixed.
        self.as_odds = self.classes == 2 and all(len(member) == 1 for member in model.members)
        self.parts = {
            component: ComponentScorer(component, model.schema.sizes, self.as_odds)
            for member in model.members
            for component in member
        }
        self.needs_summing = any(part.needs_summing for part in self.parts.values())

    def probabilities(self, codes: Ints, tokens: Sequence[Tokens] = ()) -> Floats:
        """Shaped (classes, rows)."""
        scores = self._scores(codes, tokens)
        if not self.as_odds:
            return softmax(np.ascontiguousarray(scores))
        both = np.empty((2, scores.shape[1]))
        odds = np.exp(np.minimum(scores[0], 700.0, out=scores[0]), out=scores[0])
        np.reciprocal(odds + 1.0, out=both[0])
        np.multiply(odds, both[0], out=both[1])
        return both

    def log_scores(self, codes: Ints, tokens: Sequence[Tokens] = ()) -> Floats:
        """Log probabilities, each row off by a constant of its own. Shaped (classes, rows)."""
        scores = self._scores(codes, tokens)
        return np.vstack([np.zeros_like(scores), scores]) if self.as_odds else scores

    def decide(self, probabilities: Floats) -> Ints:
        """The class of least expected cost; ties go to the earlier class."""
        if self.model.costs is not None:
            probabilities = -np.einsum("ap,an->pn", self.model.costs, probabilities)
        if self.classes == 2:
            return np.asarray(probabilities[1] > probabilities[0]).view(np.uint8)
        return np.asarray(probabilities.argmax(axis=0))

    def unobserved(self, codes: Ints) -> Mask | None:
        """Which cells must be summed out, or None if there are none."""
        if self.needs_summing and (codes.max(axis=1, initial=0) == self.sizes).any():
            return np.asarray(codes == self.sizes[:, None])
        return None

    def component_scores(self, member: Member, codes: Ints) -> list[Floats]:
        """Each component's log joints, minus infinity on rows where it takes no part."""
        unobserved = self.unobserved(codes)
        none_open = np.ones(codes.shape[1], np.bool_)
        results = []
        for component in member:
            scores = self.parts[component](codes, unobserved)
            if component.super_parent is not None and component.open_levels is not None:
                closed = np.append(~component.open_levels, True).take(codes[component.super_parent])
                scores[:, closed] = -np.inf
                none_open &= closed
            elif component.is_fallback:
                scores[:, ~none_open] = -np.inf
            results.append(scores)
        return results

    def _scores(self, codes: Ints, tokens: Sequence[Tokens]) -> Floats:
        model = self.model
        if not len(codes):  # a model of text alone still looks up its prior
            codes = np.zeros((1, codes.shape[1]), np.uint8)
        scores = self._member_scores(model.members[0], codes)
        if len(model.members) > 1:
            for member in model.members[1:]:
                scores += self._member_scores(member, codes)
            scores /= len(model.members)
        extras = [] if model.prior is None else [model.prior_shift[:, None]]
        for text, found in zip(model.texts, tokens, strict=True):
            extras.append(text.log_scores(found, codes.shape[1]))
        for extra in extras:
            scores += extra[1:] - extra[:1] if self.as_odds else extra
        return scores

    def _member_scores(self, member: Member, codes: Ints) -> Floats:
        if len(member) == 1:
            return self.parts[member[0]](codes, self.unobserved(codes))
        step = max(2**20 // (len(member) * self.parts[member[0]].width), 64)
        blocks = []
        for start in range(0, max(codes.shape[1], 1), step):
            parts = self.component_scores(member, codes[:, start : start + step])
            if member[0].label is not None:
                blocks.append(np.vstack(parts))
            else:
                stacked = np.array(parts)
                top = stacked.max(axis=0)
                stacked -= top
                blocks.append(top + np.log(np.exp(stacked, out=stacked).sum(axis=0)))
        return np.hstack(blocks)


def code_type(sizes: Sequence[int]) -> np.dtype[np.integer]:
    """The smallest type that holds every attribute's codes, unobserved included."""
    return np.min_scalar_type(max(sizes, default=0))
