"""How well served scores predicted the labels that have since arrived."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.decision import positive_class
from tan_core.errors import CheckFailed, TanError
from tan_core.metrics import Metrics
from tan_core.schema import Ints, Variable

from ..config.scores import MonitorSettings
from ..config.source import SourceSettings
from ..encoding.target import class_order
from ..evaluation.measure import class_places
from ..export.score_columns import ScoreLayout
from ..registry.records import Record
from ..runtime.engine import connect
from ..runtime.progress import stage
from ..runtime.secrets import one_line
from ..sources.arrays import to_distinct
from ..sources.column_names import find_column, match_columns
from ..sources.opening import open_source
from ..sources.partition_names import partition_order, partition_texts
from ..sources.source import Source
from ..sources.window import Window
from .labels import JoinColumns, labelled_scores, load_labels, load_scores
from .outputs.base import Output, Stored
from .outputs.opening import open_output

METRICS = ("accuracy", "auc", "log_loss", "brier", "calibration_error")
LIMITS = {"min_accuracy": "accuracy", "min_auc": "auc", "max_log_loss": "log_loss"}
MONITOR_COLUMNS = pa.schema(
    {"source_partition": pa.string(), "model_version": pa.string(), "is_current": pa.bool_()}
    | {"rows": pa.int64(), "labelled": pa.int64(), "coverage": pa.float64()}
    | dict.fromkeys(METRICS, pa.float64())
    | {"measured_at": pa.timestamp("us", "UTC")}
)


class Monitored(Record):
    """One version's scores of one partition. Metrics are None until a label has arrived."""

    source_partition: str
    model_version: str
    is_current: bool  # or else they have been replaced, and were found in the history
    rows: int
    labelled: int = 0
    coverage: float = 0.0
    accuracy: float | None = None
    auc: float | None = None
    log_loss: float | None = None
    brier: float | None = None
    calibration_error: float | None = None


class Monitoring(Record):
    """The report of `tan monitor`."""

    out: str
    target: str
    positive: str | None
    joined_by: list[str]
    passed: bool
    results: list[Monitored]
    breaches: list[str]
    notes: list[str]

    def require_passed(self) -> None:
        """Raise if any limit was passed."""
        if self.breaches:
            raise CheckFailed(f"past a limit: {'; '.join(self.breaches[:5])}")


def monitor(settings: MonitorSettings, data: Any = None) -> Monitoring:
    """Measure the scores against the labels in `data`, by default the settings' source."""
    output = open_output(settings)
    # Without a date column, the window chooses among the scores' partitions.
    window = None if settings.date_column else Window.of(settings)
    no_window = dict.fromkeys(["since", "until", "last_days"]) if window else {}
    label_settings = settings.only(SourceSettings, **no_window)
    with output.reading(), connect() as connection, stage("monitoring"):
        served = _served(output, window)
        layouts = [_layout(output, stored) for stored in served]
        classes = class_order(list({label for layout in layouts for label in layout.classes}))
        with open_source(label_settings, data, [settings.target], output.database) as source:
            target = Variable(
                find_column(settings.target, source.columns, source.name), "text", classes
            )
            join = _join_columns(settings, served[-1], layouts[-1], source)
            load_labels(connection, source, target.name, join)
        for number, stored in enumerate(served):
            load_scores(connection, output, stored, number, join, classes)
        newest = served[-1].record
        positive = positive_class(
            target, settings.positive or (newest.positive if newest else None)
        )
        results = _measure(labelled_scores(connection), served, target, positive)
    if not any(result.labelled for result in results):
        raise TanError(
            f"{source.name}: no label belongs to a stored score, by {', '.join(join.names)}: "
            "name the columns to join by in key"
        )
    breaches = [breach for result in results for breach in _breaches(result, settings)]
    return Monitoring(
        out=str(output),
        target=target.name,
        positive=None if positive is None else classes[positive],
        joined_by=join.names,
        passed=not breaches,
        results=results,
        breaches=breaches,
        notes=_keep(output, results),
    )


def _served(output: Output, window: Window | None) -> list[Stored]:
    """The last scores that each version gave each partition, by partition and then by age."""
    latest: dict[tuple[str, str], Stored] = {}
    for stored in [*output.history(), *output.current([]).values()]:
        is_inside = window is None or window.holds_partition(stored.partition)
        if stored.record and stored.is_intact and is_inside:
            latest.pop((stored.partition, stored.record.model_version), None)
            latest[stored.partition, stored.record.model_version] = stored
    if not latest:
        raise TanError(f"{output}: holds no scores" + (" in this window" if window else ""))
    return sorted(latest.values(), key=lambda stored: partition_order(stored.partition))


def _layout(output: Output, stored: Stored) -> ScoreLayout:
    assert stored.record is not None
    return ScoreLayout.of(output.columns(stored), stored.partition, stored.record.keys)


def _join_columns(
    settings: MonitorSettings, newest: Stored, layout: ScoreLayout, labels: Source
) -> JoinColumns:
    """The keys and, since a customer may be scored every day, the partition columns that the
    labels have too."""
    assert newest.record is not None
    in_partition = list(partition_texts(newest.partition))
    keys = newest.record.keys or layout.source_keys(labels.columns)
    if not keys:
        raise TanError("these scores have no keys to join labels by: score with key")
    names = settings.key or [*keys, *match_columns(in_partition, labels.columns)]
    names = list(dict.fromkeys(names))
    return JoinColumns(
        [name for name in names if name not in in_partition],
        [name for name in names if name in in_partition],
    )


def _measure(
    batches: Iterable[tuple[int, pa.RecordBatch]],
    served: Sequence[Stored],
    target: Variable,
    positive: int | None,
) -> list[Monitored]:
    results = []
    for stored in served:
        assert stored.record is not None
        results.append(
            Monitored(
                source_partition=stored.partition,
                model_version=stored.record.model_version,
                is_current=stored.replaced_at is None,
                rows=stored.record.rows,
            )
        )
    for number, own in groupby(batches, key=lambda pair: pair[0]):
        metrics = Metrics(target.size + 1, positive)  # one more, for labels that are no class
        for _, batch in own:
            by_row = batch["probabilities"].flatten().to_numpy().reshape(len(batch), target.size)
            probabilities = np.vstack([by_row.T, np.zeros(len(batch))])
            predicted = _places(batch["prediction"], target)
            metrics.add(probabilities, predicted, _places(batch["label"], target))
        summary = metrics.summary()
        results[number] = results[number].changed(
            labelled=round(metrics.rows),
            coverage=metrics.rows / results[number].rows,
            **{name: summary[name] for name in METRICS},
        )
    return results


def _places(labels: pa.Array, target: Variable) -> Ints:
    indices, texts = to_distinct(labels)
    return class_places(target, [text or "" for text in texts]).take(indices)


def _breaches(result: Monitored, settings: MonitorSettings) -> list[str]:
    """Scores that have been replaced are shown, but no longer fail a run."""
    if not result.is_current:
        return []
    limits = {"min_coverage": "coverage"}
    if result.labelled >= settings.min_labels:
        limits |= LIMITS
    found = []
    for setting, metric in limits.items():
        limit = getattr(settings, setting)
        value = getattr(result, metric)
        if limit is None or value is None:
            continue
        if value < limit if setting.startswith("min") else value > limit:
            place = f"{result.source_partition}: " if result.source_partition else ""
            found.append(f"{place}{metric} is {value:.3g}, against a limit of {limit:g}")
    return found


def _keep(output: Output, results: Sequence[Monitored]) -> list[str]:
    """Leave the results with the scores, for the report and BI tools. Gives a note if the user
    may only read there."""
    now = datetime.now(UTC)
    rows = {}
    try:
        earlier = output.monitoring()
        for row in earlier.to_pylist() if earlier else ():
            rows[row["source_partition"], row["model_version"]] = row
        for result in results:
            key = (result.source_partition, result.model_version)
            row = result.model_dump() | {"measured_at": now}
            # Labels may come a day at a time, and then say nothing about the other days.
            rows[key] = row if result.labelled else rows.get(key, row)
            rows[key]["is_current"] = result.is_current
        output.save_monitoring(pa.Table.from_pylist(list(rows.values()), MONITOR_COLUMNS))
    except (TanError, OSError) as error:
        return [f"these results were not kept with the scores: {one_line(error)}"]
    return []
