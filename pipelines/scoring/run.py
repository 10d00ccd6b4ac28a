"""A scoring run: plan, score, tidy."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import starmap
from typing import Any

from tan_core.errors import CheckFailed, TanError, Unavailable

from ..config.scores import ScoreSettings
from ..registry.folder import Registry
from ..registry.records import Record
from ..runtime.progress import Step, run_as_stage, stage
from ..runtime.threads import FanOut
from ..sources.in_warehouse import require_warehouse
from ..sources.opening import open_source
from ..sources.source import Source
from .drift import strong_drift
from .dry_run import DryRun, dry_run
from .origin import Origin
from .outputs.base import Output
from .outputs.opening import open_output
from .partition import Outcome, score_partition
from .plan import Plan, Planner
from .score_rows import RowScorer
from .served import ServedLog
from .versions import Versions
from .warehouse.requirements import require_one_database

NAMED_FAILURES = 20
NAMED_BREACHES = 5


class ScoreResult(Record):
    """The report of `tan score`. Lists and keys are names of partitions, unless noted."""

    version: str
    out: str
    rows: int
    scored: list[str]
    replaced: dict[str, str]  # those whose earlier scores went to the history, and why
    up_to_date: list[str]
    by_older_versions: list[str]
    failed: dict[str, str]
    stopped: list[str]  # past a limit on drift, and so not published
    not_in_source: list[str]
    pruned: list[str]
    expired: int  # replaced partitions that were deleted from the history
    unseen: dict[str, int]  # by column
    drift: list[str]  # each limit passed, in words
    warnings: list[str]  # strong drift and repeated keys
    notes: list[str]
    seconds: float
    dry_run: DryRun | None = None  # if set, nothing was scored, replaced or pruned

    def require_scored(self) -> None:
        """Raise if any partition failed or was stopped."""
        if self.failed:
            raise TanError(_describe_failures(self.failed))
        if self.drift:
            causes = "; ".join(self.drift[:NAMED_BREACHES])
            raise CheckFailed(f"not published, because of drift: {causes}")


def score(
    settings: ScoreSettings,
    data: Any = None,
    step: Step = run_as_stage,
    fan_out: FanOut | None = None,
) -> ScoreResult:
    """Score `data`, by default the settings' source. Each `step` can be tried again."""
    started = time.perf_counter()
    registry = Registry(settings.model)
    output = open_output(settings)
    if fan_out and output.database and output.database.is_exclusive:
        raise TanError(f"workers cannot share {output.database}: score to a folder or a server")
    if settings.in_warehouse:
        require_one_database(settings.source if data is None else data, output)
    with ExitStack() as stack, stage("scoring"):
        versions = step("pin model", partial(_pin_model, registry, settings))
        source = step("open source", partial(_open, stack, settings, data, output, versions))
        origin = Origin.of(versions.model_id, source, settings)
        plan = step("plan", Planner(settings, source, origin, output, versions).plan)
        if settings.dry_run:
            result = _result(versions, output, plan, {}, [])
            return _finished(result.changed(dry_run=dry_run(plan, settings)), source, started)
        served = ServedLog(registry, output)
        served.announce(task.scorer.trained.version for task in plan.tasks)
        outcomes: dict[str, Outcome] = {}
        work = partial(score_partition, settings=settings, origin=origin, output=output)
        with suppress(_WorthRetrying):  # the result names the partitions that failed every try
            step("score", partial(_score_missing, plan, work, outcomes, fan_out or starmap))
        removed, expired = step("tidy", partial(_tidy, settings, source, output, plan, outcomes))
        served.settle()
    result = _result(versions, output, plan, outcomes, removed)
    result = result.changed(expired=expired, notes=[*result.notes, *served.notes])
    return _finished(result, source, started)


def _finished(result: ScoreResult, source: Source, started: float) -> ScoreResult:
    seconds = round(time.perf_counter() - started, 3)
    return result.changed(notes=[*source.notes, *result.notes], seconds=seconds)


class _WorthRetrying(Unavailable):
    """Some partitions failed for a cause that may pass."""


def _pin_model(registry: Registry, settings: ScoreSettings) -> Versions:
    trained = registry.load(settings.version)
    keys = settings.key or trained.settings.key
    return Versions(registry, RowScorer(trained, keys, settings.reasons, settings.toward))


def _open(
    stack: ExitStack, settings: ScoreSettings, data: Any, output: Output, versions: Versions
) -> Source:
    """Take the output's lock and open the source, for as long as `stack` lasts."""
    expected = versions.chosen.predictor.columns
    with ExitStack() as opened:
        output.refuse_inside(settings.source, None)  # before the lock makes a folder there
        if not settings.dry_run:
            opened.enter_context(output.writing())
        opening = open_source(settings, data, expected, output.database, list_all=True)
        source = opened.enter_context(opening)
        output.refuse_inside(settings.source, source)
        if settings.in_warehouse:
            require_warehouse(source)
        stack.enter_context(opened.pop_all())
    return source


def _score_missing(plan: Plan, work: Any, outcomes: dict[str, Outcome], fan_out: FanOut) -> None:
    """Score what has no outcome yet, or one worth another try."""
    calls = []
    for task in plan.tasks:
        earlier = outcomes.get(task.partition.name)
        if earlier is None or earlier.can_retry:
            calls.append((task,))
    for outcome in fan_out(work, calls):
        outcomes[outcome.partition] = outcome
    if any(outcome.can_retry for outcome in outcomes.values()):
        raise _WorthRetrying(_describe_failures(_errors(outcomes)))


def _tidy(
    settings: ScoreSettings,
    source: Source,
    output: Output,
    plan: Plan,
    outcomes: dict[str, Outcome],
) -> tuple[list[str], int]:
    """Gives the partitions that were moved to the history, and how many have left that."""
    empty = [name for name, outcome in outcomes.items() if outcome == Outcome(name)]
    if len(empty) == len(source.partitions):
        has_filter = source.unselected or not all(each.is_whole for each in source.partitions)
        cause = "the window or filter holds no rows" if has_filter else "has no rows to score"
        raise TanError(f"{source.name}: {cause}")
    whole = {partition.name for partition in source.partitions if partition.is_whole}
    removed = [name for name in empty if name in whole and name in plan.stored]
    if settings.prune and not _errors(outcomes):
        removed += plan.gone
    for name in removed:
        output.remove(name)
    expired = 0
    if settings.history_days is not None:
        expired = output.expire(datetime.now(UTC) - timedelta(days=settings.history_days))
    output.settle(plan.amended)
    return removed, expired


def _result(
    versions: Versions,
    output: Output,
    plan: Plan,
    outcomes: dict[str, Outcome],
    removed: list[str],
) -> ScoreResult:
    version = versions.chosen.trained.version
    records = [outcome.record for outcome in outcomes.values() if outcome.record]
    unseen: Counter[str] = Counter()
    replaced = dict.fromkeys(sorted(set(removed) - set(plan.gone)), "now empty")
    warnings = []
    for record in records:
        name = record.source_partition
        unseen.update({column: drift.unseen for column, drift in record.features.items()})
        if name in plan.stored:
            replaced[name] = str(record.scored_because)
        warnings += strong_drift(record)
        if record.repeated_keys:
            place = f"{name}: " if name else ""
            keys = ", ".join(record.keys)
            warnings.append(f"{place}{record.repeated_keys:,} rows repeat another row's {keys}")
    return ScoreResult(
        version=version,
        out=str(output),
        rows=sum(record.rows for record in records),
        scored=[name for name, each in outcomes.items() if each.record or name in removed],
        replaced=replaced,
        up_to_date=[record.source_partition for record in plan.kept],
        by_older_versions=[r.source_partition for r in plan.kept if r.model_version != version],
        failed=_errors(outcomes),
        stopped=[name for name, outcome in outcomes.items() if outcome.breaches],
        not_in_source=[name for name in plan.gone if name not in removed],
        pruned=[name for name in plan.gone if name in removed],
        expired=0,
        unseen=dict(+unseen),
        drift=[breach for outcome in outcomes.values() for breach in outcome.breaches],
        warnings=warnings,
        notes=[note for record in records for note in record.notes],
        seconds=0.0,
    )


def _errors(outcomes: dict[str, Outcome]) -> dict[str, str]:
    return {name: outcome.error for name, outcome in outcomes.items() if outcome.error}


def _describe_failures(errors: dict[str, str]) -> str:
    first, *others = errors
    if not first:
        return errors[first]
    also = f" (also failed: {', '.join(others[:NAMED_FAILURES])})" if others else ""
    return f"partition {first}: {errors[first]}{also}"
