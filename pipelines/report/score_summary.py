"""A scoring run as text, for the terminal and for flow artifacts."""

from __future__ import annotations

from .text import Report, counted, each_fact, facts, printable, some


def score_summary(report: Report) -> str:
    """From the report of `tan score`."""
    if report["dry_run"]:
        return _dry_run_summary(report)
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


def _dry_run_summary(report: Report) -> str:
    planned = report["dry_run"]
    causes = some(f"{name or 'all'} ({why})" for name, why in planned["to_score"].items())
    orphaned = [] if planned["to_prune"] else report["not_in_source"]
    lines = [
        ("Dry run", f"nothing was written; the version is {report['version']}"),
        ("To score", causes or "nothing"),
        ("Up to date", len(report["up_to_date"])),
        ("To prune", some(planned["to_prune"])),
        ("Orphaned", some(orphaned)),
        *each_fact("Note", report["notes"]),
        ("Output", report["out"]),
    ]
    if planned["statements"]:
        lines.append(("SQL", f"for {next(iter(planned['to_score'])) or 'all rows'}, below"))
    blocks = [facts(lines)]
    for statement in planned["statements"]:
        blocks.append("\n".join(map(printable, statement.split("\n"))) + ";")
    return "\n\n".join(blocks)
