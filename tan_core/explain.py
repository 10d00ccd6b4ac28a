"""Splitting a row's score into one contribution for each column. See `shares` for the method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .averaging import Averager, guessed_blocks
from .continuous.shares import arcs, gaussian_shares
from .counts import Scope
from .inference import Scorer
from .lookup import Lookup
from .schema import Floats, Ints
from .shares import share_out
from .text import Tokens


@dataclass(frozen=True)
class Explanation:
    """`score` is ln p(toward) - ln p(against), and equals the baseline plus the contributions."""

    toward: Ints
    against: Ints  # the likeliest other class
    score: Floats
    baseline: Floats  # the average training row's score, without text or Gaussian attributes
    contributions: Floats  # (groups and then text columns, rows)


class Explainer:
    """Explains encoded rows. A group is the attributes that one contribution speaks of: one
    attribute or, with `interactions`, also those that share a table."""

    def __init__(self, scorer: Scorer, interactions: bool = False) -> None:
        self.scorer = scorer
        self.model = scorer.model
        shares = share_out(self.model, interactions)
        self._interactions = interactions
        if interactions and self.model.continuous:
            shares.groups.update({arc: {} for arc in arcs(self.model.continuous)})
        self.groups: list[Scope] = list(shares.groups)
        self._baseline = np.append(0.0, shares.baseline)
        self._width = scorer.classes - 1
        self._lookups = []
        self._averagers = []
        nothing = ((), np.zeros(self._width))  # for an attribute whose tables have no weight
        for tables in shares.groups.values():
            self._lookups.append(
                Lookup([nothing, *tables.items()], scorer.guesser.sizes, self._width)
            )
            self._averagers.append(Averager(tables, scorer.guesser, self._width))

    def __call__(
        self, codes: Ints, tokens: Sequence[Tokens], toward: Ints, numbers: Floats | None = None
    ) -> Explanation:
        """Why each row is of its class in `toward`, rather than of the likeliest other."""
        rows = np.arange(codes.shape[1])
        scores = self.scorer.log_scores(codes, tokens, numbers)
        rivals = scores.copy()
        rivals[toward, rows] = -np.inf
        against = rivals.argmax(axis=0)
        score = scores[toward, rows] - scores[against, rows]
        baseline = self._baseline[toward] - self._baseline[against]
        signs = np.zeros(scores.shape)  # what turns a value for each class into these log odds
        signs[toward, rows] = 1
        signs[against, rows] = -1

        contributions = np.zeros((len(self.groups) + len(tokens), len(rows)))
        of_groups = contributions[: len(self.groups)]
        for position, (text, own) in enumerate(zip(self.model.texts, tokens, strict=True)):
            logs = text.log_scores(own, len(rows))
            contributions[len(self.groups) + position] = np.einsum("kn,kn->n", logs, signs)
        if self.groups:
            self._look_up(self.scorer.as_read(codes), signs[1:], of_groups)
        if numbers is not None:
            codes = self._add_gaussians(codes, numbers, signs, of_groups)
        if self.groups and not self.model.is_weighted:
            self._settle(codes, of_groups, score - baseline - contributions.sum(axis=0))
        return Explanation(toward, against, score, baseline, contributions)

    def words(self, group: int, levels: Sequence[int]) -> str:
        """A contribution's subject, such as `tenure <= 6`."""
        if group >= len(self.groups):
            return f"words in {self.model.texts[group - len(self.groups)].name}"
        conditions = []
        for attribute, level in zip(self.groups[group], levels, strict=True):
            conditions.append(self.model.schema.variables[attribute].describe(level))
        return " and ".join(conditions)

    def _look_up(self, codes: Ints, signs: Floats, contributions: Floats) -> None:
        """Fill in each group's shares, averaged over unobserved attributes as the terms are."""
        for group, lookup in enumerate(self._lookups):
            contributions[group] = np.einsum("kn,kn->n", lookup(codes), signs)
        for rows, block, guesses in guessed_blocks(self.scorer.guesser, codes, self._width):
            own_signs = signs[:, rows]
            for group, averager in enumerate(self._averagers):
                means = averager(block, guesses)
                contributions[group, rows] += np.einsum("kn,kn->n", means, own_signs)

    def _add_gaussians(
        self, codes: Ints, numbers: Floats, signs: Floats, contributions: Floats
    ) -> Ints:
        """Add the Gaussian shares. Gives the codes with every missing number as unobserved."""
        network = self.model.continuous
        assert network is not None
        sizes = self.model.schema.sizes
        places = {scope: group for group, scope in enumerate(self.groups)}
        for scope, logs in gaussian_shares(network, sizes, codes, numbers, self._interactions):
            contributions[places[scope]] += np.einsum("kn,kn->n", logs, signs)
        codes = codes.copy()
        for attribute, own in zip(network.places, numbers, strict=True):
            codes[attribute, ~np.isfinite(own)] = sizes[attribute]
        return codes

    def _settle(self, codes: Ints, contributions: Floats, unexplained: Floats) -> None:
        """Hand out what a network's score holds beyond a sum of tables.

        Where attributes were summed out it is theirs, in equal parts. Elsewhere it comes from
        mixing components, and goes to every group in proportion to the size of its contribution.
        """
        unobserved = np.zeros(contributions.shape, np.bool_)
        for group, (attribute, *others) in enumerate(self.groups):
            if not others:
                unobserved[group] = codes[attribute] == self.scorer.sizes[attribute]
        unexplained = unexplained + (contributions * unobserved).sum(axis=0)
        contributions[unobserved] = 0
        sizes = np.abs(contributions) + np.finfo(float).tiny  # equal parts if all are zero
        parts = np.where(unobserved.any(axis=0), unobserved, sizes)
        contributions += unexplained * (parts / parts.sum(axis=0))
