"""Text for the commands that check: audit, verify, monitor and drift."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..report.text import Report, counted, each_fact, facts, printable, some, table

ALL_ROWS = "(all)"  # the one partition of a source that has none


def rows_summary(rows: Any) -> str:
    """A query's result, with numbers in full."""
    columns = [[_in_full(value) for value in column.to_pylist()] for column in rows.columns]
    return table(rows.column_names, zip(*columns, strict=True))


def audit_summary(report: Report) -> str:
    """A line for each check, then what became of the source's partitions."""
    lines = [f"Audit of version {report['version']}"]
    if report["imported_from"]:
        network = printable(report["imported_from"])
        lines.append(f"Its tables were imported from {network}, not counted: no row backs them.")
    for check in report["checks"]:
        examples = check["examples"]
        if not check["offending"]:
            lines.append(f"  {check['name']:<14} ok")
        elif "status" in examples[0]:  # the partitions below say the rest
            differing = counted(check["offending"], "partition")
            lines.append(f"  {check['name']:<14} FAILED, {differing} changed or missing")
        else:
            lines.append(f"  {check['name']:<14} FAILED, {check['offending']:,} offending rows")
            shown = table(list(examples[0]), [list(map(str, row.values())) for row in examples])
            lines.append(textwrap.indent(shown, "      "))
    by_status = defaultdict(list)
    for partition in report["partitions"]:
        text = partition["partition"] or ALL_ROWS
        if partition["status"] in ("changed", "grown"):
            text += f" ({partition['trained_rows']:,} rows then, {partition['rows']:,} now)"
        by_status[partition["status"]].append(text)
    statuses = [
        (s.capitalize(), f"{len(names):,}: {some(names)}") for s, names in by_status.items()
    ]
    return "\n".join(filter(None, [*lines, facts(statuses)]))


def verify_summary(report: Report) -> str:
    """A line for each version, then each partition that failed, with a few of its rows."""
    partitions = report["partitions"]
    by_version = defaultdict(list)
    for partition in partitions:
        if partition["status"] == "verified":
            by_version[partition["version"]].append(partition)
    verified = []
    for version, own in by_version.items():
        rows = counted(sum(partition["rows"] for partition in own), "score")
        names = some((partition["partition"] for partition in own), 4)
        verified.append(f"{rows} by version {version}" + (f", in {names}" if names else ""))
    blocks = [facts(each_fact("Verified", verified))]
    for partition in partitions:
        if partition["status"] != "verified":
            blocks.append(_failed_partition(partition))
    return "\n".join(filter(None, [*blocks, facts([("Scores", report["out"])])]))


def monitor_summary(report: Report) -> str:
    """A row for each partition and version."""
    title = f"Served scores against {report['target']}, joined by {', '.join(report['joined_by'])}"
    if report["positive"]:
        title += f"; positive class {report['positive']}"
    metrics = ("rows", "labelled", "coverage", "accuracy", "auc", "log_loss", "calibration_error")
    rows = []
    for result in report["results"]:
        version = result["model_version"] + ("" if result["is_current"] else " (replaced)")
        rows.append([result["source_partition"] or ALL_ROWS, version, *map(result.get, metrics)])
    header = ["partition", "version", *metrics[:5], "log loss", "calib. err"]
    remarks = facts([*each_fact("FAILED", report["breaches"]), *each_fact("Note", report["notes"])])
    return "\n".join(filter(None, [printable(title), table(header, rows), remarks]))


def drift_summary(history: Sequence[Report]) -> str:
    """A row for each partition or, for a single one, also a row for each column."""
    header = ["partition", "rows", "score PSI"]
    header += ["top PSI", "in", "top unseen", "in", "top null", "in"]
    rows = []
    for record in history:
        row = [record["partition"] or ALL_ROWS, record["rows"], record["score_psi"]]
        for measure in ("psi", "unseen_rate", "null_rate"):
            value, column = record["worst"][measure]
            row += [value or None, column]
        rows.append(row)
    text = table(header, rows)
    if len(history) > 1:
        return text
    features = sorted(history[0]["features"].items(), key=lambda item: -item[1]["psi"])
    rows = [[name, f["psi"], f["unseen_rate"], f["null_rate"]] for name, f in features]
    return f"{text}\n\n{table(['column', 'PSI', 'unseen', 'null'], rows)}"


def _failed_partition(partition: Report) -> str:
    text = f"{partition['partition'] or ALL_ROWS}: {partition['status']}"
    if partition["differing"]:
        text += f"; {partition['differing']:,} of {counted(partition['rows'], 'score')} differ"
    if partition["detail"]:
        text += f"; {partition['detail']}"
    if partition["version"]:
        text += f" (version {partition['version']})"
    rows = []
    for example in partition["examples"]:
        keys = ", ".join(f"{name} {value}" for name, value in example["keys"].items())
        now = "no such row" if example["now"] is None else _in_full(example["now"])
        rows.append(
            [keys or str(example["row"]), example["column"], _in_full(example["stored"]), now]
        )
    shown = table(["row", "column", "stored", "recomputed"], rows) if rows else ""
    return "\n".join(filter(None, [facts([("FAILED", text)]), textwrap.indent(shown, " " * 12)]))


def _in_full(value: Any) -> str:
    if value is None:
        return "NULL"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
