"""The parts of the report that need rows: the model's performance, and one row explained."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from tan_core.errors import TanError
from tan_core.inference import code_type
from tan_core.text import Tokens

from ..config.commands import EvaluateSettings
from ..config.source import SourceSettings
from ..evaluation.saved import evaluate_saved
from ..registry.trained import Trained
from ..report.choices import describe_filter
from ..report.findings import Findings
from ..runtime.secrets import one_line
from ..scoring.explaining import explain_rows
from ..scoring.predict import Encoded, Predictor
from ..scoring.reasons import Reasons
from ..sources.arrays import canonical_text
from .cross_validation import evaluate

FOLDS = 5  # each costs a fit, and the report only needs an estimate


def on_given_rows(trained: Trained, data: Any, settings: SourceSettings) -> Findings:
    """Measured on the user's labelled rows, less any that the model is known to have seen."""
    report = evaluate_saved([Predictor(trained)], settings, data, prefer_unseen=True)
    result = report["results"][0] | {
        "basis": report["trained_on"],
        "source": report["source"],
        "filter": describe_filter(settings),
    }
    return Findings(result, _first_row(trained, settings, data, report["source"]))


def from_training_source(trained: Trained) -> Findings:
    """The version's held-out figures, or else cross-validation of its settings on its source.
    Rows that were counted in a warehouse stay there."""
    if not trained.settings.source or trained.settings.in_warehouse:
        return Findings(_held_out(trained))
    reading = trained.settings.only(SourceSettings)
    performance = _held_out(trained)
    row = None
    try:
        row = _first_row(trained, reading, None, trained.lineage.source)
        performance = performance or _cross_validated(trained)
    except TanError as error:  # the source may be gone, or need a password
        return Findings(performance, row, f"Cross-validation failed: {one_line(error)}.")
    return Findings(performance, row)


def without_reading(trained: Trained) -> Findings:
    """What the version itself holds."""
    return Findings(_held_out(trained))


def commonest_row(trained: Trained) -> dict[str, Any]:
    """A made-up row to explain, for when there is no real one."""
    model = trained.model
    levels = [counts.argmax() for counts in trained.level_counts]
    codes = np.array(levels, code_type(model.schema.sizes))
    nothing = np.zeros(0, np.intp)
    encoded = Encoded(codes[:, None], nothing, [Tokens(nothing, nothing)] * len(model.texts))
    basis = "A made-up row with each column's commonest level"
    if model.continuous:
        label = model.class_counts.argmax()
        numbers = np.array([[node.class_means[label]] for node in model.continuous.nodes])
        codes = encoded.codes.copy()
        for attribute, (number,) in zip(model.continuous.places, numbers, strict=True):
            codes[attribute] = model.schema.variables[attribute].bin_code(number)
        encoded = replace(encoded, codes=codes, numbers=numbers)
        basis += ", or its mean in the commonest class"
    row = Reasons(Predictor(trained), None).one_row(encoded, 0)
    return row | {"basis": basis, "keys": {}, "values": {}}


def _held_out(trained: Trained) -> dict[str, Any] | None:
    if not trained.lineage.held_out:
        return None
    if not trained.lineage.holdout:
        return trained.lineage.held_out | {"basis": "validation", "source": None, "filter": None}
    return trained.lineage.held_out | {"basis": "holdout"} | _of_training(trained)


def _cross_validated(trained: Trained) -> dict[str, Any]:
    settings = trained.settings.only(EvaluateSettings, folds=FOLDS, half_life=None)
    result = evaluate(settings, baseline=False)["results"][0]
    return result | {"basis": "folds", "folds": FOLDS} | _of_training(trained)


def _of_training(trained: Trained) -> dict[str, Any]:
    return {"source": trained.lineage.source, "filter": describe_filter(trained.settings)}


def _first_row(
    trained: Trained, settings: SourceSettings, data: Any, source: str | None
) -> dict[str, Any]:
    (row,) = explain_rows(trained, settings, data, [0], None)
    for field in ("keys", "values"):
        row[field] = {name: canonical_text(value) for name, value in row[field].items()}
    return row | {"basis": f"The first row of {source}"}
