"""What both flows share: a server, a name for each run, and word of a failure."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from prefect import Flow
from prefect.blocks.core import Block
from prefect.context import FlowRunContext
from prefect.logging.loggers import flow_run_logger
from prefect.runtime import flow_run

from tan_core.errors import TanError

from ..config.job import load_job
from ..runtime.secrets import one_line
from .server import connected


class JobFlow(Flow[..., dict[str, Any]]):
    """A flow that sees to its server when it is called as a function."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if FlowRunContext.get():  # within the user's own flow, which has one
            return super().__call__(*arguments, **keywords)
        with connected():
            return super().__call__(*arguments, **keywords)


def job_flow(section: str) -> Callable[[Callable[..., Any]], JobFlow]:
    """Like `prefect.flow`, for a function whose first parameter is `job_file`."""
    return partial(
        JobFlow,
        name=f"tan-{section}",
        flow_run_name=partial(_run_name, section),
        persist_result=False,
        on_failure=[notify],
        on_crashed=[notify],
    )


def _run_name(section: str) -> str:
    """The job's name and the section. A job that cannot be read is named after its file."""
    job_file = flow_run.parameters["job_file"]
    try:
        return f"{load_job(job_file).name} {section}"
    except TanError:
        return f"{Path(job_file).stem} {section}"


def notify(flow: Any, run: Any, state: Any) -> None:
    """Tell the job's notification block, if it names one, that a run has failed."""
    try:
        job = load_job(run.parameters["job_file"])
    except TanError:
        return  # that is why the run failed, and it has said so
    if job.notify is None:
        return
    try:
        block: Any = Block.load(job.notify, _sync=True)  # type: ignore[call-arg]
        with block.raise_on_failure():
            block.notify(one_line(state.message), f"{job.name}: {flow.name} failed", _sync=True)
    except Exception as error:
        # Only its type is told: the text may quote a webhook's URL, which is a secret.
        logger = flow_run_logger(run, flow)
        logger.error("The block %s was not notified (%s)", job.notify, type(error).__name__)
