"""Text for `tan explain`."""

from __future__ import annotations

from typing import Any

from ..report.text import Report, printable, table


def explanation_summary(report: Report, top: int) -> str:
    """One row's `top` contributions as a table. A text column's strongest tokens follow it."""
    toward = report["toward"]
    against = report["against"]
    rows = [[report["baseline"], "baseline", None, None]]
    for item in report["contributions"][:top]:
        rows.append([item["value"], item["reason"], *_counts(item, toward, against)])
        for token in item.get("tokens", [])[:top]:
            words = f"of which {token['value']:+.4f}: {token['reason']}"
            rows.append([None, words, *_counts(token, toward, against)])
    rest = report["contributions"][top:]
    if rest:
        rows.append([sum(item["value"] for item in rest), f"{len(rest)} more", None, None])
    rows.append([report["score"], f"= log odds of {toward} against {against}", None, None])
    keys = "".join(f", {name} {value}" for name, value in report["keys"].items())
    title = f"Row {report['row']}{keys}: predicted {report['prediction']}; "
    title += f"P({toward}) = {report['probabilities'][toward]:.4f}, by version {report['version']}"
    unit = "weight" if report["counts_are_weights"] else "rows"
    header = ["adds", "because", f"{unit} {toward}", f"{unit} {against}"]
    return f"{printable(title)}\n{table(header, rows)}"


def _counts(item: dict[str, Any], *classes: str) -> list[float | None]:
    """The training counts of these classes, as whole numbers where they are."""
    if item["counts"] is None:
        return [None] * len(classes)
    counts = [item["counts"][label] for label in classes]
    return [int(count) if count.is_integer() else count for count in counts]
