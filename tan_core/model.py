"""The one representation of every kind of model.

A factor is a log table over the class and some attributes. A component is a sum of factors. A
member adds up the exponentials of its components, and a model averages its members' logs.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from .conditionals import Table
from .continuous.network import GaussianNetwork
from .counts import Scope
from .gaussian import Gaussian
from .schema import CLASS, Floats, Mask, Schema
from .text import TextFactor

# What a zero in an imported table is scored as, so that every row has finite scores and reasons.
# It is far below any probability that matters, yet several of them multiply without underflow.
NEARLY_ZERO = 1e-30


@dataclass(frozen=True, eq=False)
class Factor:
    """`weight * ln(p)`, or for a term `weight * ln(p / base)`.

    An unobserved attribute is summed out of plain factors, and averaged out of terms.
    """

    table: Table
    log_values: Floats  # (given..., child)
    weight: float = 1.0
    is_term: bool = False

    @classmethod
    def plain(cls, table: Table) -> Factor:
        """A table of a network."""
        cells = table.probabilities
        return cls(table, np.log(np.where(cells > 0, cells, NEARLY_ZERO)))

    @classmethod
    def term(cls, table: Table, weight: float) -> Factor:
        """What a table of class shares says beyond the table that it backs off to."""
        assert table.base is not None
        ratio = table.probabilities / table.base.probabilities[..., None, :]
        return cls(table, weight * np.log(ratio), weight, is_term=True)

    @cached_property
    def scope(self) -> Scope:
        """Its attributes, in the order of its axes."""
        return self.table.conditional.scope

    @property
    def by_class(self) -> Floats:
        """The values shaped (scope..., class); the last axis is 1 long where the class is moot."""
        nodes = self.table.conditional.nodes
        if CLASS in nodes:
            return np.moveaxis(self.log_values, nodes.index(CLASS), -1)
        return self.log_values[..., None]


@dataclass(frozen=True, eq=False)
class Component:
    """Factors that add up to one log score for each class: a network, or a set of terms."""

    factors: tuple[Factor, ...]
    intercepts: Floats  # (classes,)
    label: int | None = None  # the one class that it scores, in a multinet
    super_parent: int | None = None  # it takes part only where this attribute has one of...
    open_levels: Mask | None = None  # ...these levels
    is_fallback: bool = False  # it takes part only where no super_parent is open
    text_weights: Floats | None = None  # (texts, terms), if text was weighted with its terms
    gaussians: tuple[Gaussian, ...] = ()  # over attributes that have terms of their own too

    def tables(self) -> Iterator[tuple[Scope, Floats]]:
        """All that it adds to its intercepts, as values shaped (scope..., class)."""
        for factor in self.factors:
            yield factor.scope, factor.by_class
        for gaussian in self.gaussians:
            yield from gaussian.tables()


Member = tuple[Component, ...]
Arc = tuple[int, int]  # a parent and its child


@dataclass(frozen=True, eq=False)
class Model:
    """All that scoring needs."""

    schema: Schema
    class_counts: Floats
    members: tuple[Member, ...]  # one, or one for each bag
    texts: tuple[TextFactor, ...] = ()
    prior: Floats | None = None  # replaces the class shares of the training rows
    costs: Floats | None = None  # (actual, predicted); without it the likeliest class is predicted
    # The training rows at each level of each attribute, and the count tables by ascending scope.
    # Only unobserved values and explanations need the tables, so they may be read on demand.
    level_counts: Sequence[Floats] = ()
    counts: Mapping[Scope, Floats] = field(default_factory=dict)
    # The Gaussian attributes of a true network. Its one component then holds the discrete ones.
    continuous: GaussianNetwork | None = None

    def factors(self) -> Iterator[Factor]:
        """The factors of every component of every member."""
        for member in self.members:
            for component in member:
                yield from component.factors

    @cached_property
    def is_weighted(self) -> bool:
        """Whether it is made of weighted terms, as opposed to the tables of networks."""
        return any(factor.is_term for factor in self.members[0][0].factors)

    @cached_property
    def used(self) -> tuple[int, ...]:
        """The attributes that scoring reads."""
        attributes = set(self.continuous.places if self.continuous else ())
        for factor in self.factors():
            attributes.update(factor.scope)
        return tuple(sorted(attributes))

    @cached_property
    def prior_shift(self) -> Floats:
        """What the prior override adds to each class's log score."""
        if self.prior is None:
            return np.zeros(len(self.class_counts))
        learned = (self.class_counts + 1) / (self.class_counts + 1).sum()
        return np.asarray(np.log(self.prior / learned))

    @cached_property
    def is_multinet(self) -> bool:
        """Whether each class has a network of its own."""
        return self.members[0][0].label is not None

    @cached_property
    def parents(self) -> dict[int, tuple[int, ...]]:
        """The graph, class included. With several components or bags it is their union."""
        return self._graph(self.factors())

    @cached_property
    def edges(self) -> list[Arc]:
        """The (parent, child) arcs between attributes."""
        return _between_attributes(self.parents)

    @cached_property
    def class_edges(self) -> list[list[Arc]]:
        """The arcs of each class's network, in any bag. Empty unless it is a multinet."""
        by_class = []
        for label in range(len(self.class_counts) if self.is_multinet else 0):
            own = chain.from_iterable(member[label].factors for member in self.members)
            by_class.append(_between_attributes(self._graph(own)))
        return by_class

    def bag_arcs(self, label: int | None = None) -> list[set[Arc]]:
        """Each bag's arcs, those of the class included. `label` picks one class of a multinet."""
        by_bag = []
        for member in self.members:
            components = member if label is None else (member[label],)
            graph = self._graph(chain.from_iterable(each.factors for each in components))
            by_bag.append({(parent, child) for child in graph for parent in graph[child]})
        return by_bag

    def _graph(self, factors: Iterable[Factor]) -> dict[int, tuple[int, ...]]:
        """A term over several attributes is drawn as arcs into the first of them; of two terms
        over the same attributes, the earlier decides."""
        graph: dict[int, dict[int, None]] = {node: {} for node in (CLASS, *self.used)}
        for factor in factors:
            conditional = factor.table.conditional
            if factor.is_term:
                child, *others = conditional.given
                given = [CLASS, *(other for other in others if child not in graph[other])]
            else:
                child = conditional.child
                given = list(conditional.given)
                if conditional.label is not None and child != CLASS:
                    given.insert(0, CLASS)
            graph[child].update(dict.fromkeys(given))
        for node in self.continuous.nodes if self.continuous else ():
            given = [CLASS] if node.parent is None else [CLASS, node.parent]
            graph[node.attribute].update(dict.fromkeys(given))
        return {node: tuple(above) for node, above in graph.items()}


def _between_attributes(graph: Mapping[int, tuple[int, ...]]) -> list[Arc]:
    arcs = []
    for child, parents in graph.items():
        for parent in parents:
            if CLASS not in (parent, child):
                arcs.append((parent, child))
    return arcs
