"""Gathering what the HTML report shows."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from tan_core.errors import TanError
from tan_core.inference import code_type
from tan_core.text import Tokens

from ..audit.checks import audit_files
from ..config.commands import EvaluateSettings
from ..config.scores import OutputChoice
from ..config.source import SourceSettings
from ..evaluation.saved import evaluate_saved
from ..registry.folder import Registry
from ..registry.save import to_files
from ..registry.trained import Trained
from ..report.overview import overview
from ..report.page import render_report
from ..runtime.location import Location
from ..scoring.drift import drift_history
from ..scoring.explaining import explain_rows
from ..scoring.outputs.opening import open_output
from ..scoring.predict import Encoded, Predictor
from ..scoring.reasons import Reasons
from .cross_validation import evaluate

FOLDS = 5


def write_report(
    trained: Trained,
    out: str,
    data: Any = None,
    settings: SourceSettings | None = None,
    scores: OutputChoice | None = None,
    registry: Registry | None = None,
) -> None:
    """`data` is labelled rows that the model has not seen; `scores` the output of scoring. With a
    registry, the audit is of the files as they are stored."""
    settings = settings or SourceSettings.parse({})
    checks = audit_files(
        registry.version(trained.version).files() if registry else to_files(trained)
    )
    history = drift_history(open_output(scores).records()) if scores else []
    test, row = _test_result(trained, data, settings), _sample_row(trained, data, settings)
    page = render_report(trained, overview(trained), checks, test, history, row)
    Location.of(out).write_bytes(page.encode())


def _test_result(trained: Trained, data: Any, settings: SourceSettings) -> dict[str, Any] | None:
    if data is not None:
        result = evaluate_saved([Predictor(trained)], settings, data)["results"][0]
        return result | {"basis": "the labelled rows given for this report"}
    if held_out := trained.lineage.held_out:
        return held_out | {"basis": "those held out when this version was trained"}
    if trained.settings.source:
        with suppress(TanError):  # the source may be gone, or need a password
            folded = trained.settings.only(EvaluateSettings, folds=FOLDS, half_life=None)
            basis = f"{FOLDS}-fold cross-validation of these settings on the source as it is now"
            return evaluate(folded, baseline=False)["results"][0] | {"basis": basis}
    return None


def _sample_row(trained: Trained, data: Any, settings: SourceSettings) -> dict[str, Any]:
    if data is not None:
        return explain_rows(trained, settings, data, [0], None)[0] | {
            "basis": "The first row given"
        }
    if trained.settings.source:
        with suppress(TanError):
            (row,) = explain_rows(trained, trained.settings.only(SourceSettings), None, [0], None)
            return row | {"basis": "The first row of the source"}
    model, nothing = trained.model, np.zeros(0, np.intp)
    codes = np.array(
        [counts.argmax() for counts in trained.level_counts], code_type(model.schema.sizes)
    )
    encoded = Encoded(codes[:, None], nothing, [Tokens(nothing, nothing)] * len(model.texts))
    row = Reasons(Predictor(trained), None).one_row(encoded, 0)
    return row | {"basis": "A row with each column's commonest level"}


def write_job_report(
    registry: Registry, version: str | None, out: str, scores: OutputChoice | None
) -> None:
    """The report that a job writes after training, and again after scoring."""
    write_report(registry.load(version), out, scores=scores, registry=registry)
