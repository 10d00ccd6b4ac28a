"""Scoring one partition and publishing its scores. This is the work that goes to a worker."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain

import pyarrow as pa

from tan_core.errors import CheckFailed, TanError, Unavailable

from ..config.scores import ScoreSettings
from ..runtime.secrets import one_line
from ..sources.source import Partition
from .digests import Digester
from .drift import breaches
from .guard import refuse_mostly_null, refuse_mostly_unseen
from .observed import Observed
from .origin import Origin
from .outputs.base import Output
from .outputs.one_type import TypesDiffer, in_one_type, partition_values
from .record import Cause, PartitionRecord
from .repeats import RepeatCounter
from .score_rows import RowScorer


@dataclass(frozen=True)
class Task:
    """A partition to score, by which version, and why."""

    partition: Partition
    scorer: RowScorer
    cause: Cause
    stamp: str | None  # taken before any row is read, so that a later change is noticed


@dataclass(frozen=True)
class Outcome:
    """What came of a task. With neither a record nor a complaint, the partition had no rows."""

    partition: str
    record: PartitionRecord | None = None
    error: str | None = None
    can_retry: bool = False
    breaches: list[str] = field(default_factory=list)


class _PastLimit(CheckFailed):
    def __init__(self, found: list[str]) -> None:
        super().__init__("; ".join(found))
        self.found = found


def score_partition(task: Task, settings: ScoreSettings, origin: Origin, output: Output) -> Outcome:
    """Any failure, and any limit passed, leaves the partition's old scores as they were."""
    name = task.partition.name
    wider_types: dict[str, pa.DataType] = {}
    while True:
        try:
            return Outcome(name, _Attempt(task, settings, origin, output).publish(wider_types))
        except TypesDiffer as found:  # a later file spells its keys in another way: start again
            wider_types |= found.common_types
        except _PastLimit as error:
            return Outcome(name, breaches=error.found)
        except (TanError, OSError, pa.ArrowException) as error:
            can_retry = isinstance(error, Unavailable | OSError)
            return Outcome(name, error=one_line(error), can_retry=can_retry)


class _Attempt:
    """Streams scores to the output, and gathers their record on the way."""

    def __init__(self, task: Task, settings: ScoreSettings, origin: Origin, output: Output) -> None:
        self._output = output
        self._is_positional = output.ties_by_position(task.scorer.keys, task.partition)
        self._task = task
        self._settings = settings
        self._origin = origin
        self._observed = Observed(task.scorer.trained)
        self._digester = Digester(self._is_positional)
        self._repeats = RepeatCounter()
        self._notes: list[str] = []

    def publish(self, types: dict[str, pa.DataType]) -> PartitionRecord | None:
        partition = self._task.partition
        scorer = self._task.scorer
        values = partition_values(partition)
        clashing = set(values) & set(scorer.columns[len(scorer.keys) :])
        if clashing:
            raise TanError(f"the partition column {min(clashing)!r} has the name of a score column")
        scores = in_one_type(self._scores(), types)
        first = next(scores, None)
        if first is None:
            return None
        scores = chain([first], scores)
        return self._output.replace(partition.name, values, scores, self._checked_record)

    def _scores(self) -> Iterator[pa.Table]:
        for batch in self._task.scorer.batches(self._task.partition, self._notes):
            self._observed.add(batch.observed)
            self._digester.add(batch.hashes)
            if batch.hashes.keys is not None:
                self._repeats.add(batch.hashes.keys)
            yield batch.scores

    def _checked_record(self) -> PartitionRecord:
        """Called after the last batch, and before anything is published."""
        partition = self._task.partition
        scorer = self._task.scorer
        trained = scorer.trained
        observed = self._observed
        in_path = partition.fragments[0].values
        limit = self._settings.max_unseen
        refuse_mostly_unseen(trained, observed.unseen, observed.rows, limit, in_path)
        refuse_mostly_null(trained, observed, limit, in_path)
        positive = trained.positive
        record = PartitionRecord(
            format_version=scorer.scores_format,
            source_partition=partition.name,
            scored_at=datetime.now(UTC),
            scored_because=self._task.cause,
            model_version=trained.version,
            rows=observed.rows,
            repeated_keys=self._repeats.repeats() if scorer.keys else None,
            score_psi=observed.score_psi(),
            features=observed.columns(in_path),
            notes=list(dict.fromkeys(self._notes)),
            keys=scorer.keys,
            is_positional=self._is_positional,
            reasons=scorer.reasons,
            toward=scorer.toward,
            positive=None if positive is None else trained.model.schema.classes[positive],
            inputs=scorer.inputs,
            digests=self._digester.digests(),
        )
        found = breaches(record, self._settings)
        if found:
            raise _PastLimit(found)
        return self._origin.stamped(record, partition, self._task.stamp)
