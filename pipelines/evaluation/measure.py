"""A model's metrics on labelled rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.inference import Scorer
from tan_core.metrics import Metrics, baseline
from tan_core.schema import Floats, Ints, Variable

from ..encoding.roles import Roles
from ..registry.records import Measurements
from ..registry.trained import Trained
from ..runtime.progress import advance
from ..runtime.threads import in_order
from ..sources.arrays import one_chunk
from ..sources.fragment import Fragment
from ..sources.request import Batch, Request
from .groups import Groups

UNKNOWN_CLASS = "(unseen class)"


class Predicts(Protocol):
    """What measuring needs of `scoring.predict.Predictor`."""

    trained: Trained
    scorer: Scorer
    columns: list[str]

    def request(self) -> Request:
        """For the columns that the model reads."""

    def predict_table(self, table: pa.Table) -> Floats:
        """Probabilities shaped (classes, rows)."""


def measure(
    predictor: Predicts,
    fragments: Iterable[Fragment],
    weight: str | None = None,
    fetched: Request | None = None,
    target: Variable | None = None,
    positive: int | None = None,
    groups: Groups | None = None,
) -> Metrics:
    """Metrics over the classes of `target`, by default the model's, and one more for other labels.

    As in training, a column that only some of the fragments have is null in the others. Rows that
    the request `fetched` already holds are not fetched again. The rows are also added to `groups`.
    """
    trained = predictor.trained
    if target is None:
        target = trained.model.schema.target
        positive = trained.positive
    read_as = {name: how for name, how in trained.lineage.read_as.items() if name == target.name}
    roles = Roles(target.name, (), weight=weight, forced=read_as)
    fragments = list(fragments)
    request = _labelled_request(predictor, roles, fragments)
    if groups:
        request = _with_column(request, groups.column)
    if fetched:
        request = request.sharing(fetched)
    places = class_places(target, trained.model.schema.classes)

    def measure_batch(batch: Batch) -> tuple[Metrics, Groups | None]:
        rows = roles.labelled(batch())
        found = predictor.predict_table(rows.table)
        probabilities = np.zeros((target.size + 1, found.shape[1]))
        for place, own in zip(places, found, strict=True):
            probabilities[place] += own
        predicted = places.take(predictor.scorer.decide(found))
        labels = class_places(target, rows.classes).take(rows.labels)
        metrics = Metrics(target.size + 1, positive)
        metrics.add(probabilities, predicted, labels, rows.weights)
        if groups is None:
            return metrics, None
        own_groups = Groups(groups.column, groups.classes, groups.positive)
        values = one_chunk(rows.table[groups.column])
        own_groups.add(values, probabilities, predicted, labels, rows.weights)
        return metrics, own_groups

    total = Metrics(target.size + 1, positive)
    batches = (batch for fragment in fragments for batch in fragment.batches(request))
    for metrics, own_groups in in_order(measure_batch, batches):
        total.merge(metrics)
        if groups and own_groups:
            groups.merge(own_groups)
        advance(metrics.unweighted_rows)
    return total


def class_places(target: Variable, labels: Iterable[str]) -> Ints:
    """Each label's position among the target's classes; one past them for any other label."""
    codes = map(target.text_code, labels)
    return np.array([target.size if code is None else code for code in codes], np.intp)


def describe(metrics: Metrics, target: Variable) -> Measurements:
    """Plain values, with the class for other labels left out unless some row has one."""
    if not metrics.rows:
        raise TanError(f"no row to evaluate on has a value for {target.name!r}")
    classes = list(target.labels)
    if metrics.confusion[-1].any():
        classes.append(UNKNOWN_CLASS)
    details = metrics.details()
    details["confusion"] = metrics.confusion[: len(classes), : len(classes)].tolist()
    details["by_class"] = [
        {"class": name, **figures}
        for name, figures in zip(classes, details["by_class"], strict=False)
    ]
    return {
        "rows": metrics.rows,
        "unweighted_rows": metrics.unweighted_rows,
        **metrics.summary(),
        "baseline": baseline(metrics.confusion.sum(axis=1), metrics.positive),
        "classes": classes,
        "positive": None if metrics.positive is None else classes[metrics.positive],
        **details,
    }


def _labelled_request(predictor: Predicts, roles: Roles, fragments: list[Fragment]) -> Request:
    labels = roles.request()
    inputs = predictor.request()
    somewhere = {name for fragment in fragments for name in fragment.match(inputs.columns)}
    return replace(
        inputs,
        columns=(*labels.columns, *inputs.columns),
        read_as={**inputs.read_as, **labels.read_as},
        optional=frozenset(somewhere),
        positional=False,
    )


def _with_column(request: Request, name: str) -> Request:
    """The request with one more column, as it is written, unless it is already there."""
    if name in request.columns:
        return request
    return replace(
        request,
        columns=(*request.columns, name),
        read_as={**request.read_as, name: "verbatim"},
        optional=request.optional | {name},
    )
