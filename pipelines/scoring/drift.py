"""Drift: its measure, and the limits on it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from tan_core.information import stability_index
from tan_core.schema import Floats

from ..config.scores import DriftSettings
from ..sources.partition_names import partition_order
from .record import PartitionRecord

STRONG_PSI = 0.25  # the customary mark of a shift that needs a look
# With a value for every column of every partition, one standard deviation would often be passed.
CHANCE_DEVIATIONS = 2


def drift_index(expected: Floats, expected_rows: float, actual: Floats) -> float:
    """The population stability index of two histograms, less what chance alone would give.

    Between samples of n and m rows from one distribution over k levels, the index is about
    (1/n + 1/m) times a chi-square variable with k - 1 degrees of freedom.
    """
    rows = actual.sum()
    half_a_row = 0.5 / rows  # a smaller share cannot be told from none
    before = np.maximum(expected / expected.sum(), half_a_row)
    now = np.maximum(actual / rows, half_a_row)
    freedom = max(int(np.count_nonzero(expected + actual)) - 1, 0)
    chi_square = freedom + CHANCE_DEVIATIONS * math.sqrt(2 * freedom)
    chance = chi_square * (1 / rows + 1 / max(expected_rows, 1))
    return float(max(stability_index(before, now) - chance, 0))


def drift_history(records: Iterable[PartitionRecord]) -> list[dict[str, Any]]:
    """What `tan drift --json` prints, oldest partition first."""
    history = []
    for record in sorted(records, key=lambda record: partition_order(record.source_partition)):
        head = {"partition": record.source_partition, "version": record.model_version}
        worst = {name: record.worst(name) for name in ("psi", "unseen_rate", "null_rate")}
        measured = record.model_dump(include={"rows", "score_psi", "features"})
        history.append(head | measured | {"worst": worst})
    return history


def breaches(record: PartitionRecord, limits: DriftSettings) -> list[str]:
    """Each limit that a partition is past, in words."""
    return _past(record, limits.max_score_psi, limits.max_psi, limits.max_null_rate)


def strong_drift(record: PartitionRecord) -> list[str]:
    """What is worth naming even though no limit was set."""
    return _past(record, STRONG_PSI, STRONG_PSI, None)


def _past(
    record: PartitionRecord,
    max_score_psi: float | None,
    max_psi: float | None,
    max_null_rate: float | None,
) -> list[str]:
    """Dates and partition columns always move, so no PSI limit applies to them."""
    measured = [("score PSI", record.score_psi, max_score_psi)]
    for name, column in record.features.items():
        if not column.is_calendar:
            measured.append((f"PSI of {name}", column.psi, max_psi))
        measured.append((f"null rate of {name}", column.null_rate, max_null_rate))
    place = f"{record.source_partition}: " if record.source_partition else ""
    found = []
    for what, value, limit in measured:
        if value is not None and limit is not None and value > limit:
            found.append(f"{place}{what} is {value:.3g}, over {limit:g}")
    return found
