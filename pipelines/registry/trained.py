"""Everything that a model version holds, in memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tan_core.continuous.moments import Moments
from tan_core.counts import Scope
from tan_core.decision import positive_class
from tan_core.model import Model
from tan_core.sample import Sample
from tan_core.schema import Floats

from ..config.commands import FitSettings
from ..sources.holdout import Holdout
from .records import Lineage, Summary


@dataclass(frozen=True)
class Evidence:
    """What the model was derived from."""

    counts: dict[int, dict[Scope, Floats]]  # by bag: 0 is all rows, 1 and up the replicates
    relevance: Floats  # I(attribute; class)
    pairs: list[Scope]
    cmi: Floats
    moments: Moments | None = None  # of the Gaussian attributes


@dataclass(frozen=True, eq=False)
class Trained:
    """A model with its settings, counts and records."""

    model: Model
    settings: FitSettings  # with names resolved, and without passwords
    level_counts: list[Floats]  # rows at each level of each attribute
    evidence_or_loader: Evidence | Callable[[], Evidence]
    summary: Summary = field(default_factory=Summary)
    lineage: Lineage = field(default_factory=Lineage)
    version: str = "unsaved"
    sample: Sample | None = None  # never stored

    @cached_property
    def evidence(self) -> Evidence:
        """The counts, which a loaded model unpacks only when something asks for them."""
        held = self.evidence_or_loader
        return held if isinstance(held, Evidence) else held()

    @property
    def positive(self) -> int | None:
        """Of two classes, the one that is looked for."""
        return positive_class(self.model.schema.target, self.settings.positive)

    @property
    def expected_columns(self) -> list[str]:
        """The columns that labelled rows for this model have."""
        return [*self.settings.expected_columns, *self.model.schema.columns(self.model.used)]

    @property
    def counts_are_weights(self) -> bool:
        """Whether its counts are sums of weights, and must not be shown as numbers of rows."""
        return bool(self.settings.weight or self.settings.half_life)

    @property
    def holdout(self) -> Holdout:
        """The rule by which rows were kept out of its training."""
        lineage = self.lineage
        keys = tuple(self.settings.key)
        return Holdout(lineage.holdout, keys, tuple(lineage.columns), lineage.holdout_rule)

    def bag(self, member: int) -> int:
        """The bag whose counts a member of the model was estimated from."""
        return member + 1 if len(self.model.members) > 1 else 0

    def with_lineage(self, **changes: Any) -> Trained:
        """A copy with other values in its lineage."""
        return replace(self, lineage=self.lineage.changed(**changes))
