"""Doing costly work once in a run."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo:
    """Results by key, for as long as the memo lives."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type[Memo], tuple[()]]:
        return Memo, ()  # another process starts with its own

    def remember(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The result kept under `key`, made now if there is none."""
        if key not in self._results:
            self._results[key] = make()
        return self._results[key]
