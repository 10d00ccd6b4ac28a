"""A model as text, for the terminal, `repr` and flow artifacts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tan_core.kinds import KINDS

from .text import LABEL_WIDTH, SHOWN, Report, cell, counted, each_fact, facts, printable, some

TREE_LINES = 40
SHOWN_EDGES = 8
SHOWN_CLASSES = 4  # of a multinet, each with its tree
SHOWN_STRENGTHS = 20
TINY_CLASS_ROWS = 5  # with fewer, any of a class's shares could as well be half or double
VERDICTS = {True: "passed", False: "FAILED", None: "skipped"}


def model_summary(report: Report) -> str:
    """From an `overview`, or from the report of a training run."""
    blocks = [facts(_what_it_learned_from(report)), _structure(report), facts(_release(report))]
    return "\n".join(filter(None, blocks))


def _what_it_learned_from(report: Report) -> list[tuple[str, Any]]:
    method = report["estimator"]
    if report["bags"] > 1:
        method += f", {report['bags']} bags"
    rows = f"{report['rows']:,}"
    if report["weight"]:
        rows += f", weighted by {report['weight']}"
        if report["weight_unit"] != 1:
            rows += f" to count as {sum(report['classes'].values()):,.0f}"
    if report["unlabelled"]:
        rows += f" ({report['unlabelled']:,} without a label skipped)"
    if report["imported_from"]:
        rows = f"none: the tables are those of {report['imported_from']}"
    lines = [("Model", f"{report['kind']} ({method}) for {report['target']}"), ("Rows", rows)]
    if report["partitions"] > 1:
        read = len(report["partitions_counted"])
        lines.append(
            ("Partitions", f"{read} counted, {report['partitions'] - read} from the cache")
        )
    total = sum(report["classes"].values())
    shares = some(f"{label} {n / total:.1%}" for label, n in report["classes"].items())
    lines += [
        ("Classes", shares),
        ("Columns", f"{len(report['columns'])} used: {some(report['columns'])}"),
        ("Left out", some(f"{name} ({why})" for name, why in report["dropped"].items())),
        ("Bins", report["bins"]),
        ("Gaussian", some(report["gaussian"])),
        ("Monotonic", some(f"{name} {way}" for name, way in report["monotonic"].items())),
        ("Tiny", "" if report["imported_from"] else _tiny_classes(report["classes"])),
    ]
    leak = "alone gives a class away, by its value or by being null"
    leaks = [f"{name} {leak}" for name in report["likely_leaks"]]
    lines += each_fact("Likely leak", leaks)
    for name, by_class in report["token_evidence"].items():
        for label, tokens in list(by_class.items())[:SHOWN]:
            lines.append(("Telling", f"{name}, {label}: {', '.join(map(_token, tokens))}"))
    return lines + each_fact("Note", report["notes"])


def _tiny_classes(classes: Report) -> str:
    tiny = [f"{label} ({rows:.3g})" for label, rows in classes.items() if rows < TINY_CLASS_ROWS]
    remedy = "too few rows to learn from; min_class_rows pools or drops such classes"
    return f"{some(tiny)}: {remedy}" if tiny else ""


def _token(token: Report) -> str:
    """Such as `prize x88.0 (70:0)`: its ratio, and its counts in the class and in the others."""
    counts = f"{token['count']:,.0f}:{token['other_count']:,.0f}"
    return f"{token['token']} x{token['ratio']:,.1f} ({counts})"


def _release(report: Report) -> list[tuple[str, Any]]:
    lines = []
    if report["held_out"]:
        measured = report["held_out"]
        figures = [f"{name} {cell(measured[name])}" for name in ("accuracy", "auc", "log_loss")]
        lines.append(
            ("Held out", ", ".join([f"rows {cell(measured['unweighted_rows'])}", *figures]))
        )
    for gate in report["gates"]:
        lines.append(("Gate", f"{gate['name']} {VERDICTS[gate['passed']]}: {gate['detail']}"))
    if "model" not in report:
        return lines
    state = "audited, now current" if report["promoted"] else "audited, kept as a challenger"
    if report["rejected"]:
        state = "rejected, kept"
    lines.append(("Version", f"{report['version']} ({state} in {report['model']})"))
    if report["pruned"] or report["spared"]:
        pruned = counted(len(report["pruned"]), "version")
        lines.append(("Pruned", f"{pruned}; {len(report['spared']):,} more are still needed"))
    return [*lines, ("Time", f"{report['seconds']:.2f} s")]


def _structure(report: Report) -> str:
    blocks = []
    if KINDS[report["kind"]].learns == "terms":
        terms = [" & ".join(names) for names in report["interactions"]]
        listed = terms and f"{len(terms)} interactions: {some(terms, SHOWN_EDGES)}"
        blocks.append(facts([("Terms", listed)]))
    elif report["bags"] == 1 and not report["class_edges"]:
        blocks.append(facts([("Target", some(map(" -> ".join, report["target_edges"])))]))
        blocks.append(_edges(report["edges"]))
    strengths = report["edge_strengths"]
    for label, edges in list(report["class_edges"].items())[:SHOWN_CLASSES]:
        own = [edge for edge in strengths if edge["class"] == label]
        blocks.append(facts([("Network", f"where {report['target']} = {label}")]))
        blocks.append(_strengths(own) or _edges(edges) or facts([("Edges", "none")]))
    hidden = len(report["class_edges"]) - SHOWN_CLASSES
    if hidden > 0:
        blocks.append(facts([("Network", f"{hidden:,} more: see the report, or --json")]))
    if not report["class_edges"]:
        blocks.append(_strengths(strengths))
    return "\n".join(filter(None, blocks))


def _strengths(edges: Sequence[Report]) -> str:
    """The edges that most bags have, a line for each."""
    lines = []
    for edge in edges[:SHOWN_STRENGTHS]:
        line = f"{edge['strength']:>4.0%}  {edge['parent']} -> {edge['child']}"
        if edge["direction"] < 1:
            line += f" (this way in {edge['direction']:.0%} of those)"
        lines.append(printable(line))
    if len(edges) > SHOWN_STRENGTHS:
        lines.append(f"... ({len(edges)} edges in all)")
    heading = facts([("Edges", lines and "by the share of the bags that have each")])
    return f"\n{'':<{LABEL_WIDTH}} ".join([heading, *lines])


def _edges(edges: Sequence[Sequence[str]]) -> str:
    """Drawn if they make a forest, and otherwise listed."""
    children = {child for _, child in edges}
    roots = list(dict.fromkeys(parent for parent, _ in edges if parent not in children))
    if len(children) == len(edges) and roots:
        return _tree(edges, roots)
    arcs = [f"{parent} -> {child}" for parent, child in edges]
    return facts([("Edges", arcs and f"{len(arcs):,}: {some(arcs, SHOWN_EDGES)}")])


def _tree(edges: Sequence[Sequence[str]], roots: Sequence[str]) -> str:
    children = defaultdict(list)
    for parent, child in edges:
        children[parent].append(child)
    lines: list[str] = []
    # Each name comes with what is drawn before it, and before its descendants.
    pending = [(root, "", "") for root in reversed(roots)]
    while pending and len(lines) < TREE_LINES:
        name, branch, trunk = pending.pop()
        label = "" if lines else "Tree"
        lines.append(f"{label:<{LABEL_WIDTH}} {branch}{printable(name)}")
        for position, child in enumerate(reversed(children[name])):
            own, below = ("+- ", "|  ") if position else ("`- ", "   ")
            pending.append((child, trunk + own, trunk + below))
    if pending:
        lines.append(f"{'':<{LABEL_WIDTH}} ... ({len(edges)} edges in all)")
    return "\n".join(lines)
