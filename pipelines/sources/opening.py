"""From what the user named to a source with its filters applied."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from tan_core.errors import TanError

from ..config.source import SourceSettings
from ..databases.base import Database
from ..databases.schemes import find_database
from .database import open_database
from .filtered import filter_source, within_window
from .frames import NAME, frame_fragment
from .partition_names import partition_texts
from .renamed import RenamedFragment
from .source import Source, group_fragments
from .stored import open_stored
from .window import Window


def is_location(data: Any) -> bool:
    """Whether the user gave a path or URL, as opposed to rows."""
    return isinstance(data, str | os.PathLike)


@contextmanager
def open_source(
    settings: SourceSettings,
    data: Any = None,
    expected: Sequence[str] = (),
    held: Database | None = None,
    list_all: bool = False,
) -> Iterator[Source]:
    """The rows to read, which stay as they are while the block lasts if the source allows.

    Args:
        settings: Which rows to read, and how.
        data: A frame or a location; by default `settings.source`.
        expected: Column names that help to find the header of a text file.
        held: A database that the run already has open, to be used if it is the source.
        list_all: Whether `unselected` must be complete, even at the cost of a query.
    """
    data = settings.source if data is None else data
    if data is None:
        raise TanError("source: say which data to read")
    window = Window.of(settings)
    if not is_location(data):
        yield _narrowed(group_fragments(NAME, [("", frame_fragment(data))]), settings, window)
        return
    database = find_database(data)
    if database is None:
        stored = open_stored(os.fspath(data), settings, window, expected)
        yield _narrowed(stored, settings, window)
        return
    if held is not None and held.identity != database.identity:
        held = None
    if held is not None and held.stands_in_for(database):
        database = held
    by_partition = window is not None and window.selects_partitions(settings.partition_by)
    with open_database(database, settings, None if by_partition else window, list_all) as source:
        if window and by_partition:
            source = _partitions_within(source, window)
        with held.sharing_snapshot(database) if held else nullcontext():
            yield _renamed(source, settings)


def _narrowed(source: Source, settings: SourceSettings, window: Window | None) -> Source:
    """Apply filters to a source that is not a database, skipping what cannot match."""
    partition_columns: list[str] = []
    for partition in source.partitions:
        partition_columns += partition_texts(partition.name)
    if source.partitions and not set(settings.partition_by) <= set(partition_columns):
        raise TanError(
            "partition_by is for database tables; files are partitioned by their folders"
        )
    if window and window.selects_partitions(partition_columns):
        source = _partitions_within(source, window)
        window = None
    source = _renamed(source, settings)
    if window:
        source = within_window(source, window)
    if settings.where:
        source = filter_source(source, settings.where)
    return source


def _partitions_within(source: Source, window: Window) -> Source:
    return source.keeping(lambda partition: window.holds_partition(partition.name))


def _renamed(source: Source, settings: SourceSettings) -> Source:
    if not settings.rename:
        return source
    return source.with_fragments(lambda fragment: RenamedFragment(fragment, settings.rename))
