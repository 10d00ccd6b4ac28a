"""A model's metrics on labelled rows, from sums that their database takes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tan_core.metrics import CALIBRATION_BINS, SMALLEST_PROBABILITY, THRESHOLDS, Metrics
from tan_core.schema import Variable

from ..counting.warehouse.columns import Columns
from ..databases.pushdown import Pushdown
from ..encoding.roles import Roles
from ..export.sql_select import scoring_sql
from ..registry.trained import Trained
from ..sources.fragment import DerivedFragment, Fragment
from ..sources.in_warehouse import fetch
from ..sources.selection import Selection
from .measure import class_places

# Rows rank as tied if their log odds round to the same one of so many steps in a unit.
RANKING_STEPS = 128
SUMS = -1  # in place of a ranked class: the rows that give every other metric


def measure_in_warehouse(
    trained: Trained,
    fragments: Sequence[Fragment],
    weight: str | None,
    target: Variable,
    positive: int | None,
) -> Metrics:
    """As `measure.measure`. It takes one scan for whole partitions, and one for held-out rows."""
    total = Metrics(target.size + 1, positive)
    by_rule = defaultdict(list)
    for fragment in fragments:
        by_rule[fragment.rule if isinstance(fragment, DerivedFragment) else ""].append(fragment)
    for alike in by_rule.values():
        rows, query = metrics_query(trained, alike, weight, target, positive)
        found = fetch(rows, query)
        if found:
            _add(total, found, target)
    return total


def metrics_query(
    trained: Trained,
    fragments: Sequence[Fragment],
    weight: str | None,
    target: Variable,
    positive: int | None,
) -> tuple[Selection, str]:
    """Sums by label, prediction and calibration bin, and for each ranked class by probability."""
    model = trained.model
    inputs = model.schema.columns(model.used)
    columns = Columns.of(fragments, Roles(target.name, inputs, weight=weight))
    sql = columns.sql
    quote = sql.dialect.quote
    kept = {quote(name): columns.column(name) for name in inputs}
    kept[quote("tan label")] = columns.text(target.name, trimmed=True)
    kept[quote("tan weight")] = columns.number(weight) if weight else "1"
    scoring = scoring_sql(trained, columns.labelled(kept), sql.dialect, ["tan label", "tan weight"])
    label, row_weight, prediction, *probabilities = map(quote, scoring.columns[:-1])

    # The model's classes, as those of the target.
    places = class_places(target, model.schema.classes).tolist()
    shares = [[sql.real("0")] for _ in range(target.size + 1)]
    for place, probability in zip(places, probabilities, strict=True):
        shares[place].append(probability)
    predicted = dict(zip(model.schema.classes, places, strict=True))
    values = [
        f"{label} AS spelling",
        f"{row_weight} AS weight",
        f"{sql.code(sql.dialect.text(prediction), predicted, target.size)} AS predicted",
        *(f"{' + '.join(own)} AS q{place}" for place, own in enumerate(shares)),
    ]
    scored = f"SELECT {', '.join(values)} FROM ({scoring.select}) AS scored{sql.fence}"
    return columns.rows, _grouped(sql, scored, len(shares), positive)


def _grouped(sql: Pushdown, scored: str, classes: int, positive: int | None) -> str:
    """Only Python knows which class each spelling of a label means. So every class's loss is
    summed for every spelling, and the right one is picked afterwards."""
    names = [f"q{place}" for place in range(classes)]
    each_class = sql.each(
        ["spelling", "weight", "predicted", *names],
        list(map(str, range(SUMS, classes))),
        "ranked",
        scored,
    )
    highest = f"greatest({', '.join(names)})"
    shown = highest if positive is None else names[positive]
    cases = " ".join(f"WHEN {place} THEN {name}" for place, name in enumerate(names))
    likeliest = " ".join(f"WHEN {name} THEN {place}" for place, name in enumerate(names))
    squares = " + ".join(f"{name} * {name}" for name in names)
    valued = (
        f"SELECT spelling, weight, ranked, predicted, CASE ranked {cases} ELSE {shown} END AS p,"
        f" CASE {highest} {likeliest} END AS likeliest, {squares} AS squares\n"
        f"FROM ({each_class}) AS each_class{sql.fence}"
    )
    smallest = sql.dialect.number(SMALLEST_PROBABILITY)
    log_own = f"ln(greatest(p, {smallest}))"
    step = f"floor(({log_own} - ln(greatest(1 - p, {smallest}))) * {RANKING_STEPS})"
    # No step may straddle one of the thresholds that a report shows.
    above = " + ".join(f"CASE WHEN p > {each} THEN 1 ELSE 0 END" for each in THRESHOLDS)
    is_ranked = "ranked >= 0" if positive is None else f"ranked = {positive}"
    keys = {
        "first_key": f"CASE WHEN ranked = {SUMS} THEN predicted * {classes} + likeliest"
        f" WHEN {is_ranked} THEN {above} ELSE 0 END",
        "second_key": f"CASE WHEN ranked = {SUMS} THEN ceil(p * {CALIBRATION_BINS})"
        f" WHEN {is_ranked} THEN {step} ELSE 0 END",
    }
    listed = ", ".join(f"{sql.whole(value)} AS {name}" for name, value in keys.items())
    keyed = f"SELECT *, {listed}, {log_own} AS log_p FROM ({valued}) AS valued"
    sums = ["1", "weight", "weight * p", "weight * log_p", "weight * squares"]
    listed = ", ".join(f"{sql.real(f'sum({each})')} AS sum{n}" for n, each in enumerate(sums))
    return (
        f"SELECT spelling, ranked, first_key, second_key, min(p) AS least_p, {listed}\n"
        f"FROM ({keyed}) AS keyed GROUP BY spelling, ranked, first_key, second_key"
    )


def _add(metrics: Metrics, found: Sequence[pa.Array], target: Variable) -> None:
    spellings = found[0].dictionary_encode()
    labels = class_places(target, spellings.dictionary.to_pylist()).take(spellings.indices)
    ranked, first, second = (column.cast(pa.int64()).to_numpy() for column in found[1:4])
    least, rows, weights, claimed, logs, squares = (column.to_numpy() for column in found[4:])
    is_own = ranked == labels
    is_sum = ranked == SUMS
    metrics.unweighted_rows += int(rows[is_sum].sum())
    metrics.summed_log_loss -= logs[is_own].sum()
    metrics.summed_squared_error += (squares + weights)[is_sum].sum() - 2 * claimed[is_own].sum()
    for label, ranking in metrics.rankings.items():
        own = ranked == label
        ranking.add(least[own], is_own[own], weights[own])

    predicted, likeliest = np.divmod(first[is_sum], metrics.classes)
    labels = labels[is_sum]
    weights = weights[is_sum]
    np.add.at(metrics.confusion, (labels, predicted), weights)
    hits = weights * (labels == (likeliest if metrics.positive is None else metrics.positive))
    bins = (second[is_sum] - 1).clip(0, CALIBRATION_BINS - 1)
    for totals, values in zip(metrics.calibration, (weights, claimed[is_sum], hits), strict=True):
        totals += np.bincount(bins, values, CALIBRATION_BINS)
