"""Deciding which partitions to score. Stored scores are a record: they stay unless the values
that they were made from have changed, or the user asks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from tan_core.errors import TanError, Unavailable

from ..config.scores import ScoreSettings
from ..sources.partition_names import partition_texts
from ..sources.request import Request
from ..sources.source import Partition, Source
from ..sources.window import Window
from .adoption import adopt
from .changes import has_same_inputs
from .origin import Origin
from .outputs.base import Output, Stored
from .partition import Task
from .record import Cause, PartitionRecord
from .versions import Versions
from .warehouse.adoption import adopt_in_warehouse
from .warehouse.requirements import CannotRunInWarehouse, require_sql_scorer
from .warehouse.rows import WarehouseRows


@dataclass
class Plan:
    """What a run is to do."""

    tasks: list[Task] = field(default_factory=list)
    kept: list[PartitionRecord] = field(default_factory=list)
    amended: list[PartitionRecord] = field(default_factory=list)  # kept, with news for the record
    gone: list[str] = field(default_factory=list)  # stored, and no longer in the source
    stored: Mapping[str, Stored] = field(default_factory=dict)


@dataclass(frozen=True)
class Planner:
    """Reads, and writes nothing: a run that is refused leaves the output as it was."""

    settings: ScoreSettings
    source: Source
    origin: Origin
    output: Output
    versions: Versions

    def plan(self) -> Plan:
        """Raises if the run would replace scores of another source or filter, or would need a
        version that the warehouse cannot run."""
        self._require_whole_partitions()
        stored = self.output.current([partition.name for partition in self.source.partitions])
        plan = Plan(gone=self._gone(stored), stored=stored)
        for partition in self.source.partitions:
            decision = self._decide(partition, stored.get(partition.name))
            if isinstance(decision, Task):
                if self.settings.in_warehouse:
                    require_sql_scorer(decision.scorer, WarehouseRows(partition).dialect)
                plan.tasks.append(decision)
                continue
            plan.kept.append(decision)
            if decision != stored[partition.name].record:
                plan.amended.append(decision)
        return plan

    def _require_whole_partitions(self) -> None:
        source = self.source
        if not source.partitions:
            has_filter = source.unselected or self.settings.where
            cause = "the window or filter holds no rows" if has_filter else "has no rows to score"
            raise TanError(f"{source.name}: {cause}")
        window = Window.of(self.settings)
        columns = list(partition_texts(source.partitions[0].name))
        if window and columns and not window.selects_partitions(columns):
            raise TanError(
                "partitions are replaced whole, so date_column must be a partition column, "
                f"not {window.column!r}"
            )

    def _gone(self, stored: Mapping[str, Stored]) -> list[str]:
        """Only what this run's source once held, and could show now, counts as gone."""
        source = self.source
        settings = self.settings
        present = {partition.name for partition in source.partitions} | set(source.unselected)
        layouts = {tuple(partition_texts(name)) for name in present}
        gone = []
        for name in sorted(stored.keys() - present):
            record = stored[name].record
            is_ours = record is None or self.origin.has_source_of(record)
            if tuple(partition_texts(name)) not in layouts:
                if not (settings.prune and (is_ours or settings.force)):
                    remedy = "prune" if is_ours else "prune and force"
                    raise TanError(
                        f"{self.output}: holds scores that are partitioned in another way "
                        f"({name or 'not at all'}): name another out, or set {remedy} to move "
                        "them to the history"
                    )
                gone.append(name)
            elif source.could_show(name) and (is_ours or settings.force):
                is_other_query = record and settings.query and not self._same_filter(record)
                if not is_other_query:
                    gone.append(name)
        return gone

    def _same_filter(self, record: PartitionRecord) -> bool:
        return record.row_filter == self.origin.row_filter

    def _decide(self, partition: Partition, stored: Stored | None) -> Task | PartitionRecord:
        """A task, or the partition's record as it should now read."""
        stamp = _stamp(partition)

        def task(cause: Cause) -> Task:
            return Task(partition, self.versions.chosen, cause, stamp)

        if stored is None:
            return task("new")
        if self.settings.force:
            return task("forced")
        if stored.record is None:
            return task("damaged")
        difference = self.origin.difference(stored.record, partition)
        other_version = self._other_version(stored.record)
        if other_version and not difference:
            return task(other_version)
        record = self._if_unchanged(partition, stored, stamp)
        if record is None and difference and not self._is_filtered_out(partition):
            raise TanError(
                f"{self.output}: {partition.name or 'the output'} {difference}: name another "
                "out, or set force to replace its scores, which moves them to the history"
            )
        if record is None:
            return task("inputs changed")
        if other_version:
            return task(other_version)
        if not stored.is_intact:
            return self._same_scores_again(task("damaged"), record)
        if self._wants_other_columns(record):
            return self._same_scores_again(task("other columns"), record)
        if difference and record.source == self.origin.source:
            return record  # a filter that happens to keep every row does not take them over
        return self.origin.stamped(record, partition, stamp)

    def _other_version(self, record: PartitionRecord) -> Cause | None:
        """Scores stay as the version of their day made them. A source without partitions has no
        days, so there the chosen version takes over."""
        if record.model_version == self.versions.chosen.trained.version:
            return None
        if not self.versions.is_of_this_model(record):
            return "other model"
        is_asked = self.settings.rescore or self.settings.version or not record.source_partition
        return "other version" if is_asked else None

    def _if_unchanged(
        self, partition: Partition, stored: Stored, stamp: str | None
    ) -> PartitionRecord | None:
        """The record, if the partition's keys and inputs have the values that it was made from."""
        record = stored.record
        assert record is not None
        if stamp is not None and stamp == record.stamp:
            return record
        in_warehouse = self.settings.in_warehouse
        try:
            is_same = has_same_inputs(partition, record, may_fetch=not in_warehouse)
            if is_same is not None:
                return record if is_same else None
            if not in_warehouse:
                return adopt(partition, stored, self.output, self.versions)
            if not stored.is_intact and self.origin.difference(record, partition):
                return None  # what is left of the scores cannot vouch for another source's rows
            return adopt_in_warehouse(partition, stored, self.output, self.versions)
        except (Unavailable, CannotRunInWarehouse):
            raise
        except TanError:  # it cannot be read as it was then; scoring will name any real fault
            return None

    def _is_filtered_out(self, partition: Partition) -> bool:
        """Whether a filter leaves it no rows, so that scoring it replaces nothing."""
        if partition.is_whole:
            return False
        if self.settings.in_warehouse:
            return WarehouseRows(partition).is_empty()
        for fragment in partition.fragments:
            one_column = Request(tuple(fragment.columns[:1]))
            if any(len(batch()) for batch in fragment.batches(one_column)):
                return False
        return True

    def _wants_other_columns(self, record: PartitionRecord) -> bool:
        """Only what the user asks for counts, not the classes and keys of a newer version."""
        scorer = self.versions.chosen
        has_other_keys = bool(self.settings.key) and scorer.keys != record.keys
        has_more_reasons = scorer.reasons > record.reasons
        knows_toward = bool(scorer.reasons) and record.format_version > 1
        return (
            has_other_keys or has_more_reasons or (knows_toward and scorer.toward != record.toward)
        )

    def _same_scores_again(self, task: Task, record: PartitionRecord) -> Task:
        """By the version that made them if it is still there, so that no probability changes."""
        scorer = self.versions.scorer(record, self.settings.key or record.keys)
        return Task(task.partition, scorer or task.scorer, task.cause, task.stamp)


def _stamp(partition: Partition) -> str | None:
    try:
        return partition.stamp()
    except OSError:  # reading it will name the cause
        return None
