"""Figures of how a model performs: ROC, calibration, confusion, drift, and one row's waterfall."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .charts import (
    BLUE,
    BLUES,
    GREY,
    ORANGE,
    ROW_HEIGHT,
    Figure,
    figure,
    label,
    named_axis,
    rows_axis,
)

Result = Mapping[str, Any]
WATERFALL_STEPS, DRIFT_COLUMNS, DRIFT_PARTITIONS = 12, 25, 60
_DIAGONAL = {
    "x": [0, 1],
    "y": [0, 1],
    "mode": "lines",
    "line": {"color": GREY, "dash": "dot", "width": 1},
    "hoverinfo": "skip",
    "showlegend": False,
}
_UNIT = {"range": [-0.02, 1.02]}


def roc(result: Result) -> Figure:
    curves = [
        {
            "x": each["false_positive_rate"],
            "y": each["true_positive_rate"],
            "mode": "lines",
            "name": label(result["classes"][each["class"]], 16),
        }
        for each in result["roc"]
    ]
    x, y = _UNIT | {"title": "false positive rate"}, _UNIT | {"title": "true positive rate"}
    legend = {"x": 1, "y": 0, "xanchor": "right", "font": {"size": 10}}
    return figure([*curves, _DIAGONAL], 320, x, y, showlegend=len(curves) > 1, legend=legend)


def calibration(result: Result) -> Figure:
    bins = result["calibration"]
    rows = np.array([each["rows"] for each in bins])
    trace = {
        "x": [each["predicted"] for each in bins],
        "y": [each["observed"] for each in bins],
        "mode": "lines+markers",
        "marker": {"size": (5 + 13 * np.sqrt(rows / rows.max())).tolist(), "opacity": 1},
        "text": [f"{count:,.0f} rows" for count in rows],
        "hoverinfo": "x+y+text",
    }
    return figure(
        [trace, _DIAGONAL],
        320,
        _UNIT | {"title": "predicted probability"},
        _UNIT | {"title": "observed share"},
    )


def confusion(result: Result) -> Figure:
    counts, classes = np.array(result["confusion"]), result["classes"]
    trace = {
        "type": "heatmap",
        "z": (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)).tolist(),
        "text": [[f"{n:,.0f}" if n else "" for n in row] for row in counts],
        "texttemplate": "%{text}" if len(classes) <= 30 else "",
        "textfont": {"size": 12 if len(classes) < 8 else 10},
        "hoverinfo": "text",
        "colorscale": BLUES,
        "showscale": False,
        "zmin": 0,
        "zmax": 1,
        "xgap": 1,
        "ygap": 1,
    }
    named = len(classes) <= 50
    x, y = (named_axis(classes, 22), rows_axis(classes, 28)) if named else ({}, {})
    height = 320 if len(classes) < 8 else min(160 + 20 * len(classes), 1100)
    return figure([trace], height, x | {"title": "predicted"}, y | {"title": "actual"})


def drift(history: Sequence[Result]) -> Figure:
    """PSI of the score and of the columns that moved most, by partition."""
    history = history[-DRIFT_PARTITIONS:]
    series: dict[str, list[float | None]] = {}
    for position, record in enumerate(history):
        for name, feature in record["features"].items():
            if not feature["is_calendar"]:
                series.setdefault(name, [None] * len(history))[position] = feature["psi"]
    names = sorted(series, key=lambda name: -max(psi or 0 for psi in series[name]))[:DRIFT_COLUMNS]
    trace = {
        "type": "heatmap",
        "z": [[record["score_psi"] for record in history], *(series[name] for name in names)],
        "texttemplate": "%{z:.2f}" if len(history) <= 20 else "",
        "hovertemplate": "%{z:.3f}<extra></extra>",
        "colorscale": [[0, "#f7fafc"], [0.2, "#fefcbf"], [0.5, "#f6ad55"], [1, "#c53030"]],
        "zmin": 0,
        "zmax": 0.5,
        "xgap": 1,
        "ygap": 1,
        "colorbar": {"thickness": 10, "title": {"text": "PSI"}, "outlinewidth": 0},
    }
    partitions = [record["partition"] or "all rows" for record in history]
    return figure(
        [trace],
        130 + ROW_HEIGHT * len(names),
        named_axis(partitions, 24),
        rows_axis(["(the score)", *names]),
    )


def waterfall(row: Result) -> Figure:
    shown, rest = row["contributions"][:WATERFALL_STEPS], row["contributions"][WATERFALL_STEPS:]
    steps = [("baseline", row["baseline"]), *((each["reason"], each["value"]) for each in shown)]
    if rest:
        steps.append((f"{len(rest)} more", sum(each["value"] for each in rest)))
    trace = {
        "type": "waterfall",
        "orientation": "h",
        "measure": ["relative"] * len(steps) + ["total"],
        "x": [value for _, value in steps] + [0],
        "y": list(range(len(steps) + 1)),
        "text": [f"{value:+.2f}" for _, value in steps] + [f"{row['score']:.2f}"],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "increasing": {"marker": {"color": BLUE}},
        "decreasing": {"marker": {"color": ORANGE}},
        "totals": {"marker": {"color": "#4a5568"}},
        "connector": {"line": {"color": GREY, "width": 1}},
    }
    title = f"log odds of {label(row['toward'])} against {label(row['against'])}"
    names = [name for name, _ in steps] + ["score"]
    return figure(
        [trace], 70 + 26 * len(names), {"title": title, "zeroline": True}, rows_axis(names, 72)
    )
