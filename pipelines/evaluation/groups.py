"""Metrics for each value of a column, as `tan evaluate --by` shows them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.metrics import Metrics, class_figures
from tan_core.schema import Floats, Ints

from ..sources.arrays import to_distinct
from ..sources.partition_names import natural_key

MAX_GROUPS = 400  # enough for a year of days
# Every group holds rankings of its own, so each gets this much less memory than the whole.
COARSER = 16
# Each group holds a confusion matrix too: 128 MB of floats in all.
MAX_CELLS = 2**24


class Groups:
    """Running metrics for each value of `column`. Null is the value None."""

    def __init__(self, column: str, classes: int, positive: int | None) -> None:
        self.column = column
        self.classes = classes
        self.positive = positive
        self.metrics: dict[str | None, Metrics] = {}

    def add(
        self,
        values: pa.Array,
        probabilities: Floats,
        predicted: Ints,
        labels: Ints,
        weights: Floats | None,
    ) -> None:
        """Take in rows, each with its value of the column. The rest is as for `Metrics.add`."""
        indices, texts = to_distinct(values)
        order = np.argsort(indices, kind="stable")
        starts = np.flatnonzero(np.diff(indices[order])) + 1
        for rows in np.split(order, starts):
            if len(rows):
                own_weights = None if weights is None else weights[rows]
                metrics = self._of(texts[indices[rows[0]]])
                metrics.add(probabilities[:, rows], predicted[rows], labels[rows], own_weights)

    def merge(self, other: Groups) -> None:
        """Take in the rows of another."""
        for value, metrics in other.metrics.items():
            self._of(value).merge(metrics)

    def describe(self) -> list[dict[str, Any]]:
        """Plain values for each group, in the column's order with null last."""
        described = []
        for value in sorted(self.metrics, key=_order):
            metrics = self.metrics[value]
            group = {
                "value": value,
                "rows": metrics.rows,
                "unweighted_rows": metrics.unweighted_rows,
                **metrics.summary(),
            }
            if self.positive is not None:
                own = class_figures(metrics.confusion)[self.positive]
                group["positive_share"] = own["rows"] / metrics.rows
                group["flagged"] = float(metrics.confusion[:, self.positive].sum() / metrics.rows)
                group["precision"] = own["precision"]
                group["recall"] = own["recall"]
            described.append(group)
        return described

    def _of(self, value: str | None) -> Metrics:
        if value not in self.metrics:
            most = min(MAX_GROUPS, MAX_CELLS // self.classes**2)
            if len(self.metrics) == most:
                raise TanError(
                    f"by: {self.column!r} has more than {most} distinct values: "
                    "use a coarser column, such as a month or a band"
                )
            self.metrics[value] = Metrics(self.classes, self.positive, COARSER)
        return self.metrics[value]


def _order(value: str | None) -> tuple[Any, ...]:
    """Numbers by size, then other texts, then null."""
    if value is None:
        return (2,)
    try:
        return (0, float(value), value)
    except ValueError:
        return (1, natural_key(value), value)
