"""The Python interface. Keyword arguments are the command line's flags, with _ for -.

Bad input raises `TanError`, and a failed audit, gate or limit its subclass `CheckFailed`.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Unpack

from .classifier import Classifier
from .config import keywords
from .config.commands import EvaluateSettings, FitSettings, TrainSettings
from .config.scores import MonitorSettings, ScoreSettings, VerifySettings
from .registry.folder import Registry
from .runtime.progress import stage
from .sources.opening import is_location, open_source
from .training.choosing import choose_kind
from .training.fit import fit_source

Path = str | os.PathLike[str]


def fit(data: Any, target: str | int, **options: Unpack[keywords.FitKeywords]) -> Classifier:
    """Learn a model, and store nothing.

    Args:
        data: Labelled rows: a frame (Polars, pandas, Arrow), a path or a database.
        target: The column to predict, by name or position (-1 is the last).
        **options: Such as `kind`, `key`, `exclude`, `estimator`, `table` or `where`.

    Returns:
        The model, which can predict, explain and be saved.
    """
    settings = FitSettings.parse(_given(data, options, target=target))
    settings.refuse_unused([settings.kind])
    with open_source(settings, data, settings.expected_columns) as source, stage("training"):
        settings, notes = choose_kind(source, settings)
        return Classifier(fit_source(source.with_notes(notes), settings))


def load(model: Path, version: str | None = None) -> Classifier:
    """Read a stored model.

    Args:
        model: The folder of model versions.
        version: Any unique beginning or ending of a version's name; by default the current one.
    """
    return Classifier(Registry(model).load(version))


def from_network(
    path: Path, target: str, data: Any = None, **options: Unpack[keywords.FitKeywords]
) -> Classifier:
    """Read a Bayesian network that another tool wrote, and store nothing.

    Args:
        path: A BIF or XMLBIF file, which may be gzipped.
        target: The variable to predict.
        data: Labelled rows. With them only the arcs are taken, and the tables are counted.
        **options: With `data`, those of `fit`. Without: `key`, `positive`, `threshold` and `cost`.

    Returns:
        The model, which can be queried, can predict and can be saved like any other.
    """
    from .networks.importing import fitted, imported
    from .networks.reading import read_network

    network = read_network(path)
    if data is None:
        return Classifier(imported(network, target, options))
    with stage("training"):
        return Classifier(fitted(network, target, data, _given(data, options)))


def train(
    source: Any, target: str | int, model: Path, **options: Unpack[keywords.TrainKeywords]
) -> dict[str, Any]:
    """Train a version into a model folder, as `tan train` does: incremental, audited and gated.

    Args:
        source: Labelled rows: a frame, a path or a database. A frame's counts are not cached.
        target: The column to predict, by name or position.
        model: The folder of model versions, which is made if need be.
        **options: Those of `fit`, the gates such as `min_auc`, `promote` and `keep_versions`.

    Returns:
        The command's `--json` report, with the new `version`.

    Raises:
        CheckFailed: If a gate rejected the version, which is stored all the same.
    """
    from .training.run import train

    result = train(TrainSettings.parse(_given(source, options, target=target, model=model)), source)
    result.require_accepted()
    return result.as_json()


def score(
    source: Any, model: Path, out: Path, **options: Unpack[keywords.ScoreKeywords]
) -> dict[str, Any]:
    """Score the new and changed partitions of a source, as `tan score` does.

    Args:
        source: A frame, a path or a database.
        model: The folder of model versions.
        out: A folder, or a database with `out_table`.
        **options: Such as `partition_by`, `reasons`, `max_psi` or `force`.

    Returns:
        The command's `--json` report.

    Raises:
        TanError: If any partition failed, after the others have been written.
        CheckFailed: If any was past a limit on drift. It keeps its old scores.
    """
    from .scoring.run import score

    result = score(ScoreSettings.parse(_given(source, options, model=model, out=out)), source)
    result.require_scored()
    return result.model_dump()


def audit(
    model: Path,
    source: Path | None = None,
    version: str | None = None,
    **options: Unpack[keywords.AuditKeywords],
) -> dict[str, Any]:
    """Check a version in SQL, and recount its `source` if one is named, as `tan audit` does.

    Returns:
        The command's `--json` report, whose `passed` says whether every check did.
    """
    from .audit.run import audit_version

    return audit_version(Registry(model), version, _given(source, options)).model_dump()


def verify(
    source: Any, model: Path, out: Path, **options: Unpack[keywords.VerifyKeywords]
) -> dict[str, Any]:
    """Recompute stored scores with the versions that made them, as `tan verify` does.

    Returns:
        The command's `--json` report, whose `passed` says whether all were borne out.
    """
    from .scoring.verify import verify

    settings = VerifySettings.parse(_given(source, options, model=model, out=out))
    return verify(settings, source).model_dump()


def monitor(
    labels: Any, target: str, out: Path, **options: Unpack[keywords.MonitorKeywords]
) -> dict[str, Any]:
    """Measure stored scores against labels that have arrived, as `tan monitor` does.

    Returns:
        The command's `--json` report, whose `passed` says whether every limit held.
    """
    from .scoring.monitor import monitor

    settings = MonitorSettings.parse(_given(labels, options, target=target, out=out))
    return monitor(settings, labels).model_dump()


def evaluate(
    data: Any, target: str | int, **options: Unpack[keywords.EvaluateKeywords]
) -> dict[str, Any]:
    """Compare kinds and settings by cross-validation or a backtest, as `tan evaluate` does.

    Returns:
        The command's `--json` report, with one entry of `results` for each candidate.
    """
    from .training.cross_validation import evaluate

    return evaluate(EvaluateSettings.parse(_given(data, options, target=target)), data)


def _given(data: Any, options: Mapping[str, Any], **required: Any) -> dict[str, Any]:
    """All that the caller set. A frame is no setting, and is passed beside them."""
    source = {"source": data} if is_location(data) else {}
    return {**source, **required, **options}
