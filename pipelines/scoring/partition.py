"""Scoring one partition and publishing its scores. This is the work that goes to a worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa

from tan_core.errors import CheckFailed, TanError, Unavailable

from ..config.scores import ScoreSettings
from ..runtime.secrets import one_line
from ..sources.source import Partition
from .drift import breaches
from .guard import refuse_mostly_null, refuse_mostly_unseen
from .measured import Measured
from .origin import Origin
from .outputs.base import Output
from .record import Cause, PartitionRecord
from .score_rows import RowScorer
from .streamed import publish_streamed
from .warehouse.publish import publish_in_warehouse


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
    publish = publish_in_warehouse if settings.in_warehouse else publish_streamed
    make_record = partial(_checked_record, task, settings, origin)
    try:
        _refuse_clashing_names(task)
        return Outcome(name, publish(task.partition, task.scorer, output, make_record))
    except _PastLimit as error:
        return Outcome(name, breaches=error.found)
    except (TanError, OSError, pa.ArrowException) as error:
        can_retry = isinstance(error, Unavailable | OSError)
        return Outcome(name, error=one_line(error), can_retry=can_retry)


def _refuse_clashing_names(task: Task) -> None:
    own_columns = task.scorer.columns[len(task.scorer.keys) :]
    clashing = set(task.partition.fragments[0].values) & set(own_columns)
    if clashing:
        raise TanError(f"the partition column {min(clashing)!r} has the name of a score column")


def _checked_record(
    task: Task, settings: ScoreSettings, origin: Origin, measured: Measured
) -> PartitionRecord:
    """The record of scores that are about to be published. Raises if they must not be."""
    partition = task.partition
    scorer = task.scorer
    trained = scorer.trained
    observed = measured.observed
    in_path = partition.fragments[0].values
    refuse_mostly_unseen(trained, observed.unseen, observed.rows, settings.max_unseen, in_path)
    refuse_mostly_null(trained, observed, settings.max_unseen, in_path)
    positive = trained.positive
    record = PartitionRecord(
        format_version=scorer.scores_format,
        source_partition=partition.name,
        scored_at=datetime.now(UTC),
        scored_because=task.cause,
        model_version=trained.version,
        rows=observed.rows,
        repeated_keys=measured.repeated_keys,
        score_psi=observed.score_psi(),
        features=observed.columns(in_path),
        notes=measured.notes,
        keys=scorer.keys,
        is_positional=measured.is_positional,
        reasons=scorer.reasons,
        toward=scorer.toward,
        positive=None if positive is None else trained.model.schema.classes[positive],
        inputs=scorer.inputs,
        in_warehouse=settings.in_warehouse,
        digests=measured.digests,
        warehouse_digests=measured.warehouse_digests,
    )
    found = breaches(record, settings)
    if found:
        raise _PastLimit(found)
    return origin.stamped(record, partition, task.stamp)
