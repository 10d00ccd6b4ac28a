"""Figures of what a model learned: its network, dependences, importance and evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from tan_core.graph import maximum_spanning_forest, orient
from tan_core.information import conditional_mutual_information
from tan_core.schema import Floats

from ..registry.trained import Trained
from .charts import (
    BLUE,
    BLUES,
    GREY,
    PALETTE,
    ROW_HEIGHT,
    Figure,
    bars,
    figure,
    label,
    named_axis,
    rows_axis,
)

EXTRA_EDGES, HEAT_MAP_COLUMNS, SHOWN_LEVELS = 40, 40, 20


def network(trained: Trained, order: Sequence[int], weights: Floats) -> Figure | None:
    """The strongest spanning forest sets the layout; a denser graph's next edges are added."""
    model, names = trained.model, trained.model.schema.names
    arcs = list({frozenset(arc): arc for arc in model.edges}.values())
    if not arcs:
        return None
    known = dict(zip(trained.evidence.pairs, trained.evidence.cmi.tolist(), strict=True))
    for scope, table in trained.evidence.counts[0].items() if not known else ():
        for a, b in (sorted(arc) for arc in arcs if set(arc) <= set(scope)):
            others = tuple(axis for axis, attribute in enumerate(scope) if attribute not in (a, b))
            known[a, b] = float(conditional_mutual_information(table.sum(axis=others)))
    strengths = np.array([known.get((min(arc), max(arc)), 0.0) for arc in arcs])
    tree = maximum_spanning_forest(arcs, strengths)
    joined = {node for arc in arcs for node in arc}
    children = {child for _, child in arcs}
    roots = sorted((a for a in order if a in joined), key=lambda attribute: attribute in children)
    places, is_outline = _places(orient((arcs[i] for i in tree), roots))
    extra = [i for i in np.argsort(-strengths).tolist() if i not in set(tree)][:EXTRA_EDGES]
    traces: list[dict[str, Any]] = []
    for index in extra + tree:
        (x0, y0), (x1, y1) = sorted(places[node] for node in arcs[index])
        t = np.linspace(0, 1, 17)
        xs, ys = x0 + (x1 - x0) * t, y0 + (y1 - y0) * t * t * (3 - 2 * t)
        if index not in tree:
            xs, ys = xs - 0.25 * np.sin(np.pi * t) * (x0 == x1), y0 + (y1 - y0) * t
        elif is_outline:
            xs, ys = np.array([x0, x0, x1]), np.array([y0, y1, y1])
        width = 1 + 6 * (strengths[index] / (strengths.max() or 1)) ** 0.5
        style = (
            {"color": "#90b4dc", "width": width}
            if index in tree
            else {"color": "#cbd5e0", "width": 1, "dash": "dot"}
        )
        hover = (
            " – ".join(label(names[node]) for node in arcs[index]) + f": CMI {strengths[index]:.4f}"
        )
        traces.append(
            {
                "x": xs.tolist(),
                "y": ys.tolist(),
                "mode": "lines",
                "line": style,
                "hoverinfo": "text",
                "text": hover,
            }
        )
    nodes = list(places)
    into = {max(arcs[i], key=places.__getitem__): strengths[i] for i in tree}
    notes = [
        f' <span style="color:#718096">{into[n]:.3f}</span>' if n in into else "" for n in nodes
    ]
    traces.append(
        {
            "x": [places[node][0] for node in nodes],
            "y": [places[node][1] for node in nodes],
            "mode": "markers+text",
            "text": [
                label(names[node], 28) + note for node, note in zip(nodes, notes, strict=True)
            ],
            "textposition": "middle right" if is_outline else "top center",
            "marker": {
                "color": BLUE,
                "opacity": 1,
                "size": (7 + 13 * (weights[nodes] / (weights.max() or 1)) ** 0.5).tolist(),
            },
            "hoverinfo": "text",
            "cliponaxis": False,
        }
    )
    depth, rows = (max(place[axis] for place in places.values()) for axis in (0, 1))
    across = [-1, max(1.3 * depth, depth + 8)] if is_outline else [-0.5, depth + 0.5]
    height = 30 + (rows + 1.5) * (ROW_HEIGHT if is_outline else 46)
    return figure(
        traces,
        height,
        {"visible": False, "range": across},
        {"visible": False, "range": [rows + 0.6, -0.9]},
    )


def _places(parents: dict[int, tuple[int, ...]]) -> tuple[dict[int, tuple[float, float]], bool]:
    """Left to right, or for a deep or large tree as an outline with a row for each node."""
    below, depths = defaultdict(list), dict[int, int]()
    for node, above in parents.items():
        below[above].append(node)
        depths[node] = depths[above[0]] + 1 if above else 0
    is_outline = max(depths.values()) > 5 or len(parents) > 30
    visited, pending = [], below[()][::-1]
    while pending:
        visited.append(pending.pop())
        pending += below[(visited[-1],)][::-1]
    own_row = [node for node in visited if is_outline or not below[(node,)]]
    rows = {node: float(row) for row, node in enumerate(own_row)}
    for node in reversed(visited):
        if node not in rows:
            rows[node] = float(np.mean([rows[child] for child in below[(node,)]]))
    return {node: (depths[node], rows[node]) for node in visited}, is_outline


def heat_map(trained: Trained, order: Sequence[int]) -> Figure | None:
    shown, evidence = list(order[:HEAT_MAP_COLUMNS]), trained.evidence
    cmi = dict(zip(evidence.pairs, evidence.cmi.round(5).tolist(), strict=True))
    if not cmi:
        return None
    names = [trained.model.schema.names[attribute] for attribute in shown]
    values = [[cmi.get((min(a, b), max(a, b))) for b in shown] for a in shown]
    known = [value for row in values for value in row if value is not None] or [0.0]
    trace = {
        "type": "heatmap",
        "z": values,
        "text": [[f"{label(a)} – {label(b)}" for b in names] for a in names],
        "hovertemplate": "%{text}: %{z}<extra></extra>",
        "colorscale": BLUES,
        "zmin": 0,
        "zmax": float(np.quantile(known, 0.98)) or 1,  # one duplicate pair must not hide the rest
        "xgap": 1,
        "ygap": 1,
        "colorbar": {"thickness": 10, "title": {"text": "nats"}, "outlinewidth": 0},
    }
    return figure(
        [trace], 170 + 19 * len(shown), named_axis(names, 22, tickangle=-50), rows_axis(names, 28)
    )


def importance_bars(trained: Trained, order: Sequence[int], weights: Floats) -> Figure:
    names = [trained.model.schema.names[attribute] for attribute in order]
    values = weights[list(order)].tolist()
    trace = bars(
        values,
        marker={"color": BLUE},
        text=[f"{v:.2f}" for v in values],
        textposition="outside",
        hoverinfo="skip",
        cliponaxis=False,
    )
    return figure([trace], 50 + ROW_HEIGHT * len(order), {"rangemode": "tozero"}, rows_axis(names))


def evidence_bars(trained: Trained, attribute: int) -> Figure:
    """The classes of the training rows at each level, with the counts."""
    schema, positive = trained.model.schema, trained.positive
    variable, counts = schema.variables[attribute], trained.evidence.counts[0][(attribute,)]
    levels = (
        np.arange(variable.size)
        if variable.bins
        else np.argsort(-counts.sum(axis=1), kind="stable")
    )
    levels = levels[counts[levels].sum(axis=1) > 0]
    names = [variable.labels[level] or "(missing)" for level in levels]
    counts = counts[levels]
    if len(levels) > SHOWN_LEVELS and not variable.bins:
        names[SHOWN_LEVELS - 1 :] = [f"({len(levels) - SHOWN_LEVELS + 1:,} others)"]
        counts = np.vstack([counts[: SHOWN_LEVELS - 1], counts[SHOWN_LEVELS - 1 :].sum(axis=0)])
    totals, height = counts.sum(axis=1), 60 + 19 * len(names)
    x: dict[str, Any] = {"tickformat": ".0%"}
    if positive is not None:
        rates, usual = counts[:, positive] / totals, counts[:, positive].sum() / totals.sum()
        text = [
            f"{hits:,.0f} of {rows:,.0f}"
            for hits, rows in zip(counts[:, positive], totals, strict=True)
        ]
        trace = bars(
            rates.tolist(),
            marker={"color": BLUE},
            text=text,
            textposition="outside",
            hoverinfo="x",
            cliponaxis=False,
            constraintext="none",
        )
        line = {
            "type": "line",
            "x0": usual,
            "x1": usual,
            "y0": 0,
            "y1": 1,
            "yref": "paper",
            "layer": "below",
            "line": {"color": GREY, "dash": "dot", "width": 1},
        }
        x |= {"title": f"share {label(schema.classes[positive])}", "range": [0, rates.max() * 1.45]}
        x |= {"tickformat": ".1~%"} | (
            {"tickvals": [0, 0.25, 0.5, 0.75, 1]} if rates.max() > 0.6 else {}
        )
        return figure([trace], height, x, rows_axis(names, 26), shapes=[line])
    ranked = np.argsort(-counts.sum(axis=0), kind="stable")
    apart = ranked if len(ranked) <= len(PALETTE) else ranked[: len(PALETTE) - 1]
    series = [(schema.classes[k], counts[:, k]) for k in apart]
    if len(apart) < len(ranked):
        series.append(("(other classes)", counts[:, ranked[len(apart) :]].sum(axis=1)))
    traces = [
        bars(
            (own / totals).tolist(),
            name=label(name, 20),
            customdata=own.tolist(),
            hovertemplate="%{customdata:,} rows",
        )
        for name, own in series
    ]
    names = [f"{name[:22]} ({rows:,.0f})" for name, rows in zip(names, totals, strict=True)]
    legend = {"font": {"size": 10}, "traceorder": "normal"}
    return figure(
        traces,
        max(height, 60 + 19 * len(series)),
        x,
        rows_axis(names),
        barmode="stack",
        showlegend=True,
        legend=legend,
    )
