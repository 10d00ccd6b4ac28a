"""Choosing the files of a path, glob or folder, each once, and naming those passed over."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tan_core.errors import TanError

from ..runtime.location import VERSION_NAME, Location
from ..runtime.secrets import without_password
from .file_names import UNSUPPORTED, file_ending, is_engine_output, is_hidden, is_marker, is_table
from .globs import could_lead_to_match, lies_in_match, steps_match
from .partition_names import natural_key

PARQUET_MAGIC = b"PAR1"
_IN_MODEL = re.compile(rf"(^|/)versions/{VERSION_NAME}/")  # a model kept beside its data

Steps = tuple[str, ...]  # a path below the root


@dataclass(frozen=True)
class _Entry:
    steps: Steps
    size: int
    link_target: str | None = None  # its real path, if the way to it leads through a link


@dataclass
class Listing:
    """The files to read, below the deepest folder that the source names without wildcards."""

    root: Location
    files: list[Location] = field(default_factory=list)
    passed_over: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def pass_over(self, steps: Steps, reason: str) -> None:
        """Record a file or folder that is not read."""
        if not is_marker(steps[-1]):
            self.passed_over[reason].add("/".join(steps))

    def notes(self) -> tuple[str, ...]:
        """A remark for each reason, with every name."""
        notes = []
        for reason, names in sorted(self.passed_over.items()):
            notes.append(f"{self.root}: passed over ({reason}): {', '.join(sorted(names))}")
        return tuple(notes)


def list_files(location: Location) -> Listing:
    """The files that a path names, in natural order."""
    if location.is_file():
        return Listing(location.parent, [location])
    root = location
    pattern: list[str] = []
    while not root.is_folder() and re.search(r"[*?[]", root.path):
        pattern.insert(0, root.name)
        root = root.parent
    if not root.is_folder():
        raise TanError(f"{without_password(str(location))}: no such file or folder")

    listing = Listing(root)
    if root.is_local:
        entries = list(_walk(listing, pattern, (), (root.identity,)))
    else:
        entries = list(_objects(listing, pattern))
    for entry in _each_once(listing, _tables(listing, pattern, entries)):
        listing.files.append(root / "/".join(entry.steps))
    if not listing.files:
        problem = f"{location}: holds no Parquet, CSV or other table files"
        raise TanError("; ".join([problem, *listing.notes()]))
    listing.files.sort(key=lambda file: (natural_key(file.path), file.path))
    return listing


def first_bytes(file: Location) -> bytes:
    """As many as tell Parquet from anything else."""
    with file.open() as opened:
        return bytes(opened.read(len(PARQUET_MAGIC)))


def _walk(listing: Listing, pattern: list[str], folder: Steps, way: Steps) -> Iterator[_Entry]:
    """The files below a local folder. `way` has the real paths of the folders down to it.

    Arrow's own listing says nothing of a link that leads nowhere, and follows loops.
    """
    is_behind_link = way[-1] != os.path.join(way[0], *folder)
    with os.scandir((listing.root / "/".join(folder)).path) as scan:
        found = list(scan)
    for each in found:
        steps = (*folder, each.name)
        is_broken = each.is_symlink() and not os.path.exists(each.path)
        is_folder = not is_broken and each.is_dir()
        may_be_folder = is_folder or (is_broken and _may_name_folder(each.name))
        leads_to_match = may_be_folder and could_lead_to_match(steps, pattern)
        if not leads_to_match and not lies_in_match(steps, pattern):
            continue
        if is_hidden(each.name):
            listing.pass_over(steps, "hidden")
        elif is_broken:
            if may_be_folder or is_table(each.name) or steps_match(steps, pattern):
                target = os.readlink(each.path)
                raise TanError(f"{each.path}: is a link to {target}, which is not there")
            listing.pass_over(steps, "broken link")
        elif is_folder:
            real = os.path.realpath(each.path)
            if any(_is_within(earlier, real) for earlier in way):
                listing.pass_over(steps, "link to a folder above it")
            else:
                yield from _walk(listing, pattern, steps, (*way, real))
        elif each.is_file():
            is_linked = is_behind_link or each.is_symlink()
            link_target = os.path.realpath(each.path) if is_linked else None
            yield _Entry(steps, each.stat().st_size, link_target)
        else:
            listing.pass_over(steps, "no table")


def _objects(listing: Listing, pattern: list[str]) -> Iterator[_Entry]:
    """The files below a prefix of an object store."""
    is_flat = len(pattern) == 1 and "." in pattern[0]  # such as *.csv, which seldom names folders
    infos = listing.root.entries(recursive=not is_flat)
    for info in list(infos):
        if is_flat and not info.is_file and steps_match([info.base_name], pattern):
            infos += (listing.root / info.base_name).entries(recursive=True)
    for info in infos:
        steps = tuple(info.path.removeprefix(listing.root.path).strip("/").split("/"))
        if not info.is_file or not lies_in_match(steps, pattern):
            continue
        hidden = list(map(is_hidden, steps))
        if any(hidden):
            listing.pass_over(steps[: hidden.index(True) + 1], "hidden")
        else:
            yield _Entry(steps, info.size)


def _tables(listing: Listing, pattern: list[str], entries: list[_Entry]) -> list[_Entry]:
    """Those that hold rows. A folder or a bare star may also hold manifests and notes."""
    names_files = bool(pattern) and not pattern[-1].endswith("*")
    tables = []
    others = []
    for entry in entries:
        name = entry.steps[-1]
        path = "/".join(entry.steps)
        if _IN_MODEL.search(path):
            continue
        if is_engine_output(name) and not entry.size:  # a worker that got no rows
            listing.pass_over(entry.steps, "empty")
        elif is_table(name) or (names_files and steps_match(entry.steps, pattern)):
            tables.append(entry)
        elif is_engine_output(name) and file_ending(name) in UNSUPPORTED:
            problem = f"is a file of the table, but {file_ending(name)} files cannot be read"
            raise TanError(f"{listing.root / path}: {problem}")
        elif not file_ending(name) and first_bytes(listing.root / path) == PARQUET_MAGIC:
            tables.append(entry)
        else:
            others.append(entry)
    has_tables = bool(tables)
    for entry in others:
        if not has_tables and steps_match(entry.steps, pattern):  # the star must mean these
            tables.append(entry)
        else:
            listing.pass_over(entry.steps, "no table")
    return tables


def _each_once(listing: Listing, entries: list[_Entry]) -> list[_Entry]:
    """Without links to files that are read anyway.

    Two partitions may each link to one file outside, as stores that keep equal files once do.
    """
    kept = [entry for entry in entries if entry.link_target is None]
    if len(kept) == len(entries):
        return kept
    real_root = listing.root.identity
    direct = {os.path.join(real_root, *entry.steps) for entry in kept}
    links = [entry for entry in entries if entry.link_target]
    links.sort(key=lambda entry: (not _partition(entry), entry.steps))
    partitions_of: defaultdict[str | None, set[Steps]] = defaultdict(set)
    for entry in links:
        seen_in = partitions_of[entry.link_target]
        partition = _partition(entry)
        if entry.link_target in direct or partition in seen_in or (seen_in and not partition):
            listing.pass_over(entry.steps, "link to a file that is read already")
        else:
            seen_in.add(partition)
            kept.append(entry)
    return kept


def _partition(entry: _Entry) -> Steps:
    return tuple(folder for folder in entry.steps[:-1] if "=" in folder)


def _may_name_folder(name: str) -> bool:
    return "=" in name or not file_ending(name)


def _is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))
