"""Telling what a path holds: a Delta table, an Iceberg table, or plain files."""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.errors import TanError

from ..config.source import SourceSettings
from ..runtime.location import Location
from .files import file_ending, open_files
from .source import Source
from .text.readers import WORKBOOKS
from .window import Window

ICEBERG_CATALOG = "iceberg://"


def open_stored(
    name: str, settings: SourceSettings, window: Window | None, expected: Sequence[str]
) -> Source:
    """The source at a path or URL that is no database. The window only lets a lake skip files."""
    if settings.query or (settings.table and file_ending(name) not in WORKBOOKS):
        raise TanError("table and query need a database as the source")
    location = None if name.startswith(ICEBERG_CATALOG) else Location.of(name)
    if location and (location / "_delta_log").is_folder():
        from .lake import open_delta

        return open_delta(location, window)
    if location is None or _is_iceberg(location):
        from .lake import open_iceberg

        return open_iceberg(str(location or name), location, window)
    return open_files(location, settings, expected)


def _is_iceberg(location: Location) -> bool:
    names = [location.name]
    folder = location / "metadata"
    if folder.is_folder():
        names += [info.base_name for info in folder.entries()]
    return any(name.endswith(".metadata.json") for name in names)
