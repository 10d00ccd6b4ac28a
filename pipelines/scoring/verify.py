"""Checking stored scores against the versions that made them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from tan_core.errors import CheckFailed, TanError, Unavailable

from ..config.scores import VerifySettings
from ..registry.folder import Registry
from ..registry.records import Record
from ..runtime.progress import stage
from ..sources.in_warehouse import require_warehouse
from ..sources.opening import open_source
from ..sources.partition_names import partition_order
from ..sources.source import Partition, Source
from ..sources.window import Window
from .changes import has_same_inputs, has_same_scores
from .compare import StoredScores
from .origin import row_filter
from .outputs.base import Output, Stored
from .outputs.opening import open_output
from .record import PartitionRecord
from .score_rows import RowScorer
from .versions import Versions
from .warehouse.compare import WarehouseScores
from .warehouse.requirements import CannotRunInWarehouse, require_one_database

# "differs": the inputs or the scores have changed, and the record has no digests that tell which.
# Format 1 took none, and those of a local run cannot be taken again in a warehouse.
Status = Literal[
    "verified",
    "scores altered",
    "inputs changed",
    "inputs gone",
    "version gone",
    "version altered",
    "record damaged",
    "differs",
]


class VerifiedPartition(Record):
    """What came of recomputing one partition."""

    partition: str
    status: Status
    version: str | None = None
    rows: int = 0  # the stored rows that were compared
    differing: int = 0
    detail: str = ""
    examples: list[dict[str, Any]] = []


class Verification(Record):
    """The report of `tan verify`."""

    out: str
    passed: bool
    rows: int
    partitions: list[VerifiedPartition]

    def require_passed(self) -> None:
        """Raise unless every partition was verified."""
        failed = [each for each in self.partitions if each.status != "verified"]
        if failed:
            named = [f"{each.partition or 'all rows'}: {each.status}" for each in failed[:5]]
            total = len(self.partitions)
            raise CheckFailed(f"{len(failed)} of {total} partitions failed: {'; '.join(named)}")


def verify(settings: VerifySettings, data: Any = None) -> Verification:
    """Recompute the stored scores of the rows that the settings select."""
    registry = Registry(settings.model)
    output = open_output(settings)
    if settings.in_warehouse:
        require_one_database(settings.source if data is None else data, output)
    newest = registry.load(max(registry.versions(), default=None))
    versions = Versions(registry, RowScorer(newest, newest.settings.key))
    expected = versions.chosen.predictor.columns
    with (
        output.reading(),
        open_source(settings, data, expected, output.database, list_all=True) as source,
        stage("verifying"),
    ):
        if settings.in_warehouse:
            require_warehouse(source)
        stored = output.current()
        if not stored:
            raise TanError(f"{output}: holds no scores")
        partitions = {partition.name: partition for partition in source.partitions}
        if partitions and any(stored) != any(partitions):
            raise TanError(f"{output}: is partitioned in another way than this: see partition_by")
        verifier = _Verifier(output, versions, row_filter(source, settings), settings.in_warehouse)
        results = []
        for name in sorted(_selected(stored, source, settings), key=partition_order):
            result = verifier.verify(stored[name], partitions.get(name))
            if result.rows or result.status != "verified":
                results.append(result)
        _refuse_if_rescored(results, stored, output)
    if not results:
        raise TanError(f"{output}: holds no scores of the rows that the filter selects")
    passed = all(result.status == "verified" for result in results)
    rows = sum(result.rows for result in results)
    return Verification(out=str(output), passed=passed, rows=rows, partitions=results)


def _refuse_if_rescored(
    results: list[VerifiedPartition], before: dict[str, Stored], output: Output
) -> None:
    """Verifying takes no lock, and scores that a run has just replaced were not altered."""
    failed = [result.partition for result in results if result.status != "verified"]
    now = output.current([]) if failed else {}
    for name in failed:
        if name not in now or now[name].record != before[name].record:
            raise Unavailable(f"{output}: was scored while it was being verified; run again")


def _selected(stored: dict[str, Stored], source: Source, settings: VerifySettings) -> list[str]:
    """The stored partitions that the run asks about, whether or not the source still has them."""
    present = {partition.name for partition in source.partitions}
    if settings.where:
        return [name for name in stored if name in present]
    window = Window.of(settings)
    selected = []
    for name in stored:
        is_asked = source.could_show(name) and not (
            window and name and not window.holds_partition(name)
        )
        if name in present or is_asked:
            selected.append(name)
    return selected


@dataclass(frozen=True)
class _Verifier:
    """Recomputes one partition after another, here or in the warehouse."""

    output: Output
    versions: Versions
    row_filter: str | None
    in_warehouse: bool

    def verify(self, stored: Stored, partition: Partition | None) -> VerifiedPartition:
        record = stored.record
        if record is None:
            return VerifiedPartition(partition=stored.partition, status="record damaged")
        result = VerifiedPartition(
            partition=stored.partition, status="verified", version=record.model_version
        )
        try:
            scores = self._scores(stored, partition)
            same_scores = has_same_scores(scores, self.output, stored)
        except (Unavailable, CannotRunInWarehouse):
            raise
        except TanError as error:
            return result.changed(status="scores altered", detail=str(error))
        is_altered = same_scores is False
        scorer = self.versions.scorer(record, scores.keys)
        if scorer is None or partition is None:
            status = "version gone" if scorer is None else "inputs gone"
            return result.changed(status="scores altered" if is_altered else status)
        only_selected = not partition.is_whole and self.row_filter != record.row_filter
        if only_selected and not scores.keys:
            raise TanError("these scores have no keys, so only whole partitions can be verified")
        try:
            found = scores.compare(scorer, partition, only_selected)
        except (Unavailable, CannotRunInWarehouse):
            raise
        except TanError as error:
            status = "scores altered" if is_altered else "inputs changed"
            return result.changed(status=status, detail=str(error))
        result = result.changed(rows=found.rows, differing=found.differing, examples=found.examples)
        selection_is_sound = (
            only_selected and not found.differing and found.rows == found.source_rows
        )
        if is_altered and not selection_is_sound:
            lost = record.rows - scores.rows
            detail = (
                f"{record.rows:,} rows were stored, and {scores.rows:,} are now" if lost else ""
            )
            return result.changed(status="scores altered", detail=detail)
        if not found.differing:
            return result
        return result.changed(status=self._why_they_differ(partition, record, same_scores))

    def _scores(
        self, stored: Stored, partition: Partition | None
    ) -> StoredScores | WarehouseScores:
        if self.in_warehouse:
            return WarehouseScores(self.output, stored)
        return StoredScores(self.output, stored, partition, self.versions.chosen.keys)

    def _why_they_differ(
        self, partition: Partition, record: PartitionRecord, same_scores: bool | None
    ) -> Status:
        """For scores that no digest shows to be altered, though their version gives others."""
        if same_scores:
            same_inputs = has_same_inputs(partition, record, may_fetch=not self.in_warehouse)
            return "version altered" if same_inputs else "inputs changed"
        if record.stamp is not None and record.stamp == partition.stamp():
            return "scores altered"
        return "differs"
