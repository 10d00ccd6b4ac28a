"""Splitting a row's score into contributions, from the tables that the scorer adds up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .counts import Scope
from .inference import Scorer
from .lookup import softmax, with_unobserved
from .model import Factor
from .schema import CLASS, Floats, Ints
from .text import Tokens


@dataclass(frozen=True)
class Explanation:
    """`score` is ln p(toward) - ln p(against), and equals baseline + contributions + remainder."""

    toward: Ints
    against: Ints  # the likeliest other class
    score: Floats
    baseline: Floats  # priors and intercepts
    contributions: Floats  # (groups and then text columns, rows)
    remainder: Floats  # from summing out unobserved values and from mixing components


class Explainer:
    """A group is the attributes that one contribution speaks of, its subject first."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.model = scorer, scorer.model
        groups: dict[object, Scope] = {}
        self.group_of: dict[Factor, int] = {}
        places: dict[object, int] = {}
        for member in self.model.members:
            for factor in (factor for part in member for factor in part.factors if factor.scope):
                child = factor.table.conditional.child
                group = factor.scope
                if child != CLASS:
                    group = (child,) if len(member) > 1 else (child, *factor.scope[:-1])
                key = frozenset(group) if child == CLASS else group
                groups.setdefault(key, group)
                self.group_of[factor] = places.setdefault(key, len(places))
        self.groups = list(groups.values())
        self.padded = {
            factor: with_unobserved(factor.by_class, 0.0) for factor in self.model.factors()
        }

    def __call__(self, codes: Ints, tokens: Sequence[Tokens], toward: Ints) -> Explanation:
        model, rows = self.model, np.arange(codes.shape[1])
        scores = self.scorer.log_scores(codes, tokens)
        rivals = scores.copy()
        rivals[toward, rows] = -np.inf
        against = rivals.argmax(axis=0)
        sides = ((toward.astype(np.intp), 1.0), (against, -1.0))
        parts = np.zeros((len(self.groups) + len(model.texts) + 1, len(rows)))  # the baseline last
        for member in model.members:
            # In a mixture, each component counts by its share of the class's probability.
            shares = None
            if len(member) > 1 and member[0].label is None:
                shares = softmax(np.array(self.scorer.component_scores(member, codes)))
            for position, component in enumerate(member):
                weights = []
                for label, sign in sides:
                    weight = np.full(len(rows), sign / len(model.members))
                    if shares is not None:
                        weight *= shares[position, label, rows]
                    elif component.label is not None:
                        weight *= label == component.label
                    parts[-1] += weight * component.intercepts[label]
                    weights.append(weight)
                for factor in component.factors:
                    values, cells = self.padded[factor], np.zeros(len(rows), np.intp)
                    for attribute, size in zip(factor.scope, values.shape, strict=False):
                        cells = cells * size + codes[attribute]
                    width = values.shape[-1]
                    for (label, _), weight in zip(sides, weights, strict=True):
                        found = values.take(cells * width + label if width > 1 else cells)
                        parts[self.group_of.get(factor, -1)] += weight * found
        parts[-1] += model.prior_shift[toward] - model.prior_shift[against]
        for position, (text, own) in enumerate(zip(model.texts, tokens, strict=True)):
            logs = text.log_scores(own, len(rows))
            parts[len(self.groups) + position] = logs[toward, rows] - logs[against, rows]
        score = scores[toward, rows] - scores[against, rows]
        remainder = score - parts.sum(axis=0)
        remainder[np.abs(remainder) < 1e-10] = 0.0
        return Explanation(toward, against, score, parts[-1], parts[:-1], remainder)

    def words(self, group: int, levels: Sequence[int]) -> str:
        """A contribution's subject, such as `tenure <= 6 and contract = monthly`."""
        if group >= len(self.groups):
            return f"words in {self.model.texts[group - len(self.groups)].name}"
        variables = (self.model.schema.variables[attribute] for attribute in self.groups[group])
        return " and ".join(v.describe(code) for v, code in zip(variables, levels, strict=True))
