"""Where a run's scores come from: the model, the source and the filter on its rows."""

from __future__ import annotations

from dataclasses import dataclass

from ..config.source import SourceSettings
from ..runtime.secrets import without_password
from ..sources.source import Partition, Source
from .record import PartitionRecord


@dataclass(frozen=True)
class Origin:
    """Scores of another origin are not this run's to replace."""

    model_id: str | None
    source: str
    row_filter: str | None

    @classmethod
    def of(cls, model_id: str | None, source: Source, settings: SourceSettings) -> Origin:
        """The origin of a run with these settings."""
        return cls(model_id, source.identity, row_filter(source, settings))

    def stamped(
        self, record: PartitionRecord, partition: Partition, stamp: str | None
    ) -> PartitionRecord:
        """A record that says its scores are of this origin, and of the partition as stamped."""
        return record.changed(**vars(self), is_whole=partition.is_whole, stamp=stamp)

    def has_source_of(self, record: PartitionRecord) -> bool:
        """Format 1 recorded no source, and any is given the benefit of the doubt."""
        return record.source in (None, self.source)

    def difference(self, record: PartitionRecord, partition: Partition) -> str | None:
        """How a record's source or filter differs from this one, if it does."""
        if not self.has_source_of(record):
            return f"was scored from {record.source}, not from {self.source}"
        # A filter that takes or leaves whole partitions makes no difference to those it takes.
        if record.row_filter == self.row_filter or (record.is_whole and partition.is_whole):
            return None
        then = f"the filter {record.row_filter}" if record.row_filter else "no filter"
        if record.source is None:
            then = "a filter that was not recorded, or none"
        return f"was scored with {then}, and this run has {self.row_filter or 'none'}"


def row_filter(source: Source, settings: SourceSettings) -> str | None:
    """The settings that choose among a partition's rows, as they were written."""
    chosen = {"query": settings.query, "where": settings.where}
    if not any(partition.name for partition in source.partitions):
        chosen |= {"from": settings.since, "to": settings.until}
        chosen["last_days"] = str(settings.last_days or "")
    written = [f"{name} {' '.join(text.split())}" for name, text in chosen.items() if text]
    return without_password("; ".join(written)) or None
