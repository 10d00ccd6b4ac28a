"""The versions that a scoring run may use: the chosen one, and those that made stored scores."""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.errors import TanError

from ..registry.folder import Registry
from ..registry.trained import Trained
from .record import PartitionRecord
from .score_rows import RowScorer


class Versions:
    """Loads each version once. All add the chosen scorer's reasons."""

    def __init__(self, registry: Registry, chosen: RowScorer) -> None:
        self.chosen = chosen
        self.model_id = chosen.trained.lineage.model_id or registry.model_id()
        self._registry = registry
        self._names = set(registry.versions())
        self._loaded: dict[str, Trained | None] = {chosen.trained.version: chosen.trained}
        self._scorers: dict[tuple[object, ...], RowScorer] = {}

    def is_of_this_model(self, record: PartitionRecord) -> bool:
        """Format 1 recorded no id, and its version may have been pruned without a trace. Such
        scores are taken for this model's, so that doubt never replaces them."""
        return record.model_id in (None, self.model_id) or record.model_version in self._names

    def load(self, version: str) -> Trained | None:
        """None if the version is gone or damaged."""
        if version not in self._loaded:
            try:
                self._loaded[version] = self._registry.version(version).load()
            except TanError:
                self._loaded[version] = None
        return self._loaded[version]

    def scorer(self, record: PartitionRecord, keys: Sequence[str]) -> RowScorer | None:
        """What gives the scores of a record again; None if its version is gone or damaged."""
        version = record.model_version
        trained = self.load(version) if version in self._names else None
        if trained is None:
            return None
        wanted = (version, record.format_version, *keys)
        if wanted not in self._scorers:
            chosen = self.chosen
            self._scorers[wanted] = RowScorer(
                trained, keys, chosen.reasons, chosen.toward, record.format_version
            )
        return self._scorers[wanted]
