"""The Prefect flows. They take a job file's path and dates, so no secret reaches Prefect."""

from __future__ import annotations

import os

# Prefect reads these as it is imported. A user's own values win.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("PREFECT_SERVER_ALLOW_EPHEMERAL_MODE", "true")
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")

import logging
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

from prefect import Flow, flow, task
from prefect import serve as serve_deployments
from prefect.artifacts import create_markdown_artifact
from prefect.blocks.core import Block
from prefect.blocks.system import Secret
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import EntrypointType
from prefect.runtime import flow_run
from prefect.schedules import Cron
from prefect.settings import get_current_settings

from tan_core.errors import TanError, Unavailable

from .config.job import Job, Overrides, load_job
from .config.scores import OutputChoice
from .report.score_summary import score_summary
from .report.summaries import model_summary
from .runtime.extras import require
from .runtime.progress import Result, run_as_stage
from .runtime.secrets import blocks_from, one_line
from .scoring.run import score
from .training.run import train

MOST_TASKS = 16  # in one fan-out; Prefect's temporary server falters under hundreds


def _load_block(name: str) -> str:
    try:
        return str(Secret.load(name, _sync=True).get())  # type: ignore[call-arg, union-attr]
    except ValueError:
        raise TanError(f"there is no Prefect Secret block named {name!r}") from None


def _without_traceback(record: logging.LogRecord) -> bool:
    """Where the message names the cause, a traceback only buries it."""
    if record.exc_info and isinstance(record.exc_info[1], TanError):
        record.exc_info = None
    return True


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_without_traceback)


def _worth_retrying(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), Unavailable | OSError)


def _step(job: Job, name: str, work: Callable[[], Result]) -> Result:
    """Run work as a task. It takes and returns nothing that Prefect would inspect or store."""
    results = []

    def run() -> None:
        results.append(run_as_stage(name, work))

    task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=job.retries,
        retry_delay_seconds=job.retry_delay,
        retry_condition_fn=_worth_retrying,
    )(run)()
    return results[-1]


@task(name="partitions", cache_policy=NO_CACHE, persist_result=False)
def _on_worker(work: Callable[[], Iterator[Any]]) -> Callable[[], Iterator[Any]]:
    return partial(iter, list(work()))


def _fan_out(work: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
    size = -(-len(arguments) // MOST_TASKS) or 1
    chunks = (arguments[start : start + size] for start in range(0, len(arguments), size))
    futures = [_on_worker.submit(partial(starmap, work, chunk)) for chunk in chunks]
    return (result for future in futures for result in future.result()())


def _publish_summary(job: Job, section: str, text: str) -> None:
    """As an indented block, which keeps users' names and values from being read as markup."""
    print(text, flush=True)
    key = re.sub("[^a-z0-9]+", "-", f"tan {job.name} {section}".lower())
    create_markdown_artifact(textwrap.indent(text, "    "), key)


def _write_report(job: Job, version: str | None) -> None:
    from .registry.folder import Registry
    from .training.report import write_job_report

    assert job.train is not None and job.train.report is not None
    scores = job.score.only(OutputChoice) if job.score else None
    work = partial(write_job_report, Registry(job.train.model), version, job.train.report, scores)
    _step(job, "report", work)


def _train(job: Job, overrides: Overrides) -> dict[str, Any]:
    if job.train is None:
        raise TanError(f"the job {job.name!r} has no train section")
    settings = overrides.applied_to(job.train)
    result = train(settings, step=partial(_step, job), fan_out=_fan_out if job.dask else None)
    report = result.as_json()
    _publish_summary(job, "train", model_summary(report))
    if settings.report:
        _write_report(job, result.trained.version)
    result.require_accepted()
    return report


def _score(job: Job, overrides: Overrides) -> dict[str, Any]:
    if job.score is None:
        raise TanError(f"the job {job.name!r} has no score section")
    settings = overrides.applied_to(job.score)
    result = score(settings, step=partial(_step, job), fan_out=_fan_out if job.dask else None)
    report = result.model_dump()
    _publish_summary(job, "score", score_summary(report))
    if job.train and job.train.report and job.train.model == settings.model:
        _write_report(job, result.version)  # again, now with these scores
    result.require_scored()
    return report


def _run_section(
    work: Callable[[Job, Overrides], dict[str, Any]], job_file: str, **overrides: Any
) -> dict[str, Any]:
    """A task runner is fixed when a flow starts, so Dask work goes in a subflow."""
    job = load_job(job_file)

    def run_here() -> dict[str, Any]:
        with blocks_from(_load_block):
            return work(job, Overrides.parse(overrides))

    if not job.dask:
        return run_here()
    cluster = {
        "n_workers": job.dask,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": logging.CRITICAL,
    }
    options = {"address": job.dask} if isinstance(job.dask, str) else {"cluster_kwargs": cluster}
    runner = require("prefect_dask", "dask").DaskTaskRunner(**options)
    return flow(name="tan-on-dask", task_runner=runner, persist_result=False)(run_here)()


def _run_name(section: str) -> str:
    """The job's name and the section. A job that cannot be read is named after its file."""
    job_file = flow_run.parameters["job_file"]
    try:
        return f"{load_job(job_file).name} {section}"
    except TanError:
        return f"{Path(job_file).stem} {section}"


def _notify(flow: Any, run: Any, state: Any) -> None:
    """Tell the job's notification block, if it names one, that a run has failed."""
    with suppress(TanError):
        job = load_job(run.parameters["job_file"])
        if job.notify:
            block: Any = Block.load(job.notify, _sync=True)  # type: ignore[call-arg]
            subject = f"{job.name}: {flow.name} failed"
            block.notify(one_line(state.message), subject, _sync=True)


def _job_flow(section: str) -> Any:
    return flow(
        name=f"tan-{section}",
        flow_run_name=partial(_run_name, section),
        persist_result=False,
        on_failure=[_notify],
        on_crashed=[_notify],
    )


@_job_flow("train")
def train_flow(
    job_file: str, as_of: date | None = None, since: str | None = None, until: str | None = None
) -> dict[str, Any]:
    """Profile, count, learn, audit, check the gates, and publish a version."""
    return _run_section(_train, job_file, as_of=as_of, since=since, until=until)


@_job_flow("score")
def score_flow(
    job_file: str,
    as_of: date | None = None,
    since: str | None = None,
    until: str | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Score the new and changed partitions with the current version."""
    return _run_section(_score, job_file, as_of=as_of, since=since, until=until, force=force)


FLOWS: dict[str, Flow[..., dict[str, Any]]] = {"train": train_flow, "score": score_flow}


def run(job_file: str, part: str | None = None, **overrides: Any) -> dict[str, dict[str, Any]]:
    """Run one section of a job, or each that it has.

    `overrides` are the flows' parameters. Where both sections run, training takes only `as_of`:
    a few days to score again are no set of rows to learn from.
    """
    job = load_job(job_file)
    path = str(Path(job_file).absolute())
    sections = [part] if part else [name for name in FLOWS if getattr(job, name)]
    if sections == ["train"] and overrides.get("force"):
        raise TanError("force applies to scoring only")
    reports = {}
    for name in sections:
        is_before_scoring = name == "train" and len(sections) > 1
        own = {"as_of": overrides.get("as_of")} if is_before_scoring else overrides
        reports[name] = FLOWS[name](path, **own)
    return reports


def serve(job_file: str) -> None:
    """Run the job's parts on their schedules until stopped. A run that would overlap is dropped."""
    job, deployments = load_job(job_file), []
    if not get_current_settings().api.url:
        raise TanError(
            "schedules need a Prefect server: run `prefect server start`, and set "
            "PREFECT_API_URL=http://127.0.0.1:4200/api"
        )
    one_at_a_time = ConcurrencyLimitConfig(
        limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
    )
    for name, each in FLOWS.items():
        if section := getattr(job, name):
            try:
                deployment = each.to_deployment(
                    job.name,
                    schedule=Cron(section.schedule, timezone=job.timezone)
                    if section.schedule
                    else None,
                    parameters={"job_file": str(Path(job_file).absolute())},
                    concurrency_limit=one_at_a_time,
                    entrypoint_type=EntrypointType.MODULE_PATH,
                )
            except ValueError as error:
                cause = " ".join(str(error).split())[:300]
                raise TanError(f"{name}: the schedule or time zone is invalid: {cause}") from None
            deployments.append(deployment)
    serve_deployments(*deployments)  # type: ignore[arg-type]
