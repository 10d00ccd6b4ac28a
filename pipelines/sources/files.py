"""Finding the files of a path, glob or hive folder, and the partition of each."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import takewhile
from typing import Any

from tan_core.errors import TanError

from ..config.source import SourceSettings
from ..runtime.location import VERSION_NAME, Location
from ..runtime.secrets import without_password
from .fragment import Fragment
from .globs import steps_match
from .parquet import ParquetFragment
from .partition_names import natural_key, partition_texts
from .source import Source, group_fragments
from .text.readers import WORKBOOKS, reader_for

PARQUET = (".parquet", ".pq", ".parq")
DELIMITED = (".csv", ".tsv", ".tab")
OTHER_TABLES = (".jsonl", ".ndjson", ".arff", *WORKBOOKS)
_IN_MODEL = re.compile(rf"(^|/)versions/{VERSION_NAME}/")  # a model kept beside its data
COMPRESSED = (".gz", ".bz2", ".zst")


def file_ending(name: str) -> str:
    """`.csv` for `Sales.CSV.gz`."""
    name = name.lower()
    for ending in COMPRESSED:
        name = name.removesuffix(ending)
    return "." + name.rpartition(".")[2] if "." in name else ""


def open_files(location: Location, settings: SourceSettings, expected: Sequence[str]) -> Source:
    """`expected` are column names that help to find the header of a text file."""
    root, files = _find(location)
    # Folders such as `day=3` count from the top of their run, even if that lies above the root.
    above = list(takewhile(lambda folder: "=" in folder, reversed(root.path.split("/"))))[::-1]
    names = []
    for file in files:
        folders = file.parent.path.removeprefix(root.path).split("/")
        names.append("/".join(folder for folder in above + folders if "=" in folder))
    values = typed_values([partition_texts(name) for name in names])
    fragments = [
        _fragment(file, own, settings, expected) for file, own in zip(files, values, strict=True)
    ]
    source = group_fragments(str(location), list(zip(names, fragments, strict=True)))
    # A partition's folder is a part of the data set above it, however that was reached.
    within = above if location == root else []
    top = location
    for _ in within:
        top = top.parent
    return replace(source, identity=top.identity, within="/".join(within))


def typed_values(texts: Sequence[dict[str, str | None]]) -> list[dict[str, Any]]:
    """Partition values as numbers or dates, where every one of a column is spelled as such."""
    typed: list[dict[str, Any]] = [dict(each) for each in texts]
    readers: tuple[Callable[[str], Any], ...] = (int, date.fromisoformat, float)
    for column in {column for each in texts for column in each}:
        spellings = {text for each in texts if (text := each.get(column)) is not None}
        for reader in readers:
            with suppress(ValueError):
                if all(str(reader(text)) == text and len(text) < 19 for text in spellings):
                    for each in typed:
                        if each.get(column) is not None:
                            each[column] = reader(each[column])
                    break
    return typed


def _find(location: Location) -> tuple[Location, list[Location]]:
    if location.is_file():
        return location.parent, [location]
    root, pattern = location, list[str]()
    while not root.is_folder() and re.search(r"[*?[]", root.path):
        root, pattern = root.parent, [root.name, *pattern]
    if not root.is_folder():
        raise TanError(f"{without_password(str(location))}: no such file or folder")
    deep = len(pattern) != 1 or "." not in pattern[0]
    named, inside = [], []
    for info in root.entries(recursive=deep):
        steps = info.path.removeprefix(root.path).strip("/").split("/")
        hidden = any(step[0] in "._" and "=" not in step for step in steps) or "~$" in steps[-1]
        if info.is_file and not hidden and not _IN_MODEL.search("/".join(steps)):
            if pattern and steps_match(steps, pattern):
                named.append(info.path)
            elif any(steps_match(steps[:end], pattern) for end in range(len(steps))):
                inside.append(info.path)
    # A folder or a bare star may also hold manifests and notes: take its tables only.
    if pattern and not pattern[-1].endswith("*"):
        paths = named + [path for path in inside if _is_table(path)]
    else:
        paths = [path for path in named + inside if _is_table(path)] or named
    if not paths:
        raise TanError(f"{location}: holds no Parquet, CSV or other table files")
    paths.sort(key=lambda path: (natural_key(path), path))
    return root, [Location(path, root.is_local) for path in paths]


def _is_table(path: str) -> bool:
    name = path.rpartition("/")[2]
    unnamed_part = "." not in name and name[0].isdigit()  # as Hive and Trino write them
    return unnamed_part or file_ending(name) in PARQUET + DELIMITED + OTHER_TABLES


def _fragment(
    file: Location, values: dict[str, Any], settings: SourceSettings, expected: Sequence[str]
) -> Fragment:
    ending = file_ending(file.name)
    if ending not in PARQUET + DELIMITED + OTHER_TABLES:
        with file.open() as opened:
            ending = ".parquet" if opened.read(4) == b"PAR1" else ending
    if ending in PARQUET:
        return ParquetFragment(file, values)
    return reader_for(ending)(file, values, settings, expected)
