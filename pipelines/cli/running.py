"""Commands that read rows and do work: train, score, evaluate and the jobs."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from tan_core.errors import TanError

from ..config.commands import EvaluateSettings, ModelChoice, ScoreSettings, TrainSettings
from ..config.reading import ReadSettings
from .options import as_json, flags, given, show


@click.command()
@click.argument("source")
@flags(TrainSettings)
@as_json
def train(as_json: bool, **options: Any) -> None:
    """Train a model on SOURCE, audit it and make it current."""
    settings = TrainSettings.parse(given(options))
    from ..steps.summaries import model_summary
    from ..steps.train import require_released, train

    report = train(settings)
    show(report, as_json, model_summary)
    require_released(report)


@click.command()
@click.argument("source")
@flags(ScoreSettings)
@as_json
def score(as_json: bool, **options: Any) -> None:
    """Score the new and changed partitions of SOURCE."""
    settings = ScoreSettings.parse(given(options))
    from ..steps.score import require_scored, score
    from ..steps.summaries import score_summary

    report = score(settings)
    if as_json or report["scored"] or report["up_to_date"] or not report["failed"]:
        show(report, as_json, score_summary)
    require_scored(report)


@click.command()
@click.argument("source")
@flags(EvaluateSettings, optional=["target"])
@flags(ModelChoice, optional=["model"])
@click.option("--write-best", metavar="FILE", help="Write the winning settings as a job file.")
@as_json
def evaluate(as_json: bool, write_best: str | None, **options: Any) -> None:
    """Compare kinds by cross-validation or backtest, or test a saved --model on SOURCE."""
    from ..steps.evaluate import evaluate, evaluate_model
    from ..steps.job_text import settings_as_job
    from ..store.registry import Registry
    from .rendering import evaluation_summary

    values = given(options)
    if folder := values.pop("model", None):
        trained = Registry(folder).load(values.pop("version", None))
        if values.pop("target", trained.settings.target) != trained.settings.target:
            raise TanError(f"the model's target is {trained.settings.target!r}")
        if extra := sorted(values.keys() - ReadSettings.model_fields.keys()) + [
            "write_best"
        ] * bool(write_best):
            raise TanError(f"{extra[0]} does not apply to a saved model")
        report = evaluate_model(trained, ReadSettings.parse(values))
    else:
        report = evaluate(EvaluateSettings.parse(values))
    show(report, as_json, evaluation_summary)
    if write_best:
        with click.open_file(write_best, "w", "utf-8", atomic=True) as file:
            file.write(settings_as_job(report["best_settings"]))


@click.command()
@click.argument("source")
@flags(TrainSettings, optional=["model"])
def init(**options: Any) -> None:
    """Print a commented job file for SOURCE."""
    from ..steps.job_text import starter_job

    click.echo(starter_job(given(options)), nl=False)


@click.command()
@click.argument("job_file", metavar="JOB.yaml")
@click.argument("part", required=False, type=click.Choice(["train", "score"]))
@as_json
def run(job_file: str, part: str | None, as_json: bool) -> None:
    """Run a job's Prefect flows now: retraining, then scoring."""
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        reports = _flows(job_file).run(job_file, part)
    if as_json:
        show(reports, as_json, str)


@click.command()
@click.argument("job_file", metavar="JOB.yaml")
def serve(job_file: str) -> None:
    """Run a job's flows on their cron schedules, until stopped."""
    _flows(job_file).serve(job_file)


def _flows(job_file: str) -> Any:
    """Check the job first, because Prefect is slow to start."""
    from ..config.job import load_job

    load_job(job_file)
    from .. import flows

    return flows


COMMANDS = [train, score, evaluate, init, run, serve]
