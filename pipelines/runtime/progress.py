"""Stages of long work: logged, and shown as a progress bar on a terminal."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from tqdm import tqdm

from . import log

Result = TypeVar("Result")

# The bar appears only after a second and only on a terminal, and goes when the work is done.
_BAR_OPTIONS = {"delay": 1, "miniters": 0, "leave": False, "disable": None}
_bar: ContextVar[Any] = ContextVar("bar", default=None)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Show what `advance` reports while the block runs. Stages within one share its bar."""
    log.stages.info("%s: started", name)
    started = time.perf_counter()
    with ExitStack() as stack:
        bar = _bar.get()
        if bar is None:
            bar = stack.enter_context(tqdm(unit=" rows", unit_scale=True, **_BAR_OPTIONS))
            stack.callback(_bar.reset, _bar.set(bar))
        bar.set_description_str(name, refresh=False)
        bar.update(0)
        yield
    log.stages.info("%s: done in %.2f s", name, time.perf_counter() - started)


def advance(rows: int) -> None:
    """Count rows on the bar of the stage under way, if there is one."""
    bar = _bar.get()
    if bar is not None:
        bar.update(rows)


def each_with_progress(steps: range, name: str) -> Iterable[int]:
    """The steps, with a bar of their own."""
    return tqdm(steps, desc=name, **_BAR_OPTIONS)


class Step(Protocol):
    """Runs one named stage of a job: here and now, or as a task that may be tried again."""

    def __call__(self, name: str, work: Callable[[], Result]) -> Result:
        """Do the work and give its result."""


def run_as_stage(name: str, work: Callable[[], Result]) -> Result:
    """The plain `Step`."""
    with stage(name):
        return work()
