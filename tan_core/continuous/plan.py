"""Which attributes are Gaussian, and which moments of them are taken."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import TanError
from ..kinds import KINDS
from ..options import Options
from ..schema import TEMPORAL, Floats, Schema, Variable

LARGEST = 1e50  # no number counts as more, so that squares over a small variance stay finite
# How far a number may lie outside its column's outer deciles, in multiples of their distance. For
# a normal column that is 27 standard deviations from the mean, so only gross outliers are moved.
FENCE_SPANS = 10
# A parent with more levels would leave few rows to each variance, and make the moments large.
MOST_PARENT_LEVELS = 100
MAX_MOMENTS = 2**22  # classes x contexts x attributes: 128 MB for the four sums

Limits = tuple[float, float]
Context = tuple[int | None, int | None]  # an attribute that is given, and its level


@dataclass(frozen=True)
class MomentPlan:
    """Moments of each of `attributes` are taken by class, within each of the `contexts`."""

    attributes: tuple[int, ...]
    limits: tuple[Limits, ...]  # of each attribute: numbers beyond them count as the limit
    classes: int
    has_pairs: bool = False
    parents: tuple[tuple[int, int], ...] = ()  # each possible discrete parent, and its size

    @cached_property
    def contexts(self) -> list[Context]:
        """All rows, then those that have each Gaussian attribute, then those at each level."""
        contexts: list[Context] = [(None, None)]
        if self.has_pairs:
            contexts += [(attribute, None) for attribute in self.attributes]
        for parent, size in self.parents:
            contexts += [(parent, level) for level in range(size)]
        return contexts

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of each kind of sum: (classes, contexts, attributes)."""
        return self.classes, len(self.contexts), len(self.attributes)

    @property
    def pairs(self) -> slice:
        """The contexts that are given by a Gaussian attribute."""
        return slice(1, 1 + self.has_pairs * len(self.attributes))

    @cached_property
    def levels(self) -> dict[int, slice]:
        """The contexts that are given by each discrete parent."""
        start = self.pairs.stop
        levels = {}
        for parent, size in self.parents:
            levels[parent] = slice(start, start + size)
            start += size
        return levels


def as_counted(numbers: Floats, limits: Limits) -> Floats:
    """The numbers within their limits. NaN stands for unobserved, which an infinity is too."""
    return np.where(np.isfinite(numbers), np.clip(numbers, *limits), np.nan)


def gaussian_attributes(schema: Schema, options: Options) -> list[int]:
    """The numeric attributes that the options make Gaussian. One without a bin edge has a single
    value, and stays discrete: only its being null can say anything."""
    found = []
    for attribute, variable in enumerate(schema.variables):
        is_amount = variable.type not in TEMPORAL and not variable.part
        if variable.edges and is_amount and options.is_gaussian(variable.name):
            found.append(attribute)
    return found


def plan_moments(schema: Schema, options: Options) -> MomentPlan | None:
    """What learning needs, or None if no attribute is Gaussian."""
    attributes = gaussian_attributes(schema, options)
    if not attributes:
        return None
    has_edges = KINDS[options.kind].needs_pairs
    parents = []
    for attribute, size in enumerate(schema.sizes):
        if has_edges and attribute not in attributes and size <= MOST_PARENT_LEVELS:
            parents.append((attribute, size))
    limits = [_limits(schema.variables[attribute], options) for attribute in attributes]
    classes = schema.target.size
    plan = MomentPlan(tuple(attributes), tuple(limits), classes, has_edges, tuple(parents))
    moments = classes * len(plan.contexts) * len(attributes)
    if moments > MAX_MOMENTS:
        raise TanError(
            f"{len(attributes):,} gaussian columns and {classes} classes would need {moments:,} "
            f"moments; the limit is {MAX_MOMENTS:,}: exclude columns, or use kind nb"
        )
    return plan


def _limits(variable: Variable, options: Options) -> Limits:
    """They follow from the bins, so they stay for as long as those do. The textbook has none."""
    edges = np.clip(variable.edges or (), -LARGEST, LARGEST).tolist()
    reach = FENCE_SPANS * (edges[-1] - edges[0])
    if options.chosen_estimator == "laplace" or not reach:
        return -LARGEST, LARGEST
    return max(edges[0] - reach, -LARGEST), min(edges[-1] + reach, LARGEST)
