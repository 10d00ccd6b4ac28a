"""A path on local disk or S3-compatible storage, with atomic writes and locks."""

from __future__ import annotations

import os
import posixpath
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
from pyarrow import fs

from tan_core.errors import TanError

from ..config.base import STANDS_ALONE
from .secrets import Address, without_password

PARTIAL = ".partial"
VERSION_NAME = "[0-9]{8}T[0-9]{9}Z-[0-9a-f]{4}"


@cache
def _s3(endpoint: str | None, region: str, key: str | None, secret: str | None) -> fs.FileSystem:
    # Without this the AWS SDK asks a cloud metadata address that the user never named.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return fs.S3FileSystem(endpoint_override=endpoint, region=region)


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def s3_region() -> str:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"


def portable(location: str) -> str:
    """A location that means the same from any folder, without its password."""
    if STANDS_ALONE.match(location):
        return without_password(location)
    return os.path.abspath(location)


@dataclass(frozen=True)
class Location:
    path: str  # absolute, or bucket/key
    is_local: bool = True

    @classmethod
    def of(cls, text: str | os.PathLike[str]) -> Location:
        resolved = Address(text).resolved
        scheme, is_url, rest = resolved.partition("://")
        if not is_url or scheme == "file":
            return cls(os.path.abspath(os.path.expanduser(rest if is_url else resolved)))
        if scheme not in ("s3", "s3a") or "@" in rest.partition("/")[0]:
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
        return os.path.realpath(self.path) if self.is_local else str(self)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Location:
        return Location(posixpath.dirname(self.path), self.is_local)

    @property
    def filesystem(self) -> fs.FileSystem:
        if self.is_local:
            return fs.LocalFileSystem()
        keys = map(os.environ.get, ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
        return _s3(s3_endpoint(), s3_region(), *keys)

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def is_file(self) -> bool:
        return bool(self.info().is_file)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def contains(self, other: Location) -> bool:
        return f"{other.identity}/".startswith(f"{self.identity}/")

    def entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return sorted(self.filesystem.get_file_info(selector), key=lambda info: info.path)

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    @contextmanager
    def replacing(self, staging: Location | None = None) -> Iterator[Any]:
        """A file to write, which takes this one's place whole, or not at all if the block fails.

        It is written in the folder `staging`, by default beside its target.
        """
        draft = (staging or self.parent) / f".{uuid.uuid4().hex}{PARTIAL}"
        if self.is_local:
            os.makedirs(draft.parent.path, exist_ok=True)
        try:
            with self.filesystem.open_output_stream(draft.path, compression=None) as file:
                yield file
            if self.is_local:
                with open(draft.path, "rb+") as written:
                    os.fsync(written.fileno())
                os.makedirs(self.parent.path, exist_ok=True)
            self.filesystem.move(draft.path, self.path)
        except BaseException:
            with suppress(OSError):
                draft.delete()
            raise

    def write_bytes(self, data: bytes) -> None:
        with self.replacing() as file:
            file.write(data)

    def delete(self) -> None:
        self.filesystem.delete_file(self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run that is writing to this folder. Object stores have no locks."""
        if not self.is_local:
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
            shutil.copyfileobj(original, copy, 2**24)

    def has_same_bytes(self, other: Location) -> bool:
        """Whether two files are equal."""
        with self.open() as mine, other.open() as theirs:
            while chunk := mine.read(2**24):
                if chunk != theirs.read(2**24):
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
        with suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.path)
