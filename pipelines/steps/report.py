"""Gathering what the HTML report shows."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from tan_core.errors import TanError
from tan_core.inference import code_type
from tan_core.text import Tokens

from ..config.commands import EvaluateSettings
from ..config.reading import ReadSettings
from ..data.location import Location
from ..export.report_page import render_report
from ..store.registry import Registry
from ..store.trained import Trained
from ..store.writing import to_tables
from .audit import audit_tables, stored_tables
from .drift import drift_history
from .evaluate import evaluate, evaluate_model
from .overview import overview
from .predict import Encoded, Predictor
from .reasons import Reasons, explain_rows
from .score import open_sink

FOLDS = 5


def write_report(
    trained: Trained,
    out: str,
    data: Any = None,
    reading: ReadSettings | None = None,
    scores: tuple[str, str | None] | None = None,
    registry: Registry | None = None,
) -> None:
    """`data` is labelled rows that the model has not seen; `scores` a sink and its table. With a
    registry, the audit is of the files as they are stored."""
    reading = reading or ReadSettings.parse({})
    checks = audit_tables(
        stored_tables(registry, trained.version) if registry else to_tables(trained)
    )
    history = drift_history(open_sink(*scores).records().values()) if scores else []
    test, row = _test_result(trained, data, reading), _sample_row(trained, data, reading)
    page = render_report(trained, overview(trained), checks, test, history, row)
    Location.of(out).write_bytes(page.encode())


def _test_result(trained: Trained, data: Any, reading: ReadSettings) -> dict[str, Any] | None:
    if data is not None:
        result = evaluate_model(trained, reading, data)["results"][0]
        return result | {"basis": "the labelled rows given for this report"}
    if held_out := trained.lineage.get("held_out"):
        return held_out | {"basis": "those held out when this version was trained"}
    if trained.settings.source:
        with suppress(TanError):  # the source may be gone, or need a password
            settings = trained.settings.only(EvaluateSettings, folds=FOLDS, half_life=None)
            basis = f"{FOLDS}-fold cross-validation of these settings on the source as it is now"
            return evaluate(settings, baseline=False)["results"][0] | {"basis": basis}
    return None


def _sample_row(trained: Trained, data: Any, reading: ReadSettings) -> dict[str, Any]:
    if data is not None:
        return explain_rows(trained, reading, data, [0], None)[0] | {"basis": "The first row given"}
    if trained.settings.source:
        with suppress(TanError):
            (row,) = explain_rows(trained, trained.settings.only(ReadSettings), None, [0], None)
            return row | {"basis": "The first row of the source"}
    model, nothing = trained.model, np.zeros(0, np.intp)
    codes = np.array(
        [counts.argmax() for counts in trained.level_counts], code_type(model.schema.sizes)
    )
    encoded = Encoded(codes[:, None], nothing, [Tokens(nothing, nothing)] * len(model.texts))
    row = Reasons(Predictor(trained), None).one_row(encoded, 0)
    return row | {"basis": "A row with each column's commonest level"}
