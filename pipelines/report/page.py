"""The report as one HTML page that needs no network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from ..audit.checks import Check
from ..registry.trained import Trained
from . import model_charts, result_charts
from .importance import importance

OPEN_COLUMNS, RANKED_COLUMNS, CHARTED_COLUMNS = 6, 30, 300


def render_report(
    trained: Trained,
    overview: Mapping[str, Any],
    checks: Sequence[Check],
    test: Mapping[str, Any] | None,
    history: Sequence[Mapping[str, Any]],
    row: Mapping[str, Any],
) -> str:
    """`test` is an evaluation result with a `basis` that says which rows it is on."""
    weights = importance(trained)
    order = sorted(trained.model.used, key=lambda attribute: -weights[attribute])
    evidence = [
        (trained.model.schema.names[attribute], model_charts.evidence_bars(trained, attribute))
        for attribute in order[:CHARTED_COLUMNS]
    ]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["figure"] = lambda value, spec: (
        "–" if value is None else format(value, spec)
    )
    template = environment.from_string(
        files(__package__).joinpath("report.html").read_text("utf-8")
    )
    return template.render(
        model=overview,
        source=trained.lineage.source,
        checks=checks,
        test=test,
        roc=test and result_charts.roc(test),
        calibration=test and result_charts.calibration(test),
        confusion=test and result_charts.confusion(test),
        network=model_charts.network(trained, order, weights),
        heat_map=model_charts.heat_map(trained, order),
        heat_map_columns=min(len(order), model_charts.HEAT_MAP_COLUMNS),
        importance=order and model_charts.importance_bars(trained, order[:RANKED_COLUMNS], weights),
        evidence=evidence[:OPEN_COLUMNS],
        more_evidence=evidence[OPEN_COLUMNS:],
        drift=history and result_charts.drift(history),
        row=row,
        waterfall=result_charts.waterfall(row),
        plotly=get_plotlyjs(),
    )
