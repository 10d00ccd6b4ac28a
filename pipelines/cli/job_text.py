"""Writing job files."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import yaml

from ..config.base import Settings
from ..config.commands import TrainSettings
from ..config.job import ScoreJob, TrainJob
from ..config.source import SourceSettings
from ..runtime.location import portable
from ..sources.opening import open_source
from ..training.resolve import resolve
from .proposals import partition_column

TRAIN_HINTS = {
    "kind": "tan",
    "key": "[id]",
    "exclude": "[notes]",
    "last_days": "90",
    "label_lag": "30",
    "min_auc": "0.75",
    "max_regression": "0.01",
    "max_class_shift": "0.5",
    "keep_versions": "20",
    "report": "report.html",
    "schedule": '"0 2 * * 0"',
}
SCORE_HINTS = {"reasons": "3", "max_psi": "0.25", "schedule": '"0 4 * * *"'}


def starter_job(options: Mapping[str, Any]) -> str:
    """A job that trains on a source and scores it, with the likeliest next settings as comments."""
    settings = TrainSettings.parse({"model": "model", **options})
    settings.refuse_unused([settings.kind])
    with open_source(settings, expected=settings.expected_columns) as source:
        resolved, _ = resolve(settings, source)
        proposed = partition_column(source, [resolved.target, *resolved.key])
    if proposed:
        settings = settings.changed(partition_by=[proposed])
    train = _as_written(settings)
    score = _as_written(settings.only(SourceSettings))
    for name in ("from", "to", "last_days", "as_of", "date_column"):
        score.pop(name, None)
    score["out"] = "scores"
    template = files("tan_pipelines.conf").joinpath("starter.yaml").read_text("utf-8")
    return template.format(
        model=_dump([_anchored(options["model"]) if "model" in options else "model"])[2:],
        train=textwrap.indent(_dump(train), "  "),
        train_hints=_hints(TrainJob, TRAIN_HINTS, train),
        score=textwrap.indent(_dump(score), "  "),
        score_hints=_hints(ScoreJob, SCORE_HINTS, score),
    )


def settings_as_job(train: Mapping[str, Any]) -> str:
    """A job that only trains, with these settings."""
    return _dump({"model": "model", "train": _portable(train)}) + "\n"


def _as_written(settings: Settings) -> dict[str, Any]:
    given = settings.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude={"model"})
    return _portable(given)


def _portable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With the source and target first, and paths that hold wherever the file is saved."""
    ordered = {name: settings[name] for name in ("source", "target") if name in settings}
    ordered.update(settings)
    for name in ordered.keys() & {"source", "validation"}:
        ordered[name] = _anchored(ordered[name])
    return ordered


def _anchored(location: str) -> str:
    """A password is never written down: the job reads it from PGPASSWORD."""
    return portable(location).replace("***", "${PGPASSWORD}")


def _dump(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1000).rstrip("\n")


def _hints(model: type[Settings], examples: Mapping[str, str], given: Mapping[str, Any]) -> str:
    lines = []
    for name, example in examples.items():
        if name not in given:
            setting = f"{name}: {example}"
            lines.append(f"  # {setting:<24} # {model.model_fields[name].description}")
    return "\n".join(lines)
