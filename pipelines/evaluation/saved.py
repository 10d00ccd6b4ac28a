"""Finished models on labelled rows: one on its own, or several versions on the same rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from tan_core.errors import TanError

from ..config.source import SourceSettings
from ..registry.trained import Trained
from ..runtime.progress import stage
from ..sources.column_names import match_columns
from ..sources.fragment import Fragment
from ..sources.frames import NAME as FRAME
from ..sources.opening import open_source
from ..sources.request import Request
from ..sources.source import Source
from .measure import Predicts, describe, measure
from .unseen import new_partitions, unseen_rows

# Whether the models trained on the rows measured. Of another source, that cannot be known.
TrainedOn = Literal["none", "some", "unknown"]


def evaluate_saved(
    predictors: Sequence[Predicts], settings: SourceSettings, data: Any = None
) -> dict[str, Any]:
    """The report of `tan evaluate --model`, with a result for each model.

    Several are compared on the rows that none of them trained on, if there are any: on the
    others, the one that has seen more would win.
    """
    versions = [predictor.trained for predictor in predictors]
    first = versions[0]
    target = first.model.schema.target
    for version in versions:
        if version.model.schema.target.name != target.name:
            raise TanError(f"versions {first.version} and {version.version} have other targets")
    with open_source(settings, data, first.settings.expected_columns) as source, stage("scoring"):
        weight = first.settings.weight
        if weight and not match_columns([weight], source.columns):
            weight = None
        fetched = Request(())
        for fragments, trained_on in _rows_to_try(source, versions):  # noqa: B007 (read below)
            measured = [
                measure(predictor, fragments, weight, fetched, target, first.positive)
                for predictor in predictors
            ]
            if measured[0].rows:
                break
    results: list[dict[str, Any]] = []
    for version, metrics in zip(versions, measured, strict=True):
        results.append(
            describe(metrics, target)
            | {
                "name": version.version if len(versions) > 1 else version.settings.kind,
                "version": version.version,
                "trained_on": trained_on,
                "edges": len(version.model.edges),
                "spread": {},
            }
        )
    report: dict[str, Any] = {
        "scheme": "saved model",
        "version": first.version,
        "target": target.name,
        "trained_on": trained_on,
        "results": results,
    }
    if len(results) > 1:
        best = min(results, key=lambda result: result["log_loss"])
        report |= {"metric": "log_loss", "best": best["name"]}
    return report


def _rows_to_try(
    source: Source, versions: Sequence[Trained]
) -> list[tuple[list[Fragment], TrainedOn]]:
    """The rows to measure on, and after them those to fall back on if they hold no label."""
    same_source = [each for each in versions if each.lineage.source_identity == source.identity]
    if source.identity == FRAME or not same_source:
        return [(source.fragments, "unknown")]
    unseen: TrainedOn = "none" if len(same_source) == len(versions) else "unknown"
    by_file = source.by_file()
    if all(len(new_partitions(by_file, each)) == len(by_file.partitions) for each in same_source):
        return [(source.fragments, unseen)]
    if len(versions) == 1:
        return [(source.fragments, "some")]
    return [(unseen_rows(source, same_source), unseen), (source.fragments, "some")]
