"""What the report's Plotly figures share."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import Any

Figure = dict[str, Any]
BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#a0aec0"
PALETTE = [
    BLUE,
    ORANGE,
    "#38a169",
    "#805ad5",
    "#d53f8c",
    "#319795",
    "#b7791f",
    "#e53e3e",
    "#718096",
]
BLUES = [[0, "#f7fafc"], [0.3, "#90cdf4"], [1, "#1a365d"]]
ROW_HEIGHT = 22


def label(text: str, most: int = 40) -> str:
    """Plotly reads some HTML in labels, so users' text is escaped."""
    return escape(text if len(text) <= most else text[: most - 1] + "…", quote=False)


def named_axis(names: Sequence[str], most: int = 40, **more: Any) -> dict[str, Any]:
    """Positions 0, 1, ... with names, so that no name is taken for a number or a date."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name, most) for name in names]}
    return ticks | {"showgrid": False} | more


def rows_axis(names: Sequence[str], most: int = 40) -> dict[str, Any]:
    return named_axis(names, most, range=[len(names) - 0.5, -0.5], ticksuffix=" ")


def figure(
    traces: Sequence[dict[str, Any]],
    height: float,
    x: dict[str, Any],
    y: dict[str, Any],
    **layout: Any,
) -> Figure:
    def axis(own: dict[str, Any]) -> dict[str, Any]:
        title = {"title": {"text": own["title"], "standoff": 8}} if "title" in own else {}
        return {"automargin": True, "zeroline": False, "gridcolor": "#edf2f7"} | own | title

    base = {
        "height": height,
        "margin": {"l": 10, "r": 20, "t": 10, "b": 10},
        "font": {
            "family": "system-ui, 'Noto Sans CJK SC', sans-serif",
            "size": 12,
            "color": "#2d3748",
        },
        "showlegend": False,
        "colorway": PALETTE,
        "xaxis": axis(x),
        "yaxis": axis(y),
    }
    return {"data": list(traces), "layout": base | layout}


def bars(values: Sequence[float], **more: Any) -> dict[str, Any]:
    return {
        "type": "bar",
        "orientation": "h",
        "x": list(values),
        "y": list(range(len(values))),
    } | more
