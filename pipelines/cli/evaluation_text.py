"""Text for `tan evaluate`."""

from __future__ import annotations

from ..report.text import SHOWN, Report, cell, printable, table

# What the rows are called, by whether the models trained on them. In folds, they never have.
_ROWS = {
    None: "test rows",
    "none": "rows that no version here trained on",
    "some": "labelled rows, among them rows that were trained on (so the figures flatter)",
    "unknown": "labelled rows",
}
_METRICS = ("accuracy", "f1", "auc", "log_loss", "brier", "calibration_error")


def evaluation_summary(report: Report) -> str:
    results = report["results"]

    def figure(result: Report, name: str) -> str:
        spread = result["spread"].get(name) if name in ("accuracy", "auc", "log_loss") else None
        return cell(result[name]) + ("" if spread is None else f" ±{spread:.3f}")

    best = next((each for each in results if each["name"] == report.get("best")), results[0])
    rows = _ROWS[report.get("trained_on")]
    title = f"{best['rows']:,.0f} {rows}, target {report['target']}"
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
