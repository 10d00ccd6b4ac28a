"""What a new version must pass to become current."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tan_core.errors import TanError

from ..config.commands import TrainSettings
from ..config.reading import FormatSettings, ReadSettings
from ..data.columns import match_columns
from ..data.progress import stage
from ..data.scratch import Scratch
from ..data.sources.base import Part, Source
from ..data.sources.holdout import SplitPart
from ..data.sources.opening import map_parts, open_source
from ..store.trained import Trained
from .fit import expected_columns
from .measure import describe, measure

DEFAULT_REGRESSION = 0.01
Gate = dict[str, Any]  # name, passed (None if it could not be applied), detail


def training_rows(source: Source, keys: Sequence[str], share: float) -> Source:
    if not share:
        return source
    return map_parts(source, lambda parts: [SplitPart(p, keys, share, False) for p in parts])


def check_gates(
    candidate: Trained, current: Trained | None, source: Source, settings: TrainSettings
) -> tuple[list[Gate], dict[str, Any] | None]:
    """The verdicts, and the candidate's metrics on held-out rows if there are any."""
    gates = []
    if settings.min_rows is not None:
        gates.append(_limit("min_rows", candidate.summary["rows"], settings.min_rows))
    if not (settings.validation or settings.held_out_share):
        return gates, None
    target, weight = candidate.model.schema.target, candidate.settings.weight
    scratch = Scratch()  # so that both models score one fetch of the rows
    with _held_out(candidate, current, source, settings) as (parts, fair), stage("checking gates"):
        metrics = describe(measure(candidate, parts, weight=weight, scratch=scratch), target)
        for name in ("min_accuracy", "min_auc", "max_log_loss"):
            if (limit := getattr(settings, name)) is not None:
                gates.append(_limit(name, metrics[name[4:]], limit))
        if current is not None:
            mine = metrics["log_loss"] if fair == parts else None
            gates.append(_against_current(candidate, current, fair, mine, settings, scratch))
    return gates, metrics


@contextmanager
def _held_out(
    candidate: Trained, current: Trained | None, source: Source, settings: TrainSettings
) -> Iterator[tuple[list[Part], list[Part]]]:
    """The rows that the candidate did not train on, and those of them that neither did."""
    if name := settings.validation:
        reading = settings.only(FormatSettings).only(ReadSettings, source=name)
        with open_source(reading, expected=expected_columns(candidate.settings)) as validation:
            yield validation.parts, validation.parts
        return
    keys, share = candidate.settings.key, settings.held_out_share
    held = {part: SplitPart(part, keys, share, True) for part in source.parts}
    lineage = current.lineage if current else {}
    fair: list[Part] = []
    for unit in source.units:
        is_new = (
            bool(unit.name)
            and all(lineage.get("units", [""]))
            and unit.name not in lineage["units"]
        )
        hashed_alike = current is not None and current.settings.key == keys
        if not keys:
            hashed_alike &= lineage.get("columns") == sorted(source.columns)
        common = min(share, lineage.get("holdout", 0)) if hashed_alike else 0
        if is_new or common == share:
            fair += [held[part] for part in unit.parts]
        elif common:
            fair += [SplitPart(part, keys, common, True) for part in unit.parts]
    yield list(held.values()), fair


def _against_current(
    candidate: Trained,
    current: Trained,
    parts: list[Part],
    known_loss: float | None,
    settings: TrainSettings,
    scratch: Scratch,
) -> Gate:
    name, target = "max_regression", candidate.model.schema.target
    needed = [current.model.schema.names[a] for a in current.model.used] + current.settings.text
    if current.model.schema.target.name != target.name:
        return {"name": name, "passed": None, "detail": "the current version has another target"}
    if any(len(match_columns(needed, part.columns)) < len(needed) for part in parts):
        return {"name": name, "passed": None, "detail": "the current version needs other columns"}
    weight = candidate.settings.weight
    try:
        theirs = measure(current, parts, target, candidate.positive, weight, scratch)
    except TanError as error:
        raise type(error)(f"the current version cannot score the held-out rows: {error}") from None
    if not theirs.rows:
        detail = "the current version may have trained on every held-out row"
        return {"name": name, "passed": None, "detail": detail}
    loss = (
        known_loss
        or measure(candidate, parts, weight=weight, scratch=scratch).summary()["log_loss"]
    )
    current_loss = theirs.summary()["log_loss"]
    assert loss is not None and current_loss is not None
    allowed = DEFAULT_REGRESSION if settings.max_regression is None else settings.max_regression
    detail = (
        f"log loss {loss:.4f} against the current {current_loss:.4f} (+{allowed:g} allowed) "
        f"on {theirs.rows:,.0f} rows that neither trained on"
    )
    return {"name": name, "passed": loss <= current_loss + allowed + 1e-12, "detail": detail}


def _limit(name: str, value: float | None, limit: float) -> Gate:
    if value is None:
        return {"name": name, "passed": False, "detail": "the held-out rows have only one class"}
    passed = value >= limit if name.startswith("min") else value <= limit
    return {"name": name, "passed": passed, "detail": f"{value:,.6g} against a limit of {limit:,g}"}
