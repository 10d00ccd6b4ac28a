"""What a job's `train` and `score` sections do within a flow."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.blocks.system import Secret

from tan_core.errors import TanError

from ..config.job import Job, Overrides, load_job
from ..config.scores import OutputChoice
from ..export.audit_publishing import publish_audits
from ..registry.folder import Registry
from ..report.score_summary import score_summary
from ..report.summaries import model_summary
from ..runtime.secrets import blocks_from
from ..scoring.run import score
from ..training.report import write_job_report
from ..training.run import train
from .tasks import fan_out, on_dask, step

Report = dict[str, Any]


def run_section(
    section: Callable[[Job, Overrides], Report], job_file: str, **overrides: Any
) -> Report:
    """Read a job, and run `train_section` or `score_section` where the job says."""
    job = load_job(job_file)

    def run() -> Report:
        with blocks_from(_load_secret):
            return section(job, Overrides.parse(overrides))

    return on_dask(job.dask, run) if job.dask else run()


def train_section(job: Job, overrides: Overrides) -> Report:
    """Train, and publish the summary and the report even if a gate then fails."""
    if job.train is None:
        raise TanError(f"the job {job.name!r} has no train section")
    settings = overrides.applied_to(job.train)
    result = train(settings, step=partial(step, job), fan_out=fan_out if job.dask else None)
    report = result.as_json()
    _publish_summary(job, "train", model_summary(report))
    _write_report(job, result.trained.version)
    _publish_audits(job, settings.model)
    result.require_accepted()
    return report


def score_section(job: Job, overrides: Overrides) -> Report:
    """Score, and write the report again, now with these scores."""
    if job.score is None:
        raise TanError(f"the job {job.name!r} has no score section")
    settings = overrides.applied_to(job.score)
    result = score(settings, step=partial(step, job), fan_out=fan_out if job.dask else None)
    report = result.model_dump()
    _publish_summary(job, "score", score_summary(report))
    if settings.dry_run:
        return report
    if job.train and job.train.model == settings.model:
        _write_report(job, result.version)
    _publish_audits(job, settings.model)
    result.require_scored()
    return report


def _load_secret(name: str) -> str:
    try:
        return str(Secret.load(name, _sync=True).get())  # type: ignore[call-arg, union-attr]
    except ValueError:
        raise TanError(f"there is no Prefect Secret block named {name!r}") from None


def _publish_summary(job: Job, section: str, text: str) -> None:
    """As an indented block, which keeps users' names and values from being read as markup."""
    print(text, flush=True)
    key = re.sub("[^a-z0-9]+", "-", f"tan {job.name} {section}".lower())
    create_markdown_artifact(textwrap.indent(text, "    "), key)


def _publish_audits(job: Job, model: str) -> None:
    """Both sections do this, so the next run of either completes what a failure left undone."""
    if job.audit_tables:
        step(job, "publish audit", partial(publish_audits, Registry(model), job.audit_tables))


def _write_report(job: Job, version: str | None) -> None:
    if job.train is None or job.train.report is None:
        return
    scores = job.score.only(OutputChoice) if job.score else None
    work = partial(write_job_report, Registry(job.train.model), version, job.train.report, scores)
    step(job, "report", work)
