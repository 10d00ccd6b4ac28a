"""A progress bar for long work, shown only on a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_QUIET = {"delay": 1, "miniters": 0, "leave": False, "disable": None}
_bar: ContextVar[Any] = ContextVar("bar", default=None)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Show what `advance` reports while the block runs. Stages within one share its bar."""
    if (outer := _bar.get()) is not None:
        outer.set_description_str(name, refresh=False)
        outer.update(0)
        yield
        return
    with tqdm(desc=name, unit=" rows", unit_scale=True, **_QUIET) as bar:
        token = _bar.set(bar)
        try:
            yield
        finally:
            _bar.reset(token)


def advance(amount: int) -> None:
    if (bar := _bar.get()) is not None:
        bar.update(amount)


def each_with_progress(steps: range, name: str) -> Iterable[int]:
    return tqdm(steps, desc=name, **_QUIET)
