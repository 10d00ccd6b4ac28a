"""Drift, from the records that scoring keeps with each partition."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..config.commands import DriftSettings
from ..data.sources.base import natural_key
from ..store.score_folder import Record


def drift_history(records: Iterable[Record]) -> list[dict[str, Any]]:
    """Oldest partition first."""
    shown = ("partition", "version", "rows", "score_psi", "features")
    history = [{name: record[name] for name in shown} for record in records if record]
    return sorted(history, key=lambda record: natural_key(record["partition"]))


def breaches(records: Iterable[Record], limits: DriftSettings) -> list[str]:
    """Dates and partition columns always move, so no PSI limit applies to them."""
    found = []
    for record in records:
        measured = [("score PSI", record["score_psi"], limits.max_score_psi)]
        for name, feature in record["features"].items():
            psi = None if feature["is_calendar"] else feature["psi"]
            measured.append((f"PSI of {name}", psi, limits.max_psi))
            measured.append((f"null rate of {name}", feature["null_rate"], limits.max_null_rate))
        place = f"{record['partition']}: " if record["partition"] else ""
        found += [
            f"{place}{what} is {value:.3g}, over {limit:g}"
            for what, value, limit in measured
            if value is not None and limit is not None and value > limit
        ]
    return found
