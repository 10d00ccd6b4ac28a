"""A model's metrics on labelled rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tan_core.errors import TanError
from tan_core.metrics import Metrics
from tan_core.schema import Variable

from ..data.progress import advance
from ..data.roles import Roles
from ..data.scratch import Scratch
from ..data.sources.base import Batch, Part
from ..data.threads import in_order
from ..store.trained import Trained
from .predict import Predictor

UNKNOWN_CLASS = "(unseen class)"


def measure(
    trained: Trained,
    parts: Iterable[Part],
    target: Variable | None = None,
    positive: int | None = None,
    weight: str | None = None,
    scratch: Scratch | None = None,
) -> Metrics:
    """Over the classes of `target`, by default the model's, and a last one for any other label."""
    if target is None:
        target, positive = trained.model.schema.target, trained.positive
    read_as = {k: v for k, v in trained.lineage.get("read_as", {}).items() if k == target.name}
    predictor, roles = Predictor(trained), Roles(target.name, (), (), weight, read_as)
    own = predictor.request(scratch or Scratch())
    leading = roles.request(own.scratch)
    request = replace(
        own,
        columns=(*leading.columns, *own.columns),
        readings={**own.readings, **leading.readings},
        positional=False,
    )

    def place(label: str) -> int:
        code = target.text_code(label)
        return target.size if code is None else code

    places = np.array([place(label) for label in trained.model.schema.classes])

    def score(batch: Batch) -> Metrics:
        rows = roles.labelled(batch())
        found = predictor.probabilities(predictor.encode(rows.table))
        probabilities = np.zeros((target.size + 1, found.shape[1]))
        for position, row in zip(places, found, strict=True):
            probabilities[position] += row
        labels = np.array([place(label) for label in rows.classes], np.intp).take(rows.labels)
        own = Metrics(target.size + 1, positive)
        own.add(probabilities, places.take(predictor.scorer.decide(found)), labels, rows.weights)
        return own

    metrics = Metrics(target.size + 1, positive)
    for scored in in_order(score, (batch for part in parts for batch in part.batches(request))):
        metrics.merge(scored)
        advance(round(scored.rows))
    return metrics


def describe(metrics: Metrics, target: Variable) -> dict[str, Any]:
    """Plain values, with the class for other labels left out unless some row has one."""
    if not metrics.rows:
        raise TanError(f"no row to evaluate on has a value for {target.name!r}")
    details = metrics.details()
    classes = [*target.values, *[UNKNOWN_CLASS] * bool(metrics.confusion[-1].any())]
    details["confusion"] = metrics.confusion[: len(classes), : len(classes)].tolist()
    positive = None if metrics.positive is None else classes[metrics.positive]
    return {
        "rows": metrics.rows,
        **metrics.summary(),
        "classes": classes,
        "positive": positive,
        **details,
    }
