"""What the report's Plotly figures share.

Figures have a fixed width, so they look the same on a screen and on paper. Whatever is labelled
with users' names is an HTML table instead where it can be, since a table wraps and a chart cuts.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from html import escape
from typing import Any

Chart = dict[str, Any]
BLUE = "#2b6cb0"
ORANGE = "#dd6b20"
GREY = "#a0aec0"
PALETTE = [
    *(BLUE, ORANGE, "#38a169", "#805ad5", "#d53f8c", "#319795"),
    *("#b7791f", "#e53e3e", "#1a365d", "#84cc16", "#63b3ed", "#702459"),
]
BLUES = [[0, "#f7fafc"], [0.3, "#90cdf4"], [1, "#1a365d"]]
# In pixels. A wide chart fits across A4. A narrow one fits a phone, and two fit across A4.
WIDE = 680
NARROW = 325


def text_width(text: str) -> int:
    """In Latin characters, of which a Chinese one takes two."""
    return len(text) + sum(unicodedata.east_asian_width(each) in "WF" for each in text)


def label(text: str) -> str:
    """Plotly reads some HTML in labels, so users' text is escaped."""
    return escape(text, quote=False)


def short_label(text: str, width: int) -> str:
    """A label that gives up its middle to fit. The whole name must be readable elsewhere."""
    if text_width(text) <= width:
        return label(text)
    keep = width // 2
    while text_width(text[:keep] + text[-keep:]) >= width:
        keep -= 1
    return label(f"{text[:keep]}…{text[-keep:]}")


def chart(
    traces: Sequence[dict[str, Any]],
    size: tuple[float, float],
    x: dict[str, Any],
    y: dict[str, Any],
    **layout: Any,
) -> Chart:
    """A figure of this (width, height), with the report's style under the settings given."""
    style = {
        "width": size[0],
        "height": size[1],
        "margin": {"l": 10, "r": 20, "t": 10, "b": 10},
        "font": {"family": "system-ui, 'Noto Sans CJK SC', sans-serif", "color": "#2d3748"},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "showlegend": False,
        "colorway": PALETTE,
        "xaxis": _axis(x),
        "yaxis": _axis(y),
    }
    return {"data": list(traces), "layout": style | layout}


def _axis(own: dict[str, Any]) -> dict[str, Any]:
    # Without a fixed range, a swipe on a phone would zoom the chart and not scroll the page.
    axis = {"automargin": True, "zeroline": False, "gridcolor": "#edf2f7", "fixedrange": True} | own
    if "title" in own:
        axis["title"] = {"text": own["title"], "standoff": 8}
    return axis
