"""The command `tan evaluate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from tan_core.errors import TanError

from ..config.commands import EvaluateSettings
from ..config.source import SourceSettings
from .evaluation_text import evaluation_summary
from .options import as_json, flags, given, show


@click.command()
@click.argument("source")
@flags(EvaluateSettings, optional=["target"])
@click.option("--model", help="A folder of model versions to measure, instead of training any.")
@click.option(
    "--version", "versions", multiple=True, help="A version to measure. Repeat it to compare."
)
@click.option("--write-best", metavar="FILE", help="Write the winning settings as a job file.")
@as_json
def evaluate(
    model: str | None,
    versions: Sequence[str],
    write_best: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare kinds by cross-validation or backtest, or measure a saved --model on SOURCE."""
    if model and write_best:
        raise TanError("write_best does not apply to a saved model")
    if versions and not model:
        raise TanError("version needs a model")
    if model:
        show(_saved(model, versions, given(options)), as_json, evaluation_summary)
        return
    settings = EvaluateSettings.parse(given(options))
    from ..training.cross_validation import evaluate
    from .best_job import refuse_other_file, write_best_job

    if write_best:
        refuse_other_file(write_best)  # before the search, which may be long
    report = evaluate(settings)
    show(report, as_json, evaluation_summary)
    if write_best:
        write_best_job(write_best, report["best_settings"])


def _saved(model: str, versions: Sequence[str], options: dict[str, Any]) -> dict[str, Any]:
    from ..evaluation.saved import evaluate_saved
    from ..registry.folder import Registry
    from ..scoring.predict import Predictor

    registry = Registry(model)
    chosen = [registry.load(version) for version in versions] or [registry.load()]
    target = chosen[0].settings.target
    if options.pop("target", target) != target:
        raise TanError(f"the model's target is {target!r}")
    by = options.pop("by", None)
    for name in sorted(options.keys() - SourceSettings.model_fields.keys()):
        raise TanError(f"{name} does not apply to a saved model")
    predictors = [Predictor(trained) for trained in chosen]
    return evaluate_saved(predictors, SourceSettings.parse(options), by=by)
