"""What a new version must pass to become current."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tan_core.errors import TanError
from tan_core.metrics import Metrics

from ..config.commands import TrainSettings
from ..config.source import SourceSettings, TextFileSettings
from ..evaluation.measure import describe, measure
from ..evaluation.unseen import unseen_rows
from ..registry.folder import Registry
from ..registry.records import Measurements, Verdict
from ..registry.trained import Trained
from ..scoring.predict import Predictor
from ..sources.fragment import Fragment
from ..sources.opening import open_source
from ..sources.request import Request
from ..sources.source import Source
from .class_shares import check_class_shares

# In nats. Retraining on more of the same rows moves log loss by well under this.
DEFAULT_REGRESSION = 0.01
ROUNDING = 1e-12
# Each gate on held-out rows, and the metric that it limits.
METRIC_GATES = {"min_accuracy": "accuracy", "min_auc": "auc", "max_log_loss": "log_loss"}

Measure = Callable[[Trained, Sequence[Fragment]], Metrics]


def check_gates(
    candidate: Trained, registry: Registry, source: Source, settings: TrainSettings
) -> Trained:
    """The candidate, with the verdicts and its held-out metrics in its lineage."""
    verdicts = []
    if settings.min_rows is not None:
        verdicts.append(_within_limit("min_rows", candidate.summary.rows, settings.min_rows))
    if settings.max_class_shift is not None:
        verdicts.append(check_class_shares(candidate.lineage.partitions, settings.max_class_shift))
    metrics = None
    if settings.validation or settings.held_out_share:
        current = registry.load() if registry.current() else None
        metrics, on_held_out_rows = _on_held_out_rows(candidate, current, source, settings)
        verdicts += on_held_out_rows
    rejected = any(verdict.passed is False for verdict in verdicts)
    return candidate.with_lineage(gates=verdicts, held_out=metrics, rejected=rejected)


def _on_held_out_rows(
    candidate: Trained, current: Trained | None, source: Source, settings: TrainSettings
) -> tuple[Measurements, list[Verdict]]:
    verdicts = []
    measured_by = _measuring(candidate, settings)
    with _held_out(candidate, current, source, settings) as (held_out, fair):
        measured = measured_by(candidate, held_out)
        metrics = describe(measured, candidate.model.schema.target)
        for name, metric in METRIC_GATES.items():
            limit = getattr(settings, name)
            if limit is not None:
                verdicts.append(_within_limit(name, metrics[metric], limit))
        if current is not None:
            known_loss = metrics["log_loss"] if fair == held_out else None
            verdicts.append(_no_worse(candidate, current, fair, known_loss, settings, measured_by))
    return metrics, verdicts


def _measuring(candidate: Trained, settings: TrainSettings) -> Measure:
    """Either model is measured on the candidate's classes and weights."""
    weight = candidate.settings.weight
    target = candidate.model.schema.target
    fetched = Request(())  # so that both models score one fetch of the rows

    def measured_by(trained: Trained, rows: Sequence[Fragment]) -> Metrics:
        if settings.in_warehouse and not settings.validation:
            from ..evaluation.in_warehouse import measure_in_warehouse

            return measure_in_warehouse(trained, rows, weight, target, candidate.positive)
        return measure(Predictor(trained), rows, weight, fetched, target, candidate.positive)

    return measured_by


@contextmanager
def _held_out(
    candidate: Trained, current: Trained | None, source: Source, settings: TrainSettings
) -> Iterator[tuple[list[Fragment], list[Fragment]]]:
    """The rows that the candidate did not train on, and those of them that neither did."""
    if not settings.validation:
        held_out = unseen_rows(source, [candidate])
        fair = unseen_rows(source, [candidate, current]) if current else held_out
        is_same = [each.name for each in fair] == [each.name for each in held_out]
        if current is None or (is_same and current.holdout.share >= candidate.holdout.share):
            fair = held_out
        yield held_out, fair
        return
    spelling = settings.only(TextFileSettings)
    named = spelling.only(SourceSettings, source=settings.validation, rename=settings.rename)
    with open_source(named, expected=candidate.expected_columns) as validation:
        trained_on = {fragment.name for fragment in source.fragments}
        for fragment in validation.fragments:
            if fragment.name in trained_on:
                raise TanError(f"validation: {fragment} is also trained on: move it elsewhere")
        yield validation.fragments, validation.fragments


def _no_worse(
    candidate: Trained,
    current: Trained,
    rows: Sequence[Fragment],
    known_loss: float | None,
    settings: TrainSettings,
    measured_by: Measure,
) -> Verdict:
    """The gate against the current version, on rows that neither trained on."""

    def skipped(why: str) -> Verdict:
        return Verdict(name="max_regression", passed=None, detail=why)

    target = candidate.model.schema.target
    old_target = current.model.schema.target.name
    if settings.rename.get(old_target, old_target) != target.name:
        return skipped("the current version has another target")
    predictor = Predictor(current)
    available = {name for fragment in rows for name in fragment.match(predictor.columns)}
    gone = [name for name in predictor.columns if name not in available]
    if rows and gone:
        return skipped(f"the current version needs {gone[0]!r}; if it was renamed, set rename")
    try:
        theirs = measured_by(current, rows)
    except TanError as error:
        raise type(error)(f"the current version cannot score the held-out rows: {error}") from error
    if not theirs.rows:
        return skipped("the current version may have trained on every held-out row")
    loss = known_loss or measured_by(candidate, rows).summary()["log_loss"]
    current_loss = theirs.summary()["log_loss"]
    assert loss is not None and current_loss is not None
    allowed = DEFAULT_REGRESSION if settings.max_regression is None else settings.max_regression
    detail = (
        f"log loss {loss:.4f} against the current {current_loss:.4f} (+{allowed:g} allowed) "
        f"on {theirs.unweighted_rows:,} rows that neither trained on"
    )
    passed = loss <= current_loss + allowed + ROUNDING
    return Verdict(name="max_regression", passed=passed, detail=detail)


def _within_limit(name: str, value: float | None, limit: float) -> Verdict:
    if value is None:
        return Verdict(name=name, passed=False, detail="the held-out rows have only one class")
    passed = value >= limit if name.startswith("min") else value <= limit
    return Verdict(name=name, passed=passed, detail=f"{value:,.6g} against a limit of {limit:,g}")
