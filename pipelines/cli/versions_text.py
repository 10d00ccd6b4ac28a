"""Text for `tan models`."""

from __future__ import annotations

from collections.abc import Sequence

from ..report.text import Report, facts, some, table

SHOWN_EDGES = 40


def versions_summary(versions: Sequence[Report]) -> str:
    """A row for each version."""
    names = ["version", "status", "kind", "estimator", "rows", "accuracy", "auc", "log_loss"]
    rows = [[*map(each.get, names), "yes" if each.get("served") else ""] for each in versions]
    return table([*names, "served"], rows)


def log_summary(events: Sequence[Report]) -> str:
    """A row for each event."""
    rows = []
    for each in events:
        rows.append(
            [f"{each['time']:%Y-%m-%d %H:%M:%S}", each["event"], each["version"], each["detail"]]
        )
    return table(["time (UTC)", "event", "version", "detail"], rows)


def comparison_summary(report: Report) -> str:
    """Two versions side by side, then the edges and columns gained and lost."""
    rows = [["rows", *report["rows"]]]
    rows += [[f"held-out {name}", *both] for name, both in report["held_out"].items()]
    rows += [[name, *map(str, both)] for name, both in report["settings"].items()]
    changes = [
        ("Edges +", some(map(" - ".join, report["edges_gained"]), SHOWN_EDGES)),
        ("Edges -", some(map(" - ".join, report["edges_lost"]), SHOWN_EDGES)),
        ("Columns +", some(report["columns_gained"])),
        ("Columns -", some(report["columns_lost"])),
    ]
    for label, own in report["class_edges"].items():
        for title, edges in (("Edges +", own["gained"]), ("Edges -", own["lost"])):
            listed = some(map(" - ".join, edges), SHOWN_EDGES)
            changes.append((title, listed and f"in the tree of {label}: {listed}"))
    side_by_side = table(["", *report["versions"]], rows)
    return f"{side_by_side}\n{facts(changes) or 'Same columns and edges'}"
