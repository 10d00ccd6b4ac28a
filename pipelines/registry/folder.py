"""A model folder: immutable versions, a pointer to the current one, and their log.

A version exists once its manifest does, which is written last.
"""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.location import PARTIAL, VERSION_NAME, Location
from .log import EventName, Log
from .records import Manifest
from .trained import Trained
from .version import Version

_VERSION = re.compile(VERSION_NAME)
_DRAFT = re.compile(rf"\.[0-9a-f]{{32}}{PARTIAL}")


def new_version() -> str:
    """The time to the millisecond, so that names sort by age, and a random suffix."""
    to_the_microsecond = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
    return f"{to_the_microsecond[:-3]}Z-{secrets.token_hex(2)}"


class Registry:
    """The versions in a folder. The path of one version stands for that version."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.root = Location.of(folder)
        self._named_by_path = None
        if _VERSION.fullmatch(self.root.name) and self.root.parent.name == "versions":
            self._named_by_path = self.root.name
            self.root = self.root.parent.parent

    def version(self, name: str) -> Version:
        """A version by its full name, whether or not it exists."""
        return Version(self.root / "versions" / name)

    def versions(self) -> list[str]:
        """The names of the complete versions, oldest first."""
        return [name for name in self._folders() if self.version(name).exists()]

    def current(self) -> str | None:
        """What the pointer says, if there is one."""
        pointer = self.root / "CURRENT"
        if not pointer.is_file():
            return None
        return pointer.read_bytes().decode(errors="replace").strip()

    def choose(self, version: str | None = None) -> str:
        """The full name of a version, by default the current one. Any unique beginning or ending
        of a name will do."""
        if version is None:
            return self._default()
        found = [v for v in self.versions() if v.startswith(version) or v.endswith(version)]
        if len(found) != 1:
            how_many = "more than one" if found else "no"
            raise TanError(f"{self.root}: {how_many} version matches {version!r}: see `tan models`")
        return found[0]

    def load(self, version: str | None = None) -> Trained:
        """A version, by default the current one, which then needs its files no more."""
        return self.version(self.choose(version)).load()

    def readable_manifest(self, version: str) -> Manifest | None:
        """A version's manifest, or None if that is damaged or gone."""
        try:
            return self.version(version).manifest()
        except TanError:
            return None

    def model_id(self) -> str | None:
        """The name of the model's first version, which every later one carries. So a model keeps
        its id when its folder is moved or copied, and when that version is pruned."""
        versions = self.versions()
        for version in reversed(versions):
            manifest = self.readable_manifest(version)
            if manifest and manifest.lineage.model_id:
                return manifest.lineage.model_id
        return versions[0] if versions else None

    def log(self) -> Log:
        """The log as it is now."""
        return Log(self.root / "log")

    def store(self, version: str, files: Mapping[str, pa.Table]) -> None:
        """Add a version, without making it current."""
        self.version(version).write(files)

    def make_current(self, version: str, log: Log, event: EventName = "promoted") -> None:
        """Move the pointer. If a kill comes before the event is logged, the next writer logs it."""
        (self.root / "CURRENT").write_bytes(f"{version}\n".encode())
        log.add(event, version)

    @contextmanager
    def writing(self) -> Iterator[Log]:
        """Hold the folder's lock, mend what a killed run left, and give the log."""
        if self.root.is_file():
            raise TanError(f"{self.root}: is a file, not a folder for model versions")
        with self.root.locked():
            if self.root.is_local:  # elsewhere a run that lost its lock may still be under way
                self._clear_drafts()
            log = self.log()
            self._log_unknown_versions(log)
            self._log_pointer(log)
            yield log

    def _default(self) -> str:
        name = self._named_by_path or self.current()
        if not name and self.versions():
            raise TanError(f"{self.root}: no version is current")
        if not name:
            raise TanError(f"{self.root}: holds no model: run `tan train`")
        if not _VERSION.fullmatch(name):
            raise TanError(f"{self.root}: CURRENT is damaged: run `tan promote`")
        return name

    def _folders(self) -> list[str]:
        names = [info.base_name for info in (self.root / "versions").entries()]
        return sorted(filter(_VERSION.fullmatch, names))

    def _clear_drafts(self) -> None:
        for name in {*self._folders()} - {*self.versions(), self.current()}:
            self.version(name).delete()
        for folder in (self.root, self.root / "log"):
            for info in folder.entries():
                if _DRAFT.fullmatch(info.base_name):
                    (folder / info.base_name).delete()

    def _log_unknown_versions(self, log: Log) -> None:
        """Format 1 kept no log. Its versions became current in order, unless they were rejected."""
        known = log.versions_with(["promoted", "rejected", "challenger", "inherited"])
        current = self.current() or ""
        for name in self.versions():
            manifest = None if name in known else self.readable_manifest(name)
            if manifest is None:
                continue
            if manifest.lineage.rejected and name != current:
                log.add("rejected", name)
            elif manifest.format_version == 1:
                log.add("inherited", name)
                if name <= current:
                    log.add("promoted", name)

    def _log_pointer(self, log: Log) -> None:
        """Catch up with a pointer that was moved by hand, or by a run killed just afterwards."""
        current = self.current()
        line = log.succession()
        if current is None or not _VERSION.fullmatch(current) or line[-1:] == [current]:
            return
        log.add("rolled back" if current in line else "promoted", current)
