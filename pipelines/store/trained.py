"""Everything that a model version holds, in memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tan_core.counts import Scope
from tan_core.decision import positive_class
from tan_core.model import Model
from tan_core.sample import Sample
from tan_core.schema import Floats

from ..config.commands import FitSettings


@dataclass(frozen=True)
class Evidence:
    """What the model was derived from. Scoring needs none of it."""

    counts: dict[int, dict[Scope, Floats]]  # by bag: 0 is all rows, 1 and up the replicates
    relevance: Floats  # I(attribute; class)
    pairs: list[Scope]
    cmi: Floats


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    settings: FitSettings  # with names resolved, and without passwords
    level_counts: list[Floats]  # rows at each level of each attribute
    evidence_or_loader: Evidence | Callable[[], Evidence]
    summary: dict[str, Any] = field(default_factory=dict)  # plain values, about the model
    lineage: dict[str, Any] = field(default_factory=dict)  # plain values, about the run
    version: str = "unsaved"
    sample: Sample | None = None  # never stored

    @cached_property
    def evidence(self) -> Evidence:
        held = self.evidence_or_loader
        return held if isinstance(held, Evidence) else held()

    @property
    def positive(self) -> int | None:
        return positive_class(self.model.schema.target, self.settings.positive)

    def bag(self, member: int) -> int:
        """The bag whose counts a member of the model was estimated from."""
        return member + (len(self.model.members) > 1)
