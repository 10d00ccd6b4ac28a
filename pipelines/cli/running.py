"""Commands that train and score, on their own or as a job."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from operator import itemgetter
from typing import Any

import click

from ..config.commands import TrainSettings
from ..config.job import Overrides
from ..config.scores import ScoreSettings
from ..report.score_summary import score_summary
from ..report.summaries import model_summary
from .options import as_json, flags, given, show


@click.command()
@click.argument("source")
@flags(TrainSettings)
@click.option("--dry-run", is_flag=True, help="Print the queries of --in-warehouse, and run none.")
@as_json
def train(as_json: bool, dry_run: bool, **options: Any) -> None:
    """Train a model on SOURCE, audit it and make it current."""
    settings = TrainSettings.parse(given(options))
    if dry_run:
        from ..training.dry_run import dry_run as queries

        script = queries(settings)
        show({"sql": script}, as_json, itemgetter("sql"))
        return
    from ..training.run import train

    result = train(settings)
    show(result.as_json(), as_json, model_summary)
    result.require_accepted()


@click.command()
@click.argument("source")
@flags(ScoreSettings)
@as_json
def score(as_json: bool, **options: Any) -> None:
    """Score the new and changed partitions of SOURCE."""
    settings = ScoreSettings.parse(given(options))
    from ..scoring.run import score

    result = score(settings)
    if as_json or result.scored or result.up_to_date or not result.failed:
        show(result.model_dump(), as_json, score_summary)
    result.require_scored()


@click.command()
@click.argument("source")
@flags(TrainSettings, optional=["model"])
def init(**options: Any) -> None:
    """Print a commented job file for SOURCE."""
    from .job_text import starter_job

    click.echo(starter_job(given(options)), nl=False)


@click.command()
@click.argument("job_file", metavar="JOB.yaml")
@click.argument("section", required=False, type=click.Choice(["train", "score"]))
@flags(Overrides)
@as_json
def run(job_file: str, section: str | None, as_json: bool, **options: Any) -> None:
    """Run a job's Prefect flows now: retraining, then scoring."""
    overrides = Overrides.parse(given(options)).model_dump(exclude_unset=True)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        reports = _flows(job_file).run(job_file, section, **overrides)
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
