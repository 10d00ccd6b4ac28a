"""Columns that go by a new name in some rows and an old one in others."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from .fragment import DerivedFragment, Fragment
from .request import Batch, Request


class RenamedFragment(DerivedFragment):
    """Shows each column under its new name, and answers to both.

    So one setting serves rows from before and after a rename, and models from before and after.
    """

    def __init__(self, inner: Fragment, new_names: Mapping[str, str]) -> None:
        super().__init__(inner, repr(sorted(new_names.items())))
        self.former_names = dict(new_names)
        self.inner_names: dict[str, str] = {}
        for column in inner.columns:
            shown = new_names.get(column, column)
            if shown != column and shown in inner.columns:
                del self.former_names[column]  # beside its successor, it is a column of its own
                shown = column
            self.inner_names[shown] = column

    def stored_columns(self) -> list[str]:
        return list(self.inner_names)

    def read(self, request: Request) -> Iterable[Batch]:
        names = self.inner_names
        columns = tuple(names[name] for name in request.columns)
        read_as = {names[name]: how for name, how in request.read_as.items()}
        return self.inner.batches(replace(request, columns=columns, read_as=read_as))

    def value_range(self, column: str) -> tuple[Any, Any] | None:
        return self.inner.value_range(self.inner_names.get(column, column))

    def declared_categorical(self) -> Collection[str]:
        declared = self.inner.declared_categorical()
        return [shown for shown, inner in self.inner_names.items() if inner in declared]


def stored_names(fragment: Fragment, names: Iterable[str]) -> dict[str, str]:
    """For those of the names that its rows are not stored under, the names that they are."""
    stored = fragment.match(names)
    while isinstance(fragment, DerivedFragment):
        if isinstance(fragment, RenamedFragment):
            stored = {name: fragment.inner_names[own] for name, own in stored.items()}
        fragment = fragment.inner
    return {name: own for name, own in stored.items() if own != name}
