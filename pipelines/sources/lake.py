"""What Delta and Iceberg tables share: each is pinned to one version, and lists its own files."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import polars as pl
import pyarrow as pa

from tan_core.errors import TanError

from .fragment import Fragment
from .globs import would_read
from .partition_names import partition_name
from .request import Batch, Request
from .source import Source, group_fragments
from .window import Window


class Snapshot(Protocol):
    """One version of a table. It holds no open resource or credential, so workers can take it."""

    def rows(
        self, values: Mapping[str, Any], window: Window | None, columns: Sequence[str]
    ) -> pl.LazyFrame:
        """At least these columns of one partition. Rows outside the window may be left out."""


@dataclass(frozen=True)
class DataFile:
    """A file that holds rows of a partition."""

    path: str  # from the table's folder
    values: Mapping[str, Any]  # of the partition columns
    stamp: str  # data files never change, so their names serve, with those of any deletions


@dataclass(frozen=True)
class Table:
    """A table as it was when it was opened."""

    name: str
    identity: str
    snapshot: Snapshot
    schema: pl.Schema
    files: Sequence[DataFile]
    column_ids: str  # these tell a column from a dropped one of the same name and type

    def as_source(self, window: Window | None) -> Source:
        """With a fragment for each partition."""
        fragments: list[tuple[str, Fragment]] = []
        for partition, files in self._by_partition().items():
            stamp = f"{self.schema}{sorted(file.stamp for file in files)}{self.column_ids}"
            name = f"{self.name} {partition}".strip()
            columns = self.schema.names()
            fragment = LakeFragment(name, files[0].values, self.snapshot, columns, stamp, window)
            fragments.append((partition, fragment))
        return replace(group_fragments(self.name, fragments), identity=self.identity)

    def within(self, pattern: str, window: Window | None) -> Source:
        """The partitions that a folder or glob inside the table's own folder takes in."""
        shown = f"{self.name}/{pattern}"
        chosen = set()
        for partition, files in self._by_partition().items():
            is_taken = [_takes_in(pattern, partition, file) for file in files]
            if all(is_taken):
                chosen.add(partition)
            elif any(is_taken):
                raise TanError(
                    f"{shown}: takes in only some files of a partition of the table {self.name}: "
                    "name the table, and choose rows with where"
                )
        if not chosen:
            raise TanError(f"{shown}: holds no current rows of the table {self.name}")
        source = self.as_source(window).keeping(lambda partition: partition.name in chosen)
        return replace(source, name=shown)

    def _by_partition(self) -> dict[str, list[DataFile]]:
        groups = defaultdict(list)
        for file in self.files:
            groups[partition_name(file.values)].append(file)
        return groups


def _takes_in(pattern: str, partition: str, file: DataFile) -> bool:
    """By where the file lies, or would lie if the table named its folders after partitions."""
    in_named_folder = posixpath.join(partition, posixpath.basename(file.path))
    return would_read(pattern, file.path) or would_read(pattern, in_named_folder)


class LakeFragment(Fragment):
    """One partition of a table."""

    is_ordered = False

    def __init__(
        self,
        name: str,
        values: Mapping[str, Any],
        snapshot: Snapshot,
        columns: list[str],
        stamp: str,
        window: Window | None,
    ) -> None:
        super().__init__(name, values)
        self._snapshot = snapshot
        self._columns = columns
        self._stamp = stamp
        self._window = window

    def stored_columns(self) -> list[str]:
        return self._columns

    def stamp(self) -> str:
        return self._stamp

    def read(self, request: Request) -> Iterable[Batch]:
        def stream() -> Iterator[pa.Table]:
            rows = self._snapshot.rows(self.values, self._window, request.columns)
            chosen = rows.select(pl.selectors.by_name(request.columns))
            for chunk in chosen.collect_batches(chunk_size=request.rows):
                yield chunk.to_arrow()

        return self.fetched_once(request, stream)


def with_values(rows: pl.LazyFrame, values: Mapping[str, Any]) -> pl.LazyFrame:
    """The rows of one partition."""
    for column, value in values.items():
        own = pl.selectors.by_name(column)
        rows = rows.filter(own.is_null() if value is None else own == value)
    return rows
