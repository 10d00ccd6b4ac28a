"""A source made of files: the fragment that reads each, and the partition that it belongs to."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from ..config.source import SourceSettings
from ..runtime.location import Location
from .file_names import PARQUET, TABLES, file_ending
from .fragment import Fragment
from .listing import PARQUET_MAGIC, first_bytes, list_files
from .parquet import ParquetFragment
from .partition_names import partition_texts
from .source import Source, group_fragments
from .text.readers import reader_for

__all__ = ["file_ending", "open_files", "typed_values"]

LONGEST_NUMBER = 18  # characters; a longer whole number may not fit an int64
_READERS: tuple[Callable[[str], Any], ...] = (int, date.fromisoformat, float)


def open_files(location: Location, settings: SourceSettings, expected: Sequence[str]) -> Source:
    """`expected` are column names that help to find the header of a text file."""
    listing = list_files(location)
    above = _partition_folders_down_to(listing.root)
    names = []
    for file in listing.files:
        folders = above + file.parent.path.removeprefix(listing.root.path).split("/")
        names.append("/".join(folder for folder in folders if "=" in folder))
    values = typed_values([partition_texts(name) for name in names])
    fragments = []
    for name, file, own in zip(names, listing.files, values, strict=True):
        fragments.append((name, _fragment(file, own, settings, expected)))
    source = group_fragments(str(location), fragments)

    # A partition's folder is a part of the data set above it, however that was reached.
    within = above if location == listing.root else []
    top = location
    for _ in within:
        top = top.parent
    return replace(source, identity=top.identity, within="/".join(within), notes=listing.notes())


def typed_values(texts: Sequence[dict[str, str | None]]) -> list[dict[str, Any]]:
    """Partition values as numbers or dates, where that keeps the spelling of all in a column.

    So `007`, and `1.6` beside `2`, stay text: as numbers they would be written back differently.
    """
    spellings: dict[str, set[str]] = {}
    for partition in texts:
        for column, text in partition.items():
            if text is not None:
                spellings.setdefault(column, set()).add(text)
    readers = {column: _reader_of(own) for column, own in spellings.items()}
    typed = []
    for partition in texts:
        values = {}
        for column, text in partition.items():
            values[column] = None if text is None else readers[column](text)
        typed.append(values)
    return typed


def _reader_of(spellings: Collection[str]) -> Callable[[str], Any]:
    for reader in _READERS:
        if all(_keeps_spelling(reader, text) for text in spellings):
            return reader
    return str


def _keeps_spelling(reader: Callable[[str], Any], text: str) -> bool:
    try:
        value = reader(text)
    except ValueError:
        return False
    if isinstance(value, float) and not math.isfinite(value):  # nan and inf may be words
        return False
    return str(value) == text and len(text) <= LONGEST_NUMBER


def _partition_folders_down_to(root: Location) -> list[str]:
    """Folders such as `day=3` count from the top of their run, even if that lies above the root."""
    folders: list[str] = []
    for folder in reversed(root.path.split("/")):
        if "=" not in folder:
            break
        folders.insert(0, folder)
    return folders


def _fragment(
    file: Location, values: dict[str, Any], settings: SourceSettings, expected: Sequence[str]
) -> Fragment:
    ending = file_ending(file.name)
    if ending not in TABLES:
        start = first_bytes(file)
        if start == PARQUET_MAGIC:
            ending = PARQUET[0]
        elif not ending and start.startswith(b'{"'):
            ending = ".jsonl"
    if ending in PARQUET:
        return ParquetFragment(file, values, expected)
    return reader_for(ending)(file, values, settings, expected)
