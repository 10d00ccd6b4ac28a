"""A network or a mixture as the *parts* that SQL scores: each component of each bag."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tan_core.counts import Scope
from tan_core.inference import ComponentScorer
from tan_core.model import Component, Model
from tan_core.schema import Floats

from .sql_cells import refuse_too_many


@dataclass(frozen=True)
class Part:
    """One component's log probabilities."""

    number: int
    bag: int
    tables: list[tuple[Scope, Floats]]  # shaped (scope..., width); the first has all the constants
    condition: str | None  # SQL for whether a row's super-parent lets it take part
    is_fallback: bool
    eliminates: bool  # whether unobserved attributes have to be summed out of it

    @property
    def width(self) -> int:
        """The number of classes that it scores."""
        return len(self.tables[0][1])

    @property
    def attributes(self) -> list[int]:
        """Those in its tables."""
        return sorted({attribute for scope, _ in self.tables for attribute in scope})


def parts_of(model: Model) -> list[Part]:
    """In the order of the bags, and within them of the components."""
    parts: list[Part] = []
    has_evidence = bool(model.continuous and model.continuous.below_discrete)
    for bag, member in enumerate(model.members):
        for component in member:
            scorer = ComponentScorer(component, model.schema.sizes, as_odds=False)
            condition = _takes_part(component)
            eliminates = (scorer.needs_summing or has_evidence) and condition is None
            tables = _tables(scorer, model)
            parts.append(
                Part(len(parts), bag, tables, condition, component.is_fallback, eliminates)
            )
    refuse_too_many(values for part in parts for _, values in part.tables)
    return parts


def _tables(scorer: ComponentScorer, model: Model) -> list[tuple[Scope, Floats]]:
    constant = scorer.own_classes(model.prior_shift)
    tables = []
    for scope, values in scorer.tables:
        if scope:
            tables.append((scope, np.broadcast_to(values, (*values.shape[:-1], scorer.width))))
        else:
            constant = constant + values
    return [((), constant), *tables]


def _takes_part(component: Component) -> str | None:
    if component.super_parent is None or component.open_levels is None:
        return None
    closed = ", ".join(map(str, np.flatnonzero(~component.open_levels)))
    is_observed = f"x{component.super_parent} IS NOT NULL"
    if closed:
        return f"({is_observed} AND x{component.super_parent} NOT IN ({closed}))"
    return is_observed
