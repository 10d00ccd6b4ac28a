"""What scoring asks of the place where scores are kept."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from ...databases.base import Database
from ...sources.source import Partition, Source
from ..record import PartitionRecord


@dataclass(frozen=True)
class Stored:
    """One partition's scores, current or in the history."""

    partition: str
    record: PartitionRecord | None  # None if it is damaged
    is_intact: bool = True  # as far as can be told without reading the scores
    replaced_at: datetime | None = None


class Output(ABC):
    """Scores by partition, with their records and their history. Nothing is ever deleted from it
    but by `expire`. It can be pickled for a worker, which only calls `replace`."""

    database: Database | None = None
    keeps_order: bool  # whether scores come back in the order in which they were written

    @property
    @abstractmethod
    def identity(self) -> str:
        """The same however it is reached, and free of secrets."""

    def refuse_inside(self, location: str | None, source: Source | None) -> None:  # noqa: B027
        """Raise if scores written here would become part of the source."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[object]:
        """While this lasts, other runs are kept out."""

    def reading(self) -> AbstractContextManager[object]:
        """While this lasts, reading many partitions needs no new connection for each."""
        return nullcontext()

    @abstractmethod
    def current(self, checked: Collection[str] | None = None) -> dict[str, Stored]:
        """By partition. Only those in `checked`, by default all, need be checked for damage."""

    @abstractmethod
    def history(self) -> list[Stored]:
        """Whatever has been replaced or removed, oldest first."""

    @abstractmethod
    def columns(self, stored: Stored) -> list[str]:
        """The columns that `read` gives."""

    @abstractmethod
    def read(self, stored: Stored) -> Iterator[pa.Table]:
        """A partition's scores."""

    @abstractmethod
    def replace(
        self,
        partition: str,
        values: Mapping[str, pa.Array],
        scores: Iterator[pa.Table],
        make_record: Callable[[], PartitionRecord],
    ) -> PartitionRecord:
        """Publish a partition's scores in one step, and move its old ones to the history.

        `values` has one value for each partition column. `make_record` is called after the last
        table; if either fails, the old scores stay.
        """

    @abstractmethod
    def remove(self, partition: str) -> None:
        """Move a partition's scores to the history."""

    @abstractmethod
    def expire(self, before: datetime) -> int:
        """Delete what went to the history before then, and say how many partitions that was."""

    @abstractmethod
    def settle(self, amended: Sequence[PartitionRecord]) -> None:
        """End a run. `amended` are newer records for scores that stay as they are."""

    @abstractmethod
    def monitoring(self) -> pa.Table | None:
        """The results that `tan monitor` last left here."""

    @abstractmethod
    def save_monitoring(self, results: pa.Table) -> None:
        """Replace those results."""

    def ties_by_position(self, keys: Sequence[str], partition: Partition) -> bool:
        """Whether it is their order, and nothing else, that ties scores to a partition's rows."""
        is_ordered = all(fragment.is_ordered for fragment in partition.fragments)
        return not keys and is_ordered and self.keeps_order

    def records(self) -> list[PartitionRecord]:
        """The readable records of the current scores."""
        return [stored.record for stored in self.current([]).values() if stored.record]
