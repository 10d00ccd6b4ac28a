"""Text for `tan explain`."""

from __future__ import annotations

from ..report.text import Report, printable, table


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
    title += f"P({toward}) = {report['probabilities'][toward]:.4f}, by version {report['version']}"
    return (
        printable(title)
        + "\n"
        + table(["adds", "because", f"rows {toward}", f"rows {against}"], rows)
    )
