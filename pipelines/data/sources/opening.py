"""From what the user named to a source with its filters applied."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tan_core.errors import TanError

from ...config.reading import ReadSettings
from ..engine import literal
from ..location import Location
from ..readers.formats import WORKBOOKS
from ..secrets import resolve
from .base import Part, Partition, Source, group_parts, partition_texts
from .database import Database, split_table, whole_table
from .files import file_ending, open_files
from .filtered import filter_parts
from .frames import NAME, frame_part
from .postgres import SCHEMES, Postgres
from .window import Window

DUCKDB = (".duckdb", ".ddb", ".db")


def is_postgres(location: str) -> bool:
    return resolve(location).startswith(SCHEMES)


def is_duckdb(location: str) -> bool:
    return file_ending(resolve(location)) in DUCKDB


@contextmanager
def open_source(
    settings: ReadSettings, data: Any = None, expected: Sequence[str] = ()
) -> Iterator[Source]:
    """`data` is a frame or a location, by default `settings.source`. `expected` are column names
    that help to find the header of a text file."""
    data = settings.source if data is None else data
    if data is None:
        raise TanError("source: say which data to read")
    window = Window.of(settings)
    if not isinstance(data, str | os.PathLike):
        yield _narrow(group_parts(NAME, [("", frame_part(data))]), settings, window)
    elif database := _database(os.fspath(data)):
        with database.pinned():
            conditions = [f"({settings.where}\n)"] if settings.where else []
            if window and not window.selects_partitions(settings.partition_by):
                conditions.append(window.condition(database.literal))
                window = None
            whole = whole_table(database, settings)
            source = split_table(whole, conditions, settings.partition_by)
            yield _select_partitions(source, window) if window else source
    else:
        yield _narrow(_stored(os.fspath(data), settings, window, expected), settings, window)


def map_parts(source: Source, change: Callable[[list[Part]], Sequence[Part | None]]) -> Source:
    """The source with its parts replaced; None drops one."""
    changed = iter(change(source.parts))
    partitions = [
        Partition(each.name, tuple(part for _ in each.parts if (part := next(changed))))
        for each in source.partitions
    ]
    return _keep(replace(source, partitions=tuple(partitions)), lambda each: bool(each.parts))


def _database(location: str) -> Database | None:
    if is_postgres(location):
        return Postgres(location)
    if not is_duckdb(location):
        return None
    from .duckdb_file import DuckDBFile

    file = Location.of(location)
    if not file.is_local or not file.is_file():
        raise TanError(f"{file}: no such local file")
    return DuckDBFile(os.path.realpath(file.path))


def _stored(
    name: str, settings: ReadSettings, window: Window | None, expected: Sequence[str]
) -> Source:
    if settings.query or (settings.table and file_ending(name) not in WORKBOOKS):
        raise TanError("table and query need a .duckdb file or a postgresql:// URL as the source")
    location = None if name.startswith("iceberg://") else Location.of(name)
    if location and (location / "_delta_log").is_folder():
        from .lake import open_delta

        return open_delta(location, window)
    if location is None or _is_iceberg(location):
        from .lake import open_iceberg

        return open_iceberg(str(location or name), location, window)
    return open_files(location, settings, expected)


def _is_iceberg(location: Location) -> bool:
    folder = location / "metadata"
    names = [info.base_name for info in folder.entries()] if folder.is_folder() else []
    return any(name.endswith(".metadata.json") for name in [location.name, *names])


def _narrow(source: Source, settings: ReadSettings, window: Window | None) -> Source:
    """Apply filters to a source that is not a database, skipping what cannot match."""
    columns = [column for each in source.partitions for column in partition_texts(each.name)]
    if source.partitions and not set(settings.partition_by) <= set(columns):
        raise TanError(
            "partition_by is for database tables; files are partitioned by their folders"
        )
    if window and window.selects_partitions(columns):
        source = _select_partitions(source, window)
    elif window:
        source = map_parts(source, lambda parts: [_within(part, window) for part in parts])
    if condition := settings.where:
        source = map_parts(source, lambda parts: filter_parts(parts, condition))
    return source


def _within(part: Part, window: Window) -> Part | None:
    covered = window.covers(part.value_range(str(window.column)))
    if covered is None:
        return filter_parts([part], window.condition(literal))[0]
    return part if covered else None


def _select_partitions(source: Source, window: Window) -> Source:
    return _keep(source, lambda each: window.holds_partition(each.name))


def _keep(source: Source, wanted: Callable[[Partition], bool]) -> Source:
    kept = tuple(filter(wanted, source.partitions))
    gone = {each.name for each in source.partitions} - {each.name for each in kept}
    return Source(source.name, kept, (*source.unselected, *sorted(gone)))
