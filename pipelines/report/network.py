"""How a model's columns are linked: as an outline, as a drawing, and as a heat map of CMI."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tan_core.graph import maximum_spanning_forest, orient, ranked
from tan_core.schema import CLASS

from ..registry.trained import Trained
from .charts import BLUE, BLUES, WIDE, Chart, chart, label, short_label, text_width
from .edges import arc_strengths, edge_information

EXTRA_LINKS = 40  # of a dense network, beyond its strongest tree
SHOWN_CLASSES = 30  # of a multinet; each brings a chart to draw
HEAT_MAP_COLUMNS = 40  # more would not fit on a page
# What a drawing needs, in pixels. One that would not fit a page is left to the outline.
LEAF_HEIGHT = 44
MAX_HEIGHT = 850
CHARACTER_WIDTH = 6.5


@dataclass
class Node:
    """A column in the network's strongest spanning forest."""

    attribute: int
    name: str
    parent: Node | None
    depth: int
    cmi: float | None  # with its parent
    also_linked: list[Node]


@dataclass(frozen=True)
class Shown:
    """One network of a model, as the report shows it."""

    class_name: str | None  # in a multinet, whose it is
    nodes: list[Node]
    drawing: Chart | None


def networks(
    trained: Trained, order: Sequence[int], importance: Mapping[str, float]
) -> list[Shown]:
    """The model's network, or in a multinet each class's, the commonest class first."""
    model = trained.model
    if not model.edges:
        return []
    labels: Sequence[int | None] = [None]
    if model.is_multinet:
        labels = ranked(model.class_counts)[:SHOWN_CLASSES]
    shown = []
    for own in labels:
        nodes = outline(trained, order, own)
        class_name = None if own is None else model.schema.classes[own]
        shown.append(Shown(class_name, nodes, drawing(nodes, importance)))
    return shown


def outline(trained: Trained, order: Sequence[int], label: int | None = None) -> list[Node]:
    """The linked columns, each followed by those below it. `order` ranks the possible roots, and
    `label` picks one class of a multinet. Links that more bags have come first, then by CMI."""
    shares = arc_strengths(trained.model, label)
    arcs = [arc for arc in shares if CLASS not in arc]
    known = edge_information(trained, label)
    cmi = np.array([known.get(frozenset(arc), 0.0) for arc in arcs])
    bags = np.array([shares[arc][0] for arc in arcs]) * len(trained.model.members)
    strengths = bags + cmi / (1 + cmi)  # the second is below one, so it only breaks ties
    in_tree = maximum_spanning_forest(arcs, strengths)
    linked = {attribute for arc in arcs for attribute in arc}
    children = {child for _, child in arcs}
    roots = sorted((each for each in order if each in linked), key=children.__contains__)
    below = defaultdict(list)
    for attribute, above in orient([arcs[position] for position in in_tree], roots).items():
        below[above].append(attribute)

    nodes: dict[int, Node] = {}
    pending: list[tuple[int, Node | None]] = [(root, None) for root in reversed(below[()])]
    while pending:
        attribute, parent = pending.pop()
        node = Node(attribute, trained.model.schema.names[attribute], parent, 0, None, [])
        if parent:
            node.depth = parent.depth + 1
            node.cmi = known.get(frozenset((attribute, parent.attribute)), 0.0)
        nodes[attribute] = node
        pending += [(child, node) for child in reversed(below[(attribute,)])]
    taken = set(in_tree)
    extra = [arcs[position] for position in ranked(strengths) if position not in taken]
    for first, second in extra[:EXTRA_LINKS]:
        nodes[second].also_linked.append(nodes[first])
    return list(nodes.values())


def drawing(nodes: Sequence[Node], importance: Mapping[str, float]) -> Chart | None:
    """The outline from left to right; None unless it fits a page with every name in full."""
    if not nodes:
        return None
    rows = _rows(nodes)
    levels = max(node.depth for node in nodes) + 1
    height = LEAF_HEIGHT * (max(rows.values()) + 1.5)
    widest = max(text_width(node.name) for node in nodes) * CHARACTER_WIDTH
    if height > MAX_HEIGHT or widest > WIDE / levels:
        return None

    def link(start: Node, end: Node, style: dict[str, Any], bow: float = 0.0) -> dict[str, Any]:
        along = np.linspace(0, 1, 17)
        eased = along * along * (3 - 2 * along)  # level at both ends
        xs = start.depth + (end.depth - start.depth) * along - bow * np.sin(np.pi * along)
        ys = rows[start.attribute] + (rows[end.attribute] - rows[start.attribute]) * eased
        return {"x": xs.tolist(), "y": ys.tolist(), "mode": "lines", "line": style}

    strongest = max(node.cmi or 0 for node in nodes) or 1
    traces = []
    for node in nodes:
        for other in node.also_linked:
            bow = 0.25 if other.depth == node.depth else 0.0  # around the nodes between them
            traces.append(link(other, node, {"color": "#cbd5e0", "width": 1, "dash": "dot"}, bow))
        if node.parent:
            width = 1 + 6 * ((node.cmi or 0) / strongest) ** 0.5
            traces.append(link(node.parent, node, {"color": "#90b4dc", "width": width}))
    weights = np.array([importance[node.name] for node in nodes])
    sizes = 7 + 13 * np.sqrt(weights / (weights.max() or 1))
    traces.append(
        {
            "x": [node.depth for node in nodes],
            "y": [rows[node.attribute] for node in nodes],
            "mode": "markers+text",
            "text": [label(node.name) for node in nodes],
            "textposition": "top center",
            "marker": {"color": BLUE, "opacity": 1, "size": sizes.tolist()},
            "cliponaxis": False,
        }
    )
    x = {"visible": False, "range": [-0.5, levels - 0.5]}
    y = {"visible": False, "range": [max(rows.values()) + 0.5, -0.9]}
    return chart(traces, (WIDE, height + 20), x, y, hovermode=False)


def _rows(nodes: Sequence[Node]) -> dict[int, float]:
    """Each leaf gets a row of its own, and each other node the middle of its children's."""
    children = defaultdict(list)
    for node in nodes:
        if node.parent:
            children[node.parent.attribute].append(node.attribute)
    leaves = [node.attribute for node in nodes if node.attribute not in children]
    rows = {leaf: float(row) for row, leaf in enumerate(leaves)}
    for node in reversed(nodes):
        if node.attribute not in rows:
            below = [rows[child] for child in children[node.attribute]]
            rows[node.attribute] = sum(below) / len(below)
    return rows


def heat_map(trained: Trained, order: Sequence[int], ranks: Mapping[str, int]) -> Chart | None:
    """CMI among the first columns of `order`. They go by their `ranks` in the importance table."""
    shown = order[:HEAT_MAP_COLUMNS]
    if not trained.evidence.pairs or len(shown) < 2:
        return None
    cmi = edge_information(trained)
    names = [trained.model.schema.names[attribute] for attribute in shown]
    values = []
    notes = []
    for attribute, name in zip(shown, names, strict=True):
        values.append([cmi.get(frozenset((attribute, other))) for other in shown])
        notes.append([f"{label(name)}<br>{label(other)}" for other in names])
    known = [value for row in values for value in row if value is not None] or [0.0]
    trace = {
        "type": "heatmap",
        "z": values,
        "text": notes,
        "hovertemplate": "%{text}<br>%{z:.4f}<extra></extra>",
        "colorscale": BLUES,
        "zmin": 0,
        "zmax": float(np.quantile(known, 0.98)) or 1,  # one duplicate pair must not hide the rest
        "xgap": 1,
        "ygap": 1,
        "colorbar": {"thickness": 10, "title": {"text": "nats"}, "outlinewidth": 0},
    }
    axis = {"tickvals": list(range(len(shown))), "showgrid": False}
    numbers = [str(ranks[name]) for name in names]
    x = axis | {"ticktext": numbers, "tickfont": {"size": 8}, "tickangle": 0}
    numbered = [f"{short_label(name, 24)}  {ranks[name]} " for name in names]
    y = axis | {"ticktext": numbered, "autorange": "reversed"}
    return chart([trace], (WIDE, 90 + 18 * len(shown)), x, y)
