"""A scoring run as text, for the terminal and for flow artifacts."""

from __future__ import annotations

from .text import Report, counted, each_fact, facts, some


def score_summary(report: Report) -> str:
    """From the report of `tan score`."""
    scored = counted(report["rows"], "row")
    if any(report["scored"]):
        scored += f" in {counted(len(report['scored']), 'partition')}"
    lines = [("Scored", f"{scored}, by version {report['version']}")]
    if report["replaced"]:
        causes = some(f"{name or 'all'} ({why})" for name, why in report["replaced"].items())
        lines.append(("Replaced", f"{causes}; the earlier scores are in the history"))
    if report["up_to_date"]:
        kept = f"{len(report['up_to_date'])} not scored again"
        older = len(report["by_older_versions"])
        if older:
            kept += f"; {older} keep an earlier version's scores (--rescore replaces them)"
        lines.append(("Up to date", kept))
    lines += [
        ("Unseen", some(f"{name} {rows:,}" for name, rows in report["unseen"].items())),
        ("Failed", some(filter(None, report["failed"]))),
        *each_fact("Stopped", report["drift"]),
        *each_fact("Warning", report["warnings"]),
    ]
    if report["not_in_source"]:
        remedy = "--prune moves their scores to the history"
        lines.append(("Orphaned", f"{some(report['not_in_source'])}: not in the source ({remedy})"))
    if report["pruned"]:
        lines.append(("Pruned", f"{some(report['pruned'])}: moved to the history"))
    if report["expired"]:
        lines.append(("Expired", f"{counted(report['expired'], 'partition')} left the history"))
    lines += each_fact("Note", report["notes"])
    return facts([*lines, ("Output", report["out"]), ("Time", f"{report['seconds']:.2f} s")])
