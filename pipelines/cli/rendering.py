"""Text for the reports that only the command line prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..steps.summaries import SHOWN, Report, cell, facts, printable, some, table

_METRICS = ("accuracy", "f1", "auc", "log_loss", "brier", "calibration_error")


def rows_summary(rows: Any) -> str:
    """A query's result, with numbers in full."""
    columns = [column.to_pylist() for column in rows.columns]
    texts = (
        ["NULL" if v is None else str(v).removesuffix(".0" * isinstance(v, float)) for v in row]
        for row in zip(*columns, strict=True)
    )
    return table(rows.column_names, texts)


def evaluation_summary(report: Report) -> str:
    results = report["results"]

    def figure(result: Report, name: str) -> str:
        spread = result["spread"].get(name) if name in ("accuracy", "auc", "log_loss") else None
        return cell(result[name]) + ("" if spread is None else f" ±{spread:.3f}")

    best = next((each for each in results if each["name"] == report.get("best")), results[0])
    title = f"{best['rows']:,.0f} test rows, target {report['target']}"
    title += f", positive class {best['positive']}" if best["positive"] else ""
    if "folds" in report:
        title = f"{report['folds']} {report['scheme']} folds, {title}; ± is the spread over folds"
    compared = table(
        ["model", "accuracy", "f1", "auc", "log loss", "brier", "calib. err", "edges"],
        ([r["name"], *(figure(r, name) for name in _METRICS), round(r["edges"])] for r in results),
    )
    blocks = [printable(title), compared]
    if len(results) > 1:
        blocks.append(printable(f"Best by {report['metric']}: {best['name']}"))
    if len(best["classes"]) <= SHOWN:
        counts = (
            [name, *map(round, row)]
            for name, row in zip(best["classes"], best["confusion"], strict=True)
        )
        blocks.append(table(["actual \\ predicted", *best["classes"]], counts))
    calibration = (
        [each["predicted"], each["observed"], round(each["rows"])] for each in best["calibration"]
    )
    blocks.append(table(["predicted", "observed", "rows"], calibration))
    if thresholds := best["thresholds"]:
        blocks.append(table(list(thresholds[0]), (list(row.values()) for row in thresholds)))
    return "\n\n".join(blocks)


def explanation_summary(report: Report, top: int) -> str:
    toward, against = report["toward"], report["against"]
    shown, rest = report["contributions"][:top], report["contributions"][top:]
    rows = [[report["baseline"], "baseline", None, None]]
    for item in shown:
        counts = [item["counts"] and item["counts"][label] for label in (toward, against)]
        rows.append(
            [
                item["value"],
                item["reason"],
                *(int(n) if n is not None and n % 1 == 0 else n for n in counts),
            ]
        )
    if rest:
        rows.append([sum(item["value"] for item in rest), f"{len(rest)} more", None, None])
    rows.append([report["score"], f"= log odds of {toward} against {against}", None, None])
    keys = "".join(f", {name} {value}" for name, value in report["keys"].items())
    title = f"Row {report['row']}{keys}: predicted {report['prediction']}; "
    title += f"P({toward}) = {report['probabilities'][toward]:.4f}"
    return (
        printable(title)
        + "\n"
        + table(["adds", "because", f"rows {toward}", f"rows {against}"], rows)
    )


def versions_summary(versions: Sequence[Report]) -> str:
    names = ["version", "status", "kind", "estimator", "rows", "accuracy", "auc", "log_loss"]
    return table(names, ([each.get(name) for name in names] for each in versions))


def comparison_summary(report: Report) -> str:
    rows = [["rows", *report["rows"]]]
    rows += [[f"held-out {name}", *both] for name, both in report["held_out"].items()]
    rows += [[name, *map(str, both)] for name, both in report["settings"].items()]
    changes = [
        ("Edges +", some(map(" - ".join, report["edges_gained"]), 40)),
        ("Edges -", some(map(" - ".join, report["edges_lost"]), 40)),
        ("Columns +", some(report["columns_gained"])),
        ("Columns -", some(report["columns_lost"])),
    ]
    return (
        table(["", *report["versions"]], rows) + "\n" + (facts(changes) or "Same columns and edges")
    )


def drift_summary(history: Sequence[Report]) -> str:
    def worst(record: Report, measure: str) -> list[Any]:
        moving = {
            n: f[measure]
            for n, f in record["features"].items()
            if measure != "psi" or not f["is_calendar"]
        }
        name = max(moving, key=moving.__getitem__, default=None)
        return [moving[name], name] if name and moving[name] else [None, None]

    header = [
        "partition",
        "rows",
        "score PSI",
        "top PSI",
        "in",
        "top unseen",
        "in",
        "top null",
        "in",
    ]
    text = table(
        header,
        (
            [
                r["partition"] or "(all)",
                r["rows"],
                r["score_psi"],
                *worst(r, "psi"),
                *worst(r, "unseen_rate"),
                *worst(r, "null_rate"),
            ]
            for r in history
        ),
    )
    if len(history) > 1:
        return text
    features = sorted(history[0]["features"].items(), key=lambda item: -item[1]["psi"])
    rows = ([name, f["psi"], f["unseen_rate"], f["null_rate"]] for name, f in features)
    return f"{text}\n\n{table(['column', 'PSI', 'unseen', 'null'], rows)}"
