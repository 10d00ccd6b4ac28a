"""The report as one HTML page that needs no network."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from ..audit.checks import Check
from ..registry.trained import Trained
from . import choices, network, result_charts
from .charts import GREY, PALETTE
from .evidence import class_colours, column_evidence
from .findings import Findings
from .importance import column_importance
from .number_text import number, percent
from .overview import overview
from .performance import Performance
from .served import Served
from .steps import score_steps

COLUMNS_WITH_EVIDENCE = 300  # which keeps the page of a very wide model to a few megabytes
# How every report opens, since the first release.
_OPENING = re.compile(
    rb'\s*<!doctype html>\s*<html lang="en">\s*<head>(\s*<meta [^>]*>)+'
    rb'\s*<link rel="icon" href="data:,">\s*<title>Model report: '
)


def is_report(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a report."""
    return _OPENING.match(head) is not None


def render_report(
    trained: Trained,
    checks: Sequence[Check],
    findings: Findings,
    served: Served,
    others: Mapping[str, Findings],
) -> str:
    """The page. `others` are the findings on other versions, which it carries but does not show."""
    assert findings.row is not None
    kept = {**others, trained.version: findings}
    environment = Environment(
        loader=FunctionLoader(_template),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent)
    environment.policies["json.dumps_kwargs"] = {}  # or keys would be sorted
    return environment.get_template("report.html").render(
        model=overview(trained),
        source=trained.lineage.source,
        filter=choices.describe_filter(trained.settings),
        decision=choices.describe_decision(trained),
        prior=choices.describe_prior(trained),
        weight=trained.settings.weight,
        counts_are_weights=trained.counts_are_weights,
        checks=checks,
        problem=findings.problem,
        served=served,
        row=findings.row,
        steps=score_steps(findings.row),
        palette=PALETTE,
        grey=GREY,
        kept={version: asdict(own) for version, own in kept.items()},
        plotly=get_plotlyjs(),
        **_performance(trained, findings.performance),
        **_columns(trained),
    )


def _template(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _performance(trained: Trained, result: Mapping[str, Any] | None) -> dict[str, Any]:
    if result is None:
        return {"performance": None}
    is_weighted = bool(trained.settings.weight)  # for format 1, which did not count the rows
    if "unweighted_rows" in result:
        is_weighted = result["rows"] != result["unweighted_rows"]
    return {
        "performance": Performance(result, trained.model.schema.target.name, is_weighted),
        "roc": result_charts.roc(result),
        "calibration": result_charts.calibration(result),
    }


def _columns(trained: Trained) -> dict[str, Any]:
    schema = trained.model.schema
    importance = column_importance(trained)
    ranks = {name: rank for rank, name in enumerate(importance, 1)}
    order = sorted(trained.model.used, key=lambda attribute: ranks[schema.names[attribute]])
    return {
        "importance": importance,
        "evidence": [column_evidence(trained, each) for each in order[:COLUMNS_WITH_EVIDENCE]],
        "without_evidence": len(order[COLUMNS_WITH_EVIDENCE:]),
        "colours": dict(zip(schema.classes, class_colours(trained), strict=True)),
        "networks": network.networks(trained, order, importance),
        "heat_map": network.heat_map(trained, order, ranks),
    }
