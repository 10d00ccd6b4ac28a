"""Kind `auto`: choosing among a few kinds by cross-validation on the training rows."""

from __future__ import annotations

from tan_core.kinds import KINDS

from ..config.commands import EvaluateSettings, FitSettings
from ..config.learning import AUTO, AUTO_KINDS
from ..sources.source import Source

FOLDS = 5
# Once the folds have tested so many rows, more would seldom change the choice.
ENOUGH_ROWS = 4000


def choose_kind(source: Source, settings: FitSettings) -> tuple[FitSettings, list[str]]:
    """The settings with a real kind, and a note on how that was chosen if it was `auto`."""
    if settings.kind != AUTO:
        return settings, []
    from .cross_validation import compare  # most runs do without what it imports

    estimator = settings.chosen_estimator
    kinds = [kind for kind in AUTO_KINDS if estimator in KINDS[kind].estimators]
    if settings.has_gaussians:
        kinds = settings.gaussian_kinds
    trial = settings.only(
        EvaluateSettings, kind=kinds[0], kinds=kinds, folds=FOLDS, half_life=None, bags=1
    )
    report = compare(source, trial, baseline=False, enough_rows=ENOUGH_ROWS)
    results = sorted(report["results"], key=lambda result: result["log_loss"])
    losses = ", ".join(f"{result['name']} {result['log_loss']:.4f}" for result in results)
    rows = results[0]["unweighted_rows"]
    note = f"auto chose kind {report['best']}, by log loss on {rows:,} validation rows: {losses}"
    return settings.changed(kind=report["best"]), [note]
