"""Finished models on labelled rows: one on its own, or several versions on the same rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tan_core.errors import TanError

from ..config.source import SourceSettings
from ..runtime.progress import stage
from ..sources.column_names import find_column, match_columns
from ..sources.opening import open_source
from ..sources.request import Request
from .groups import Groups
from .measure import Predicts, describe, measure
from .overlap import Selection, selections


def evaluate_saved(
    predictors: Sequence[Predicts],
    settings: SourceSettings,
    data: Any = None,
    by: str | None = None,
    prefer_unseen: bool = False,
) -> dict[str, Any]:
    """The report of `tan evaluate --model`, with a result for each model.

    Several are compared on the rows that none of them trained on, if there are any: on the
    others, the one that has seen more would win. `prefer_unseen` asks the same for a single model.
    `by` names a column for each of whose values the figures are given too.
    """
    versions = [predictor.trained for predictor in predictors]
    first = versions[0]
    target = first.model.schema.target
    for version in versions:
        if version.model.schema.target.name != target.name:
            raise TanError(f"versions {first.version} and {version.version} have other targets")
    with open_source(settings, data, first.expected_columns) as source, stage("scoring"):
        weight = first.settings.weight
        if weight and not match_columns([weight], source.columns):
            weight = None
        if by is not None:
            by = find_column(by, source.columns, source.name)
        results = []
        for rows in selections(source, settings, versions, prefer_unseen or len(versions) > 1):
            results = _results(predictors, rows, weight, by)
            if results:
                break
    if not results:
        raise TanError(f"no row to evaluate on has a value for {target.name!r}")
    report: dict[str, Any] = {
        "scheme": "saved model",
        "version": first.version,
        "source": source.name,
        "target": target.name,
        "by": by,
        "trained_on": results[0]["trained_on"],
        "results": results,
    }
    if len(results) > 1:
        best = min(results, key=lambda result: result["log_loss"])
        report |= {"metric": "log_loss", "best": best["name"]}
    return report


def _results(
    predictors: Sequence[Predicts], rows: Selection, weight: str | None, by: str | None
) -> list[dict[str, Any]]:
    """Each model's figures over the first one's classes; none if no row has a label."""
    first = predictors[0].trained
    target = first.model.schema.target
    fetched = Request(())  # so that all score one fetch of the rows
    results = []
    for predictor in predictors:
        groups = Groups(by, target.size + 1, first.positive) if by else None
        metrics = measure(
            predictor, rows.fragments, weight, fetched, target, first.positive, groups
        )
        if not metrics.rows:
            return []
        version = predictor.trained
        results.append(
            {
                **describe(metrics, target),
                "name": version.version if len(predictors) > 1 else version.settings.kind,
                "version": version.version,
                "trained_on": rows.trained_on,
                "edges": len(version.model.edges),
                "spread": {},
                "by_value": groups.describe() if groups else [],
            }
        )
    return results
