"""Telling what a path holds: a Delta table, an Iceberg table, or plain files.

A table's folder also keeps files that it has removed, so it is never read as plain files.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from tan_core.errors import TanError

from ..config.source import SourceSettings
from ..runtime.location import Location
from .file_fragment import FileFragment
from .files import file_ending, open_files
from .source import Source
from .text.readers import WORKBOOKS
from .window import Window

if TYPE_CHECKING:
    from .lake import Table

ICEBERG_CATALOG = "iceberg://"
ICEBERG_METADATA = ".metadata.json"


def open_stored(
    name: str, settings: SourceSettings, window: Window | None, expected: Sequence[str]
) -> Source:
    """The source at a path or URL that is no database. The window only lets a lake skip files."""
    if settings.query or (settings.table and file_ending(name) not in WORKBOOKS):
        raise TanError("table and query need a database as the source")
    if name.startswith(ICEBERG_CATALOG):
        from .iceberg import open_from_catalog

        return open_from_catalog(name).as_source(window)
    location = Location.of(name)
    if location.name.endswith(ICEBERG_METADATA) or _is_table(location):
        return _open_table(location).as_source(window)
    if location.is_file():
        return open_files(location, settings, expected)
    above = list(_folders_above(location))
    root = _first_table(above)
    if root:
        return _open_table(root).within(location.path.removeprefix(root.path).strip("/"), window)
    source = open_files(location, settings, expected)
    _refuse_tables_among(source, checked={location, *above})
    return source


def _open_table(location: Location) -> Table:
    if _is_delta(location):
        from .delta import open_delta

        return open_delta(location)
    from .iceberg import open_iceberg

    return open_iceberg(location)


def _is_table(location: Location) -> bool:
    return _is_delta(location) or _is_iceberg(location)


def _is_delta(location: Location) -> bool:
    return (location / "_delta_log").is_folder()


def _is_iceberg(location: Location) -> bool:
    folder = location / "metadata"
    if not folder.is_folder():
        return False
    return any(info.base_name.endswith(ICEBERG_METADATA) for info in folder.entries())


def _folders_above(location: Location) -> Iterator[Location]:
    """From the nearest up to the root or the bucket."""
    while location.parent != location and location.parent.path:
        location = location.parent
        yield location


def _first_table(folders: Iterable[Location]) -> Location | None:
    for folder in folders:
        with suppress(OSError):  # the user may have no right to look there
            if _is_table(folder):
                return folder
    return None


def _refuse_tables_among(source: Source, checked: set[Location]) -> None:
    folders = set()
    for fragment in source.fragments:
        if isinstance(fragment, FileFragment):
            folders.add(fragment.location.parent)
    for folder in list(folders):
        folders.update(_folders_above(folder))
    # Partitions' folders are many, and in an object store each look costs requests.
    candidates = [folder for folder in folders - checked if "=" not in folder.name]
    table = _first_table(sorted(candidates, key=str))
    if table:
        raise TanError(
            f"{source.name}: takes in the table {table}, whose folder also holds rows that were "
            "deleted: name the table itself"
        )
