"""What every source looks like: partitions, made of parts, that give Arrow tables."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..columns import match_columns, no_such_column
from ..scratch import Joiner, Scratch
from ..secrets import redact
from ..threads import in_order

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
BATCH_CELLS = 2**23
MAX_COLUMNS = 20_000

# How to read a column of a text file. `text` turns "?" into null; `verbatim` and `prose` do not,
# and prose seldom repeats. A `key` is a whole number if it can be, and otherwise prose; a
# `label` is a number if all are written plainly, and otherwise text.
Reading = Literal["text", "verbatim", "prose", "key", "label", "number", "date"]
Batch = Callable[[], pa.Table]  # called on a worker thread


@dataclass(frozen=True)
class Request:
    columns: tuple[str, ...]
    scratch: Scratch
    readings: Mapping[str, Reading] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()  # null where a part lacks them
    width: int = 0  # cells that the reader will work on for each row, if more than the columns
    repeated: bool = False  # the same rows will be asked for again
    positional: bool = False  # results are matched to rows by position alone

    @property
    def rows(self) -> int:
        return min(max(BATCH_CELLS // max(len(self.columns), self.width, 1), 1024), 2**18)


class Part(ABC):
    """Rows with one schema: a file, a frame, a slice of a table. Holds no open resource."""

    def __init__(self, name: str, values: Mapping[str, Any] | None = None) -> None:
        self.name = name
        self.values = dict(values or {})  # of the partition columns

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def stored_columns(self) -> list[str]: ...

    @abstractmethod
    def read(self, request: Request) -> Iterable[Batch]:
        """The stored columns asked for, in that order."""

    def stamp(self) -> str | None:
        """Cheap to get. While it stays the same, so does the content."""
        return None

    def fingerprint(self) -> str | None:
        """A digest of the content, or None if that is not worth having."""
        return self.stamp()

    def is_small(self) -> bool:
        """Whether counting it again costs about as much as looking its counts up."""
        return False

    def value_range(self, column: str) -> tuple[Any, Any] | None:
        """The least and greatest value of a column without nulls, if known without reading it."""
        return None

    @cached_property
    def _stored(self) -> list[str]:
        with self.naming_errors():
            names = self.stored_columns()
        if len(names) > MAX_COLUMNS:
            raise TanError(f"{self}: {len(names):,} columns; the limit is {MAX_COLUMNS:,}")
        for name, times in Counter(name.strip() for name in names).items():
            if times > 1:
                raise TanError(f"{self}: the column name {name!r} appears {times} times")
        return names

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self._stored, *self.values]))

    def batches(self, request: Request) -> Iterator[Batch]:
        """Tables with exactly the columns asked for, under the names asked for."""
        matched = match_columns(request.columns, self.columns)
        for name in request.columns:
            if name not in matched and name not in request.optional:
                raise no_such_column(name, self.columns, self)
        present = set(self._stored)
        stored = list(dict.fromkeys(name for name in matched.values() if name in present))
        readings = {matched[name]: how for name, how in request.readings.items() if name in matched}
        inner = replace(request, columns=tuple(stored or self._stored[:1]), readings=readings)

        def complete(batch: Batch) -> pa.Table:
            with self.naming_errors():
                table = batch()
            found = dict(zip(inner.columns, table.columns, strict=True))
            arrays = [
                found[own]
                if (own := matched.get(name)) in found
                else _constant(None if own is None else self.values[own], table.num_rows)
                for name in request.columns
            ]
            return pa.Table.from_arrays(arrays, request.columns) if arrays else table.select([])

        with self.naming_errors():
            for batch in self.read(inner):
                yield partial(complete, batch)

    def staged(
        self, request: Request, stream: Callable[[], Iterable[pa.Table]], variant: str = ""
    ) -> list[Batch]:
        """Batches of rows that are costly to fetch, fetched once for the request's scratch, its
        columns and `variant`."""

        def fetch() -> list[Batch]:
            return [request.scratch.keep_table(table) for table in stream() if table.num_rows]

        return request.scratch.remember((self, request.columns, variant), fetch)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Turn a reader's or driver's complaint into one that names this part."""
        try:
            yield
        except (TanError, MemoryError):
            raise
        except Exception as error:
            kind = Unavailable if isinstance(error, OSError) else TanError
            raise kind(f"{self}: cannot be read: {redact(str(error))[:500]}") from None


class SomeRows(Part):
    """The rows of another part that a rule picks."""

    def __init__(self, inner: Part, rule: str) -> None:
        super().__init__(inner.name, inner.values)
        self.inner, self.rule = inner, rule

    def stored_columns(self) -> list[str]:
        return self.inner.columns

    def stamp(self) -> str | None:
        return (stamp := self.inner.stamp()) and stamp + self.rule

    def fingerprint(self) -> str | None:
        return (fingerprint := self.inner.fingerprint()) and fingerprint + self.rule

    def is_small(self) -> bool:
        return self.inner.is_small()


def _constant(value: Any, rows: int) -> pa.Array:
    if value is None:
        return pa.nulls(rows)
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), pa.array([value]), safe=False)


@dataclass(frozen=True)
class Partition:
    name: str  # such as `shop=007/day=3`; empty if the source is not partitioned
    parts: tuple[Part, ...]

    def __str__(self) -> str:
        return self.name or ", ".join(str(part) for part in self.parts[:3])

    def batches(self, request: Request) -> Iterator[Batch]:
        return (batch for part in self.parts for batch in part.batches(request))

    def joined_batches(self, request: Request) -> Iterable[Batch]:
        """For several passes: many small parts are read once, and joined into fewer batches."""
        if len(self.parts) < 4 or not all(part.is_small() for part in self.parts):
            return self.batches(request)

        def join() -> list[Batch]:
            joiner = Joiner(request.scratch, request.rows // 2)
            for table in in_order(lambda batch: batch(), self.batches(request)):
                joiner.add(table)
            return joiner.batches()

        return request.scratch.remember((self, request.columns), join)


@dataclass(frozen=True)
class Source:
    name: str  # free of secrets
    partitions: tuple[Partition, ...]  # in natural order, which is oldest first for dates
    unselected: tuple[str, ...] = ()  # partitions that exist but were filtered out

    @property
    def parts(self) -> list[Part]:
        return [part for partition in self.partitions for part in partition.parts]

    @property
    def units(self) -> list[Partition]:
        """What training counts and caches separately: partitions, or failing those files."""
        if any(partition.name for partition in self.partitions) or len(self.parts) < 2:
            return list(self.partitions)
        return [Partition(part.name.rpartition("/")[2], (part,)) for part in self.parts]

    @cached_property
    def columns(self) -> list[str]:
        """The columns of all parts, each under its first spelling."""
        names: list[str] = []
        for columns in dict.fromkeys(tuple(part.columns) for part in self.parts):
            known = set(match_columns(names, columns).values())
            names += [name.strip() for name in columns if name not in known]
        return names

    def batches(self, request: Request) -> Iterator[Batch]:
        return (batch for partition in self.partitions for batch in partition.batches(request))


def partition_name(texts: Mapping[str, str | None]) -> str:
    """Hive's spelling, with anything that means something in a path escaped."""
    return "/".join(
        f"{quote(column, safe='')}={NULL_PARTITION if text is None else quote(text, safe='')}"
        for column, text in texts.items()
    )


def partition_texts(name: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in name.split("/") if folder)
    return {
        unquote(key): None if text == NULL_PARTITION else unquote(text) for key, _, text in pairs
    }


def natural_key(text: str) -> tuple[tuple[int, str], ...]:
    """Sorts `day=9` before `day=10`. Punctuation does not count."""
    pieces = re.findall(r"[0-9]+|[^\W0-9_]+", text)
    return tuple((int(piece), "") if piece[0] in "0123456789" else (-1, piece) for piece in pieces)


def group_parts(name: str, parts: Sequence[tuple[str, Part]]) -> Source:
    """A source from (partition name, part) pairs."""
    groups: dict[str, list[Part]] = {}
    for partition, part in parts:
        groups.setdefault(partition, []).append(part)
    ordered = sorted(groups, key=lambda partition: (natural_key(unquote(partition)), partition))
    return Source(name, tuple(Partition(each, tuple(groups[each])) for each in ordered))


def in_slices(table: pa.Table, rows: int) -> Iterator[pa.Table]:
    return (table.slice(start, rows) for start in range(0, table.num_rows, rows))


def regroup(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """A stream's batches as tables of about `rows` rows."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(each.num_rows for each in held) >= rows:
            yield from in_slices(pa.Table.from_batches(held), 2 * rows)
            held = []
    if held:
        yield pa.Table.from_batches(held)
