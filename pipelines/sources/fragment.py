"""A fragment: rows with one schema, such as a file, a frame or a slice of a table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..databases.base import DeclaredType
from ..runtime.secrets import one_line
from .column_names import match_columns, no_such_column
from .key_types import one_value
from .request import Batch, Request

MAX_COLUMNS = 20_000


class Fragment(ABC):
    """It holds no open resource, so it can be sent to a worker."""

    is_whole = True  # no filter chooses among its rows
    conditions: tuple[str, ...] = ()  # of the filters that tan itself runs on its rows
    is_ordered = True  # its rows come in an order that the user can rely on

    def __init__(self, name: str, values: Mapping[str, Any] | None = None) -> None:
        self.name = name
        self.values = dict(values or {})  # of the partition columns
        self.former_names: dict[str, str] = {}  # and the column that each now means
        self.declared_types: Mapping[str, DeclaredType] = {}

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def stored_columns(self) -> list[str]:
        """Its columns, without those that are only in a folder's name."""

    @abstractmethod
    def read(self, request: Request) -> Iterable[Batch]:
        """The stored columns asked for, in that order."""

    def stamp(self) -> str | None:
        """Cheap to get. While it stays the same, so does the content. None if there is none."""
        return None

    def digest(self) -> str | None:
        """Like a stamp, but it follows the content alone, and may cost a pass to get."""
        return self.stamp()

    def is_small(self) -> bool:
        """Whether counting it again costs about as much as looking its counts up."""
        return False

    def value_range(self, column: str) -> tuple[Any, Any] | None:
        """The least and greatest value of a column without nulls, if known without reading it."""
        return None

    def declared_categorical(self) -> Collection[str]:
        """The columns that the data itself calls categorical, which are then never binned."""
        return ()

    @cached_property
    def columns(self) -> list[str]:
        """Its stored columns, then its partition columns."""
        return list(dict.fromkeys([*self._stored, *self.values]))

    def match(self, names: Iterable[str]) -> dict[str, str]:
        """The column that each name means. Names without one are left out."""
        current = {name: self.former_names.get(name, name) for name in names}
        matched = match_columns(current.values(), self.columns)
        return {name: matched[now] for name, now in current.items() if now in matched}

    def batches(self, request: Request) -> Iterator[Batch]:
        """Tables with exactly the columns asked for, under the names asked for."""
        matched = self.match(request.columns)
        for name in request.columns:
            if name not in matched and name not in request.optional:
                raise no_such_column(name, self.columns, self)
        stored_request = self._for_stored_columns(request, matched)

        def complete(batch: Batch) -> pa.Table:
            with naming_errors(self):
                table = batch()
            if not request.columns:
                return table.select([])
            stored = dict(zip(stored_request.columns, table.columns, strict=True))
            arrays = []
            for name in request.columns:
                column = matched.get(name, "")
                if column in stored and name in matched:
                    arrays.append(stored[column])
                else:
                    arrays.append(_constant(self.values.get(column), table.num_rows))
            return pa.Table.from_arrays(arrays, request.columns)

        with naming_errors(self):
            for batch in self.read(stored_request):
                yield partial(complete, batch)

    def fetched_once(
        self, request: Request, stream: Callable[[], Iterable[pa.Table]], variant: str = ""
    ) -> list[Batch]:
        """Rows that are costly to fetch, kept for later requests of the same columns and
        `variant`."""

        def fetch() -> list[Batch]:
            return [request.spool.keep_table(table) for table in stream() if table.num_rows]

        return request.memo.remember((self, request.columns, variant), fetch)

    @cached_property
    def _stored(self) -> list[str]:
        with naming_errors(self):
            names = self.stored_columns()
        if len(names) > MAX_COLUMNS:
            raise TanError(f"{self}: {len(names):,} columns; the limit is {MAX_COLUMNS:,}")
        for name, times in Counter(name.strip() for name in names).items():
            if times > 1:
                raise TanError(f"{self}: the column name {name!r} appears {times} times")
        return names

    def _for_stored_columns(self, request: Request, matched: Mapping[str, str]) -> Request:
        """The request in this fragment's own names. One column is read at least, to count rows."""
        present = set(self._stored)
        stored = dict.fromkeys(column for column in matched.values() if column in present)
        read_as = {matched[name]: how for name, how in request.read_as.items() if name in matched}
        return replace(request, columns=tuple(stored or self._stored[:1]), read_as=read_as)


class DerivedFragment(Fragment):
    """Another fragment, seen through a rule such as a filter."""

    def __init__(self, inner: Fragment, rule: str) -> None:
        super().__init__(inner.name, inner.values)
        self.inner = inner
        self.rule = rule
        self.is_whole = inner.is_whole
        self.is_ordered = inner.is_ordered
        self.conditions = inner.conditions
        self.former_names = dict(inner.former_names)
        self.declared_types = inner.declared_types

    def stored_columns(self) -> list[str]:
        return self.inner.columns

    def stamp(self) -> str | None:
        return self._with_rule(self.inner.stamp())

    def digest(self) -> str | None:
        return self._with_rule(self.inner.digest())

    def is_small(self) -> bool:
        return self.inner.is_small()

    def declared_categorical(self) -> Collection[str]:
        return self.inner.declared_categorical()

    def _with_rule(self, text: str | None) -> str | None:
        return None if text is None else text + self.rule


@contextmanager
def naming_errors(place: object) -> Iterator[None]:
    """Turn a reader's or driver's complaint into one that names what it was reading."""
    try:
        yield
    except (TanError, MemoryError):
        raise
    except Exception as error:
        kind = Unavailable if isinstance(error, OSError) else TanError
        # The library's own error may quote a password, so it is not chained.
        raise kind(f"{place}: cannot be read: {one_line(error)[:500]}") from None


def _constant(value: Any, rows: int) -> pa.Array:
    if value is None:
        return pa.nulls(rows)
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), one_value(value), safe=False)
