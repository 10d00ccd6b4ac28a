"""Text for `tan evaluate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..report.text import SHOWN, Report, cell, printable, table

# What the rows are called, by whether the models trained on them. In folds, they never have.
_ROWS = {
    None: "test rows",
    "none": "rows that no version here trained on",
    "some": "labelled rows",
    "unknown": "labelled rows",
}
_FLATTERS = "Warning: these rows come from the training data, so the figures may flatter."
_METRICS = {
    "accuracy": "accuracy",
    "f1": "f1",
    "auc": "auc",
    "average_precision": "avg prec.",
    "ks": "ks",
    "log_loss": "log loss",
    "brier": "brier",
    "calibration_error": "calib. err",
}
_WITH_SPREAD = ("accuracy", "auc", "log_loss")
_OF_GROUPS = {"accuracy": "accuracy", "auc": "auc", "log_loss": "log loss"}
_OF_POSITIVE = {
    "positive_share": "positive",
    "flagged": "flagged",
    "precision": "precision",
    "recall": "recall",
}


def evaluation_summary(report: Report) -> str:
    """All models side by side, then the details of the best."""
    results = report["results"]
    best = results[0]
    for result in results:
        if result["name"] == report.get("best"):
            best = result
    blocks = [_title(report, best), _compared(results)]
    if len(results) > 1:
        blocks.append(printable(f"Best by {report['metric']}: {best['name']}"))
    if report["by"]:
        blocks.append(_by_value(report["by"], results))
    blocks.append(_records(best["by_class"], ("class", "rows", "precision", "recall", "f1")))
    if len(best["classes"]) <= SHOWN:
        blocks.append(_confusion(best))
    blocks.append(_records(best["calibration"], ("predicted", "observed", "rows")))
    if best["thresholds"]:
        blocks.append(_records(best["thresholds"], list(best["thresholds"][0])))
    return "\n\n".join(blocks)


def _title(report: Report, best: Report) -> str:
    title = f"{best['unweighted_rows']:,} {_ROWS[report.get('trained_on')]}"
    if best["rows"] != best["unweighted_rows"]:
        title += " (the tables sum their weights)"
    title += f", target {report['target']}"
    if best["positive"]:
        title += f", positive class {best['positive']}"
    if "folds" in report:
        title = f"{report['folds']} {report['scheme']} folds, {title}; ± is the spread over folds"
    if report.get("trained_on") == "some":
        return f"{printable(title)}\n{_FLATTERS}"
    return printable(title)


def _compared(results: Sequence[Report]) -> str:
    lines = []
    for result in results:
        figures = [_with_spread(result, metric) for metric in _METRICS]
        lines.append([result["name"], *figures, round(result["edges"])])
    baseline = [cell(results[0]["baseline"][metric]) for metric in _METRICS]
    lines.append(["(baseline)", *baseline, None])
    return table(["model", *_METRICS.values(), "edges"], lines)


def _with_spread(result: Report, metric: str) -> str:
    if metric in _WITH_SPREAD and metric in result["spread"]:
        return f"{cell(result[metric])} ±{result['spread'][metric]:.3f}"
    return cell(result[metric])


def _by_value(column: str, results: Sequence[Report]) -> str:
    """Each value's line for every model, so that models can be compared within it."""
    shown = _OF_POSITIVE | _OF_GROUPS if results[0]["positive"] else _OF_GROUPS
    lines: dict[str | None, list[list[Any]]] = {}
    for result in results:
        for group in result["by_value"]:
            value = "(missing)" if group["value"] is None else group["value"]
            line = [value, result["name"], group["unweighted_rows"]]
            line += [group[metric] for metric in shown]
            lines.setdefault(group["value"], []).append(line)
    in_order = [line for of_value in lines.values() for line in of_value]
    return table([column, "model", "rows", *shown.values()], in_order)


def _confusion(result: Report) -> str:
    lines = []
    for name, counts in zip(result["classes"], result["confusion"], strict=True):
        lines.append([name, *map(round, counts)])
    return table(["actual \\ predicted", *result["classes"]], lines)


def _records(records: Sequence[Report], fields: Sequence[str]) -> str:
    lines = []
    for record in records:
        lines.append([round(record[name]) if name == "rows" else record[name] for name in fields])
    return table(fields, lines)
