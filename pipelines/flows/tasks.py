"""The stages of training and scoring as Prefect tasks, here or on Dask workers."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import starmap
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from tan_core.errors import Unavailable

from ..config.job import Job
from ..runtime.extras import require
from ..runtime.progress import Result, run_as_stage
from .failures import result_or_failure, without_empty_tracebacks

MOST_TASKS = 16  # in one fan-out; Prefect's temporary server falters under hundreds
DASK_VARIABLES = (
    "DASK_SCHEDULER_ADDRESS",
    "MALLOC_TRIM_THRESHOLD_",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PYTHONHASHSEED",
    "__DASK_PARENT_PID",
)


def step(job: Job, name: str, work: Callable[[], Result]) -> Result:
    """Run work as a task. It takes and returns nothing that Prefect would inspect or store."""
    results = []

    def keep_result() -> None:
        results.append(run_as_stage(name, work))

    @task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=job.retries,
        retry_delay_seconds=job.retry_delay,
        retry_condition_fn=_is_worth_retrying,
    )
    def stage() -> Any:
        return result_or_failure(keep_result)

    with without_empty_tracebacks():
        stage(return_state=True).result()
    return results[-1]


def _is_worth_retrying(task: Any, run: Any, state: Any) -> bool:
    failure = state.data
    while hasattr(failure, "data"):  # Prefect wraps the task's state in one of its own
        failure = failure.data
    return isinstance(failure, Unavailable | OSError)


def fan_out(work: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
    """Call a function with each tuple of arguments on the workers. Results come in order."""
    size = max(1, math.ceil(len(arguments) / MOST_TASKS))
    futures = []
    for start in range(0, len(arguments), size):
        share = partial(starmap, work, arguments[start : start + size])
        futures.append(_on_worker.submit(share))
    return (result for future in futures for result in future.result()())


# The stage retries, not its share. A retry that is declined keeps Prefect from logging an empty
# traceback on the worker, as it does when no try is left.
@task(
    name="partitions",
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=1,
    retry_condition_fn=lambda task, run, state: False,
)
def _on_worker(work: Callable[[], Iterator[Any]]) -> Any:
    """Work and results travel inside functions, where Prefect does not look."""
    return result_or_failure(lambda: partial(iter, list(work())))


def on_dask(dask: int | str, work: Callable[[], Result]) -> Result:
    """Run work whose fan-outs go to a scheduler's address, or to so many local workers.

    A task runner is fixed when a flow starts, so this takes a subflow.
    """
    with _dask_variables_restored():
        return _in_subflow(dask, work)


def _in_subflow(dask: int | str, work: Callable[[], Result]) -> Result:
    runner_class = require("prefect_dask", "dask").DaskTaskRunner
    if isinstance(dask, str):
        runner = runner_class(address=dask)
    else:
        cluster = {
            "n_workers": dask,
            "threads_per_worker": 1,
            "host": "127.0.0.1",
            "dashboard_address": None,
            "silence_logs": logging.CRITICAL,
        }
        runner = runner_class(cluster_kwargs=cluster)

    @flow(name="tan-on-dask", task_runner=runner, persist_result=False)
    def subflow() -> Any:
        return result_or_failure(work)

    return subflow()


@contextmanager
def _dask_variables_restored() -> Iterator[None]:
    """Dask sets its workers' variables, such as OMP_NUM_THREADS=1, in this process too."""
    before = {name: os.environ.get(name) for name in DASK_VARIABLES}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
