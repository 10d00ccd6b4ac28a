"""The Prefect flows. Their one parameter is the job file's path, so no secret reaches Prefect."""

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
from contextlib import ExitStack, suppress
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

from prefect import Flow, flow, task
from prefect import serve as serve_deployments
from prefect.artifacts import create_markdown_artifact
from prefect.blocks.system import Secret
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import EntrypointType
from prefect.schedules import Cron
from prefect.settings import get_current_settings

from tan_core.errors import TanError, Unavailable

from .config.job import Job, load_job
from .data import secrets
from .data.extras import require
from .steps.score import require_scored, scoring
from .steps.summaries import model_summary, score_summary
from .steps.train import require_released, training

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


secrets.load_block = _load_block
for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_without_traceback)


def _worth_retrying(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), Unavailable | OSError)


def _step(job: Job, name: str, work: Callable[[], Any]) -> Any:
    """Run work as a task. It takes and returns nothing that Prefect would inspect or store."""
    results = []

    def run() -> None:
        results.append(work())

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


def _publish_summary(job: Job, part: str, text: str) -> None:
    """As an indented block, which keeps users' names and values from being read as markup."""
    print(text, flush=True)
    key = re.sub("[^a-z0-9]+", "-", f"tan {job.name} {part}".lower())
    create_markdown_artifact(textwrap.indent(text, "    "), key)


def _section(job: Job, part: str) -> Any:
    if (settings := getattr(job, part)) is None:
        raise TanError(f"the job {job.name!r} has no {part} section")
    return settings


def _train(job_file: str) -> dict[str, Any]:
    job = load_job(job_file)
    settings, fan_out = _section(job, "train"), _fan_out if job.dask else None
    with ExitStack() as stack:
        run = _step(job, "open source", lambda: stack.enter_context(training(settings, fan_out)))
        for name, work in run.stages.items():
            _step(job, name, work)
        if settings.report:
            from .steps.report import write_report

            scores = (job.score.out, job.score.out_table) if job.score else None
            _step(job, "report", partial(write_report, run.trained, settings.report, scores=scores))
        report: dict[str, Any] = run.report()
    _publish_summary(job, "train", model_summary(report))
    require_released(report)
    return report


def _score(job_file: str) -> dict[str, Any]:
    job = load_job(job_file)
    settings, fan_out = _section(job, "score"), _fan_out if job.dask else None
    with ExitStack() as stack:
        run = _step(job, "pin model", lambda: stack.enter_context(scoring(settings, fan_out)))
        _step(job, "plan", run.plan)
        with suppress(Unavailable):  # the report names the partitions that failed every try
            _step(job, "score", lambda: (run.score(), run.retry_if_useful()))
        _step(job, "tidy", run.tidy)
        report: dict[str, Any] = run.report()
    _publish_summary(job, "score", score_summary(report))
    require_scored(report)
    return report


def _run_where_configured(work: Callable[[str], dict[str, Any]], job_file: str) -> dict[str, Any]:
    """A task runner is fixed when a flow starts, so Dask work goes in a subflow."""
    dask = load_job(job_file).dask
    if not dask:
        return work(job_file)
    cluster = {
        "n_workers": dask,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": logging.CRITICAL,
    }
    options = {"address": dask} if isinstance(dask, str) else {"cluster_kwargs": cluster}
    runner = require("prefect_dask", "dask").DaskTaskRunner(**options)
    return flow(name="tan-on-dask", task_runner=runner, persist_result=False)(work)(job_file)


@flow(name="tan-train", persist_result=False)
def train_flow(job_file: str) -> dict[str, Any]:
    """Profile, count, learn, audit, check the gates, and publish a version."""
    return _run_where_configured(_train, job_file)


@flow(name="tan-score", persist_result=False)
def score_flow(job_file: str) -> dict[str, Any]:
    """Score the new and changed partitions with the current version."""
    return _run_where_configured(_score, job_file)


FLOWS: dict[str, Flow[[str], dict[str, Any]]] = {"train": train_flow, "score": score_flow}


def run(job_file: str, part: str | None = None) -> dict[str, dict[str, Any]]:
    """Run one part of a job, or every part that it has."""
    job, path = load_job(job_file), str(Path(job_file).absolute())
    parts = [part] if part else [name for name in FLOWS if getattr(job, name)]
    return {
        name: FLOWS[name].with_options(
            flow_run_name=f"{job.name} {name}".replace("{", "(").replace("}", ")")
        )(path)
        for name in parts
    }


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
