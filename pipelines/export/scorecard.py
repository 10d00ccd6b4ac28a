"""An additive model of two classes as a scorecard in CSV: points for each level of each column.

    total = base points + doubling * log2(odds against the positive class / base odds)

So more points mean less risk, and the weight of evidence has the same sign.
"""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tan_core.additive import additive_tables, against_first_class
from tan_core.errors import TanError
from tan_core.inference import Scorer
from tan_core.model import Model
from tan_core.schema import Floats, Variable

from ..config.export import ExportSettings
from ..registry.trained import Trained

COLUMNS = ["column", "level", "above", "up_to", "points"]
COLUMNS += ["rows", "positives", "positive_rate", "woe", "iv", "column_iv", "note"]
DECIMALS = 6
EMPTY_CELL = 0.5  # rows added to both classes of a level that lacks one, to keep its WoE finite
FORMULA_STARTS = ("=", "+", "-", "@")  # a spreadsheet would compute such a cell
AVERAGED = "on average: tan score refines it from the row's other columns"
CONTRADICTED = "as (unseen) beside values that training never met it with"

Line = dict[str, Any]


def to_scorecard(trained: Trained, scale: ExportSettings) -> str:
    """A row's total is the base line plus one line of each column. Each column averages 0."""
    model = trained.model
    log_odds = against_first_class(additive_tables(model))
    _require_additive(model, list(log_odds))
    positive = trained.positive
    assert positive is not None
    points_per_nat = scale.doubling / math.log(2)
    slope = -points_per_nat if positive == 1 else points_per_nat
    base = scale.base_points - points_per_nat * math.log(scale.base_odds)
    base += slope * log_odds[()].item()
    scorer = Scorer(model)
    lines: list[Line] = []
    for attribute in model.used:
        counts = model.counts[(attribute,)]
        points = slope * log_odds.get((attribute,), np.zeros((len(counts), 1)))[:, 0]
        average = np.average(points, weights=counts.sum(axis=1))
        base += average
        own = list(_level_lines(model.schema.variables[attribute], counts, positive))
        for line, level_points in zip(own, points, strict=True):
            line["points"] = level_points - average
        # A network's table sums to one over an unobserved value; a weighted term is averaged.
        unobserved = (
            {"points": 0.0, "note": AVERAGED} if model.is_weighted else {"points": -average}
        )
        if attribute in scorer.ignored_nulls:
            own[-1] |= unobserved
        elif attribute in scorer.nullable and scorer.guesser.contradictions(attribute):
            own[-1]["note"] = CONTRADICTED
        lines += [*own, {"column": own[0]["column"], "level": "(unseen)", **unobserved}]
    return _as_csv([_base_line(model, positive, base, scale), *lines])


def _require_additive(model: Model, scopes: list[tuple[int, ...]]) -> None:
    classes = len(model.class_counts)
    if classes != 2:
        raise TanError(f"a scorecard needs two classes, and this model has {classes}")
    if model.continuous:
        raise TanError("a scorecard has points for bins, and gaussian columns have none")
    if model.texts:
        raise TanError(f"a scorecard cannot hold the text column {model.texts[0].name!r}")
    joint = [scope for scope in scopes if len(scope) > 1]
    if joint:
        names = " and ".join(model.schema.names[attribute] for attribute in joint[0])
        raise TanError(
            f"a scorecard needs an additive model, and this one joins {names}: train with kind nb"
        )
    if any(part.super_parent is not None for member in model.members for part in member):
        raise TanError("a scorecard needs an additive model, not a mixture: train with kind nb")


def _base_line(model: Model, positive: int, points: float, scale: ExportSettings) -> Line:
    rows = model.class_counts.sum()
    return {
        "column": "(base)",
        "points": points,
        "rows": rows,
        "positives": model.class_counts[positive],
        "positive_rate": model.class_counts[positive] / rows,
        "note": (
            f"{scale.base_points:g} points are odds of {scale.base_odds:g} to 1 against "
            f"{model.schema.classes[positive]}, and every {scale.doubling:g} more double them"
        ),
    }


def _level_lines(variable: Variable, counts: Floats, positive: int) -> Iterator[Line]:
    """Each level's bounds and counts, with its weight of evidence and information value."""
    rows = counts.sum(axis=1)
    lacks_a_class = (counts == 0).any(axis=1) & (rows > 0)
    shares = (counts + EMPTY_CELL * lacks_a_class[:, None]) / counts.sum(axis=0)
    bounds = [None, *map(variable.format_edge, variable.edges or ()), None]
    lines = []
    for code, label in enumerate(variable.labels):
        line: Line = {"column": _as_text(variable.name), "level": _as_text(label or "(missing)")}
        line |= {"rows": rows[code], "positives": counts[code, positive]}
        if code < variable.bins:
            line |= {"above": bounds[code], "up_to": bounds[code + 1]}
        if rows[code]:
            of_positives = shares[code, positive]
            of_others = shares[code, 1 - positive]
            line["positive_rate"] = counts[code, positive] / rows[code]
            line["woe"] = math.log(of_others / of_positives)
            line["iv"] = (of_others - of_positives) * line["woe"]
        lines.append(line)
    column_iv = sum(line.get("iv", 0.0) for line in lines)
    for line in lines:
        yield line | {"column_iv": column_iv}


def _as_text(value: str) -> str:
    return f"'{value}" if value.startswith(FORMULA_STARTS) else value


def _as_csv(lines: list[Line]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for line in lines:
        writer.writerow({name: _cell(value) for name, value in line.items()})
    return text.getvalue().removesuffix("\n")


def _cell(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    rounded = round(value, DECIMALS) + 0.0  # adding zero turns -0.0 into 0.0
    return np.format_float_positional(rounded, trim="-")
