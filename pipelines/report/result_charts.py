"""Charts of how a model performs on labelled rows: ROC and calibration."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from .charts import GREY, NARROW, Chart, chart, label

SIZE = (NARROW, 300)
_DIAGONAL = {
    "x": [0, 1],
    "y": [0, 1],
    "mode": "lines",
    "line": {"color": GREY, "dash": "dot", "width": 1},
    "hoverinfo": "skip",
}
_UNIT = {"range": [-0.04, 1.04]}


def roc(result: Mapping[str, Any]) -> Chart:
    """A curve for each class that has one, in the order of the palette."""
    curves = []
    for curve in result["roc"]:
        curves.append(
            {
                "x": curve["false_positive_rate"],
                "y": curve["true_positive_rate"],
                "mode": "lines",
                "text": label(result["classes"][curve["class"]]),
                "hoverinfo": "x+y+text",
            }
        )
    x = _UNIT | {"title": "false positive rate"}
    y = _UNIT | {"title": "true positive rate (recall)"}
    return chart([*curves, _DIAGONAL], SIZE, x, y)


def calibration(result: Mapping[str, Any]) -> Chart:
    """Observed against predicted shares. A dot grows with its rows."""
    bins = result["calibration"]
    most = max(each["rows"] for each in bins)
    sizes = [5 + 13 * math.sqrt(each["rows"] / most) for each in bins]
    trace = {
        "x": [each["predicted"] for each in bins],
        "y": [each["observed"] for each in bins],
        "mode": "lines+markers",
        "marker": {"size": sizes, "opacity": 1},
        "text": [f"{each['rows']:,.0f} rows" for each in bins],
        "hoverinfo": "x+y+text",
    }
    x = _UNIT | {"title": "predicted probability"}
    y = _UNIT | {"title": "observed share"}
    return chart([trace, _DIAGONAL], SIZE, x, y)
