"""A path on local disk or S3-compatible storage, with atomic writes and locks."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyarrow import fs

from tan_core.errors import TanError

from ..config.base import SCHEME, STANDS_ALONE
from . import paths, s3, s3_lock
from .secrets import Address, without_password

PARTIAL = ".partial"  # the ending of a draft
VERSION_NAME = "[0-9]{8}T[0-9]{9}Z-[0-9a-f]{4}"
CHUNK_BYTES = 2**24


def portable(location: str) -> str:
    """A location that means the same from any folder, without its password."""
    if STANDS_ALONE.match(location):
        return without_password(location)
    return paths.absolute(location)


@dataclass(frozen=True)
class Location:
    """A file or folder, which need not exist."""

    path: str  # absolute, or bucket/key; with forward slashes on every system
    is_local: bool = True

    @classmethod
    def of(cls, text: str | os.PathLike[str]) -> Location:
        """From a path, or a `file://` or `s3://` URL, as the user wrote it."""
        resolved = Address(text).resolved
        if not re.search(SCHEME, resolved):
            return cls(paths.absolute(resolved))
        scheme, _, rest = resolved.partition("://")
        if scheme.lower() == "file":
            return cls(paths.absolute(paths.from_file_url(rest)))
        bucket, _ = s3.split(rest)
        if scheme.lower() not in ("s3", "s3a") or not bucket or "@" in bucket:
            shown = without_password(os.fspath(text))
            raise TanError(f"{shown}: expected a path, or s3://bucket/key without credentials")
        return cls(rest.rstrip("/"), is_local=False)

    def __str__(self) -> str:
        return self.path if self.is_local else f"s3://{self.path}"

    def __truediv__(self, name: str) -> Location:
        return Location(posixpath.join(self.path, name) if name else self.path, self.is_local)

    @property
    def identity(self) -> str:
        """The same for every path that leads here, through links or not."""
        return paths.real(self.path) if self.is_local else str(self)

    @property
    def name(self) -> str:
        """The last step of the path."""
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Location:
        """The folder that holds it."""
        above = paths.parent(self.path) if self.is_local else posixpath.dirname(self.path)
        return Location(above, self.is_local)

    @property
    def filesystem(self) -> fs.FileSystem:
        """For reading. Write through `replacing`."""
        return fs.LocalFileSystem() if self.is_local else s3.filesystem()

    def info(self) -> fs.FileInfo:
        """Its type, size and time."""
        try:
            return self.filesystem.get_file_info(self.path)
        except OSError:
            if self.is_local or not s3.is_open_only_below(self.path):
                raise
        is_there = s3.paths_starting(f"{self.path}/", limit=1)
        return fs.FileInfo(self.path, fs.FileType.Directory if is_there else fs.FileType.NotFound)

    def is_file(self) -> bool:
        """Whether a file is there."""
        return bool(self.info().is_file)

    def is_folder(self) -> bool:
        """Whether a folder is there: on S3, any object below this prefix."""
        return bool(self.info().type == fs.FileType.Directory)

    def contains(self, other: Location) -> bool:
        """Whether the other is this one, or lies within it."""
        return f"{other.identity}/".startswith(f"{self.identity.rstrip('/')}/")

    def entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        """What the folder holds, by path; nothing, if there is no such folder."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return sorted(self.filesystem.get_file_info(selector), key=lambda info: info.path)

    def open(self) -> pa.NativeFile:
        """The file, to read at any position."""
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        """All of the file."""
        with self.open() as file:
            return bytes(file.read())

    @contextmanager
    def replacing(self, staging: Location | None = None) -> Iterator[Any]:
        """A file to write, which takes this one's place whole, or not at all if the block fails.

        On local disk it is drafted in the folder `staging`, by default beside its target. For S3
        it is drafted in a temporary file, so that the bucket never holds a draft.
        """
        if self.is_local:
            with self._renaming(staging or self.parent) as file:
                yield file
            return
        with tempfile.TemporaryDirectory(prefix="tan-") as folder:
            draft = os.path.join(folder, "draft")
            with pa.OSFile(draft, "wb") as file:
                yield file
            s3_lock.require_leases()
            s3.upload(draft, self.path)

    @contextmanager
    def _renaming(self, staging: Location) -> Iterator[Any]:
        draft = staging / f".{uuid.uuid4().hex}{PARTIAL}"
        os.makedirs(staging.path, exist_ok=True)
        try:
            with self.filesystem.open_output_stream(draft.path, compression=None) as file:
                yield file
            with open(draft.path, "rb+") as written:
                os.fsync(written.fileno())
            os.makedirs(self.parent.path, exist_ok=True)
            self.filesystem.move(draft.path, self.path)
        except BaseException:
            with suppress(OSError):
                draft.delete()
            raise

    def write_bytes(self, data: bytes) -> None:
        """Replace the file in one step."""
        with self.replacing() as file:
            file.write(data)

    def delete(self) -> None:
        """Delete the file."""
        if self.is_local:
            self.filesystem.delete_file(self.path)
        else:
            s3_lock.require_leases()
            s3.delete(self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run that is writing to this folder, and keep the next one waiting."""
        if not self.is_local:
            with s3_lock.locked(self.path):
                yield
            return
        from filelock import FileLock

        os.makedirs(self.path, exist_ok=True)
        with FileLock((self / ".lock").path):
            yield

    def is_top(self) -> bool:
        """Whether a file from beside this folder could not be renamed into it."""
        return os.path.ismount(self.path) if self.is_local else "/" not in self.path

    def files_below(self) -> list[Location]:
        """Every file in this folder and those within it."""
        infos = self.entries(recursive=True)
        return [Location(info.path, self.is_local) for info in infos if info.is_file]

    def copy_to(self, target: Location, drafts: Location) -> None:
        """Make a copy that appears whole. On local disk it is a second link, where that works."""
        if self.is_local:
            os.makedirs(target.parent.path, exist_ok=True)
            with suppress(OSError):
                return os.link(self.path, target.path)
        with self.open() as original, target.replacing(drafts) as copy:
            shutil.copyfileobj(original, copy, CHUNK_BYTES)

    def has_same_bytes(self, other: Location) -> bool:
        """Whether two files are equal."""
        with self.open() as mine, other.open() as theirs:
            while chunk := mine.read(CHUNK_BYTES):
                if chunk != theirs.read(CHUNK_BYTES):
                    return False
            return not theirs.read(1)

    def delete_with_empty_folders(self, top: Location) -> None:
        """Delete a file if it is there, and the folders below `top` that this leaves empty."""
        with suppress(FileNotFoundError):
            self.delete()
        folder = self.parent
        with suppress(OSError):  # it holds other files
            while self.is_local and folder != top:
                os.rmdir(folder.path)
                folder = folder.parent

    def delete_folder(self) -> None:
        """Delete a folder with all that it holds, if it is there."""
        if self.is_local:
            with suppress(FileNotFoundError):
                self.filesystem.delete_dir(self.path)
        else:  # Arrow would also write a marker for the folder above
            for path in s3.paths_starting(f"{self.path}/"):
                Location(path, is_local=False).delete()
