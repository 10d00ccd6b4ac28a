"""A path on local disk or in an object store, with atomic writes and locks."""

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
from . import lease, paths
from .azure import AzureStorage
from .gcs import GoogleStorage
from .s3 import S3
from .secrets import Address, without_password
from .store import Store

PARTIAL = ".partial"  # the ending of a draft
VERSION_NAME = "[0-9]{8}T[0-9]{9}Z-[0-9a-f]{4}"
CHUNK_BYTES = 2**24
STORES: dict[str, type[Store]] = {
    "s3": S3,
    "s3a": S3,
    "gs": GoogleStorage,
    "gcs": GoogleStorage,
    "az": AzureStorage,
    "abfs": AzureStorage,
    "abfss": AzureStorage,
}
# A question mark alone is a wildcard.
_SECRET_IN_QUERY = re.compile(
    r"\?(.*&)?(sig|[\w-]*signature|account_?key|access_token|client_secret)=", re.IGNORECASE
)


def portable(location: str) -> str:
    """A location that means the same from any folder, without its password."""
    if STANDS_ALONE.match(location):
        return without_password(location)
    return paths.absolute(location)


@dataclass(frozen=True)
class Location:
    """A file or folder, which need not exist."""

    path: str  # absolute, or bucket/key; with forward slashes on every system
    store: Store | None = None  # None for the local disk

    @classmethod
    def of(cls, text: str | os.PathLike[str]) -> Location:
        """From a path or a URL, as the user wrote it. Errors do not quote a URL, since a secret
        could be anywhere in one that is not understood."""
        resolved = Address(text).resolved
        if not re.search(SCHEME, resolved):
            return cls(paths.absolute(resolved))
        scheme, _, rest = resolved.partition("://")
        scheme = scheme.lower()
        if scheme == "file":
            return cls(paths.absolute(paths.from_file_url(rest)))
        if scheme not in STORES:
            known = ", ".join(f"{name}://" for name in ("file", *STORES))
            raise TanError(
                f"unknown scheme {scheme}://: expected a path, or one of {known}. "
                "For databases, see docs/databases.md"
            )
        if _SECRET_IN_QUERY.search(rest):
            raise TanError(
                f"a {scheme}:// URL must hold no credentials, since it is shown and stored: "
                "put them in the environment, as docs/storage.md says"
            )
        store, path = STORES[scheme].locate(rest)
        return cls(path.rstrip("/"), store)

    def __str__(self) -> str:
        return self.store.url(self.path) if self.store else self.path

    def __truediv__(self, name: str) -> Location:
        return Location(posixpath.join(self.path, name) if name else self.path, self.store)

    @property
    def is_local(self) -> bool:
        """Whether it lies on a disk, and not in an object store."""
        return self.store is None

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
        return Location(above, self.store)

    @property
    def filesystem(self) -> fs.FileSystem:
        """For reading. Write through `replacing`."""
        return self.store.filesystem() if self.store else fs.LocalFileSystem()

    def info(self) -> fs.FileInfo:
        """Its type, size and time."""
        if self.store:
            return self.store.info(self.path)
        return self.filesystem.get_file_info(self.path)

    def is_file(self) -> bool:
        """Whether a file is there."""
        return bool(self.info().is_file)

    def is_folder(self) -> bool:
        """Whether a folder is there: in an object store, any object below this prefix."""
        return bool(self.info().type == fs.FileType.Directory)

    def contains(self, other: Location) -> bool:
        """Whether the other is this one, or lies within it."""
        return f"{other.identity}/".startswith(f"{self.identity.rstrip('/')}/")

    def entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        """What the folder holds, by path; nothing, if there is no such folder."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        if self.store:
            infos = self.store.entries(selector)
        else:
            infos = self.filesystem.get_file_info(selector)
        return sorted(infos, key=lambda info: info.path)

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

        On local disk it is drafted in the folder `staging`, by default beside its target. For an
        object store it is drafted in a temporary file, so that the bucket never holds a draft.
        """
        if self.store is None:
            with self._renaming(staging or self.parent) as file:
                yield file
            return
        with tempfile.TemporaryDirectory(prefix="tan-") as folder:
            draft = os.path.join(folder, "draft")
            with pa.OSFile(draft, "wb") as file:
                yield file
            lease.require_leases()
            self.store.upload(draft, self.path)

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
        if self.store is None:
            self.filesystem.delete_file(self.path)
        else:
            lease.require_leases()
            self.store.delete(self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run that is writing to this folder, and keep the next one waiting."""
        if self.store:
            with lease.locked(self.store, self.path):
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
        return [Location(info.path, self.store) for info in infos if info.is_file]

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
        if self.store is None:
            with suppress(FileNotFoundError):
                self.filesystem.delete_dir(self.path)
        else:  # Arrow would also write a marker for the folder above
            for path in self.store.paths_in(self.path):
                Location(path, self.store).delete()
