"""A path on local disk or S3-compatible storage, with atomic writes and locks."""

from __future__ import annotations

import os
import posixpath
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
from .secrets import resolve, without_password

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
        resolved = resolve(os.fspath(text))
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
        mine, theirs = (os.path.realpath(x.path) if x.is_local else str(x) for x in (self, other))
        return f"{theirs}/".startswith(f"{mine}/")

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
