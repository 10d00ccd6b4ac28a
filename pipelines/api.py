"""The Python interface. Keyword arguments are the command line's flags."""

from __future__ import annotations

import os
from typing import Any

from .classifier import Classifier
from .config.commands import EvaluateSettings, FitSettings, ScoreSettings, TrainSettings
from .data.progress import stage
from .data.sources.opening import open_source
from .steps.fit import expected_columns, fit_source
from .store.registry import Registry

Path = str | os.PathLike[str]


def _located(data: Any) -> dict[str, Any]:
    return {"source": data} if isinstance(data, str | os.PathLike) else {}


def fit(data: Any, target: str | int, **options: Any) -> Classifier:
    """Learn a model from a frame (Polars, pandas, Arrow), a path or a database."""
    settings = FitSettings.parse({"target": target, **_located(data), **options})
    with open_source(settings, data, expected_columns(settings)) as source, stage("training"):
        return Classifier(fit_source(source, settings))


def load(model: Path, version: str | None = None) -> Classifier:
    """The current version in a model folder, or the one named."""
    return Classifier(Registry(model).load(version))


def train(source: Path, target: str | int, model: Path, **options: Any) -> dict[str, Any]:
    """`tan train`: incremental, audited and gated. Raises CheckFailed if a gate rejects it."""
    from .steps.train import require_released, train

    report = train(
        TrainSettings.parse({"source": source, "target": target, "model": model, **options})
    )
    require_released(report)
    return report


def score(source: Path, model: Path, out: Path, **options: Any) -> dict[str, Any]:
    """`tan score`. Raises if any partition failed, after writing the others."""
    from .steps.score import require_scored, score

    report = score(ScoreSettings.parse({"source": source, "model": model, "out": out, **options}))
    require_scored(report)
    return report


def audit(
    model: Path, source: Path | None = None, version: str | None = None, **reading: Any
) -> dict[str, Any]:
    """`tan audit`. The report's `passed` says whether every check did."""
    from .steps.audit_version import audit_version

    return audit_version(Registry(model), version, {**_located(source), **reading})


def evaluate(data: Any, target: str | int, **options: Any) -> dict[str, Any]:
    """`tan evaluate`: cross-validation or a backtest, with one entry of `results` for each kind."""
    from .steps.evaluate import evaluate

    return evaluate(EvaluateSettings.parse({"target": target, **_located(data), **options}), data)
