"""Reports as text, for the terminal and for flow artifacts."""

from __future__ import annotations

import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Report = Mapping[str, Any]
SHOWN = 12
TREE_LINES = 40


def printable(text: str) -> str:
    """Control characters in users' values must not reach the terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in text)


def cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if value.is_integer() and abs(value) > 1 else f"{value:.4f}"
    return f"{value:,}" if type(value) is int else printable(str(value))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Numbers are set right, text left."""
    body = list(rows)
    right = [
        all(row[i] is None or isinstance(row[i], int | float) for row in body)
        for i in range(len(header))
    ]
    lines = [[cell(value) for value in row] for row in (header, *body)]
    widths = [max(_width(line[i]) for line in lines) for i in range(len(header))]

    def pad(text: str, i: int) -> str:
        space = " " * (widths[i] - _width(text))
        return space + text if right[i] else text + space

    return "\n".join("  ".join(pad(t, i) for i, t in enumerate(line)).rstrip() for line in lines)


def some(items: Iterable[str], most: int = SHOWN) -> str:
    every = list(items)
    return ", ".join(every[:most]) + (
        f" and {len(every) - most:,} more" if len(every) > most else ""
    )


def facts(pairs: Iterable[tuple[str, Any]]) -> str:
    """Labelled lines; those without a value are left out."""
    return "\n".join(
        textwrap.fill(
            printable(str(value)),
            100,
            initial_indent=f"{label:<11} ",
            subsequent_indent=" " * 12,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, value in pairs
        if value
    )


def model_summary(report: Report) -> str:
    total, bags = sum(report["classes"].values()), report["bags"]
    skipped = f" ({report['unlabelled']:,} without a label skipped)" if report["unlabelled"] else ""
    counted, units, held_out = (
        len(report["partitions_counted"]),
        report["partitions"],
        report["held_out"],
    )
    method = report["estimator"] + f", {bags} bags" * (bags > 1)
    verdicts = {True: "passed", False: "FAILED", None: "skipped"}
    head = [
        (
            "Model",
            f"{report['kind']} ({method}) for {report['target']}",
        ),
        ("Rows", f"{report['rows']:,}{skipped}"),
        ("Partitions", units > 1 and f"{counted} counted, {units - counted} from the cache"),
        ("Classes", some(f"{label} {n / total:.1%}" for label, n in report["classes"].items())),
        ("Columns", f"{len(report['columns'])} used: {some(report['columns'])}"),
        ("Left out", some(f"{name} ({why})" for name, why in report["dropped"].items())),
        ("Bins", report["bins"]),
        *(
            ("Likely leak", f"{name} alone nearly determines the label")
            for name in report["likely_leaks"][:SHOWN]
        ),
        *(
            ("Telling", f"{name}, {label}: {' '.join(tokens)}")
            for name, by_class in report["telling_tokens"].items()
            for label, tokens in list(by_class.items())[:SHOWN]
        ),
        *(("Note", note) for note in report["notes"][:SHOWN]),
    ]
    tail = [
        (
            "Held out",
            held_out
            and ", ".join(
                f"{k} {cell(held_out[k])}" for k in ("rows", "accuracy", "auc", "log_loss")
            ),
        ),
        *(("Gate", f"{g['name']} {verdicts[g['passed']]}: {g['detail']}") for g in report["gates"]),
    ]
    if "model" in report:
        state = "rejected, kept" if report["rejected"] else "audited, now current"
        tail += [
            ("Version", f"{report['version']} ({state} in {report['model']})"),
            ("Time", f"{report['seconds']:.2f} s"),
        ]
    return "\n".join(filter(None, [facts(head), _structure(report), facts(tail)]))


def _structure(report: Report) -> str:
    edges = report["edges"]
    if report["kind"] == "grown":
        terms = report["interactions"]
        return facts(
            [("Terms", terms and f"{len(terms)} interactions: {some(map(' & '.join, terms), 8)}")]
        )
    children = defaultdict(list)
    for parent, child in edges:
        children[parent].append(child)
    below = {child for _, child in edges}
    roots = [name for name in children if name not in below]
    if len(below) < len(edges) or not roots or report["bags"] > 1:
        return facts(
            [("Edges", edges and f"{len(edges):,}: {some((f'{a} -> {b}' for a, b in edges), 8)}")]
        )
    lines: list[str] = []
    pending = [(root, "", "") for root in reversed(roots)]
    while pending and len(lines) < TREE_LINES:
        name, branch, trunk = pending.pop()
        lines.append(f"{'' if lines else 'Tree':<11} {branch}{printable(name)}")
        for position, child in enumerate(reversed(children[name])):
            pending.append(
                (
                    child,
                    trunk + ("+- " if position else "`- "),
                    trunk + ("|  " if position else "   "),
                )
            )
    return "\n".join(lines + [f"{'':<11} ... ({len(edges)} edges in all)"] * bool(pending))


def score_summary(report: Report) -> str:
    scored, older = report["scored"], len(report["by_older_versions"])
    where = f" in {len(scored)} partition{'s' * (len(scored) != 1)}" if any(scored) else ""
    kept = f"; {older} keep an earlier version's scores (--rescore replaces them)" if older else ""
    gone = report["not_in_source"]
    return facts(
        [
            ("Scored", f"{report['rows']:,} rows{where}, by version {report['version']}"),
            (
                "Up to date",
                report["up_to_date"] and f"{len(report['up_to_date'])} not scored again{kept}",
            ),
            ("Unseen", some(f"{name} {n:,}" for name, n in report["unseen"].items())),
            ("Failed", some(filter(None, report["failed"]))),
            (
                "Orphaned",
                gone and f"{some(gone)}: no longer in the source (--prune deletes their scores)",
            ),
            ("Pruned", some(report["pruned"])),
            *(("Drift", breach) for breach in report["drift"][:SHOWN]),
            *(("Note", note) for note in report["notes"][:SHOWN]),
            ("Output", report["out"]),
            ("Time", f"{report['seconds']:.2f} s"),
        ]
    )


def audit_summary(report: Report) -> str:
    lines = [f"Audit of version {report['version']}"]
    for check in report["checks"]:
        verdict = f"FAILED, {check['offending']:,} offending rows" if check["offending"] else "ok"
        lines.append(f"  {check['name']:<14} {verdict}")
        if examples := check["examples"]:
            shown = table(list(examples[0]), ([str(v) for v in row.values()] for row in examples))
            lines.append(textwrap.indent(shown, "      "))
    return "\n".join(lines)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
