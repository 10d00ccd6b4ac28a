"""The Prefect flows. They take a job file's path and dates, so no secret reaches Prefect."""

from __future__ import annotations

from . import usage_reports  # noqa: F401 (it imports Prefect, and must be the first to)

# isort: split

from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from prefect import serve as serve_deployments
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import EntrypointType
from prefect.schedules import Cron
from prefect.settings import get_current_settings

from tan_core.errors import TanError

from ..config.job import Job, load_job
from ..runtime.secrets import one_line
from .failures import result_or_failure
from .job_flow import JobFlow, job_flow
from .sections import run_section, score_section, train_section
from .server import MAX_CAUSE_LENGTH, connected

__all__ = ["FLOWS", "run", "score_flow", "serve", "train_flow"]


@job_flow("train")
def train_flow(
    job_file: str, as_of: date | None = None, since: str | None = None, until: str | None = None
) -> dict[str, Any]:
    """Profile, count, learn, audit, check the gates, and publish a version."""
    work = partial(run_section, train_section, job_file, as_of=as_of, since=since, until=until)
    return result_or_failure(work)


@job_flow("score")
def score_flow(
    job_file: str,
    as_of: date | None = None,
    since: str | None = None,
    until: str | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Score the new and changed partitions with the current version."""
    overrides = {"as_of": as_of, "since": since, "until": until, "force": force}
    return result_or_failure(partial(run_section, score_section, job_file, **overrides))


FLOWS: dict[str, JobFlow] = {"train": train_flow, "score": score_flow}


def run(job_file: str, part: str | None = None, **overrides: Any) -> dict[str, dict[str, Any]]:
    """Run one section of a job, named by `part`, or each that it has. Gives their reports.

    `overrides` are the flows' parameters. Where both sections run, training takes only `as_of`:
    a few days to score again are no set of rows to learn from.
    """
    job = load_job(job_file)
    path = str(Path(job_file).absolute())
    sections = [part] if part else _sections_of(job)
    if sections == ["train"] and overrides.pop("force", False):
        raise TanError("force applies to scoring only")
    reports = {}
    with connected():
        for name in sections:
            is_before_scoring = name == "train" and len(sections) > 1
            own = {"as_of": overrides.get("as_of")} if is_before_scoring else overrides
            reports[name] = FLOWS[name](path, **own)
    return reports


def serve(job_file: str) -> None:
    """Run a job's sections on their schedules until stopped. A run that overlaps is dropped."""
    job = load_job(job_file)
    if not get_current_settings().api.url:
        raise TanError(
            "schedules need a Prefect server: run `prefect server start`, and set "
            "PREFECT_API_URL=http://127.0.0.1:4200/api"
        )
    deployments = [_deployment(job, job_file, name) for name in _sections_of(job)]
    with connected():
        serve_deployments(*deployments)


def _sections_of(job: Job) -> list[str]:
    return [name for name in FLOWS if getattr(job, name)]


def _deployment(job: Job, job_file: str, section: str) -> Any:
    cron = getattr(job, section).schedule
    one_at_a_time = ConcurrencyLimitConfig(
        limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
    )
    try:
        return FLOWS[section].to_deployment(
            job.name,
            schedule=Cron(cron, timezone=job.timezone) if cron else None,
            parameters={"job_file": str(Path(job_file).absolute())},
            concurrency_limit=one_at_a_time,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    except ValueError as error:
        cause = one_line(error)[:MAX_CAUSE_LENGTH]
        raise TanError(f"{section}: the schedule or time zone is invalid: {cause}") from None
