"""What tan needs of an object store.

Arrow reads every store, but writes to none. Its writers cannot be abandoned, so a failure publishes
a file that was cut short, and on Azure they empty the old file as soon as they are opened.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime

from pyarrow import fs

from tan_core.errors import TanError

TIMEOUT_SECONDS = 60  # as boto3 waits; Arrow's few seconds are too short on a busy machine


@dataclass(frozen=True)
class Store(ABC):
    """An object store, whose paths are `bucket/key`. Its failures are raised as `OSError`.

    It holds no credential or connection, so workers can take it.
    """

    @classmethod
    def locate(cls, rest: str) -> tuple[Store, str]:
        """The store and the path that follow `scheme://`."""
        bucket, _ = split(rest)
        has_credentials = "@" in bucket or (":" in bucket and "@" in rest)  # a key may hold a slash
        if not bucket or has_credentials:
            example = cls().url("bucket/key")
            raise TanError(f"expected {example}, with credentials in the environment, not the URL")
        return cls(), rest

    @abstractmethod
    def url(self, path: str) -> str:
        """The one spelling under which a path is shown and stored."""

    @abstractmethod
    def filesystem(self) -> fs.FileSystem:
        """An Arrow file system, for reading."""

    @abstractmethod
    def upload(self, file: str, path: str) -> None:
        """Copy a local file to an object, which appears whole or not at all."""

    @abstractmethod
    def write_empty(self, path: str, only_if_absent: bool) -> bool:
        """Write an empty object. False if it had to be absent and was not."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Delete an object, if it is there."""

    @abstractmethod
    def ages(self, prefix: str) -> dict[str, float]:
        """For each path that starts so, the seconds since it was written, by the server's clock."""

    @abstractmethod
    def delta_options(self) -> dict[str, str] | None:
        """How Polars and deltalake reach the store; None if they cannot be given its access."""

    def info(self, path: str) -> fs.FileInfo:
        """A path's type, size and time."""
        return self.filesystem().get_file_info(path)

    def entries(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        """What a folder holds. A recursive listing need not name folders."""
        return list(self.filesystem().get_file_info(selector))

    def paths_in(self, folder: str) -> list[str]:
        """All that must be deleted for a folder to be gone, each path before its own folder."""
        return sorted(self.ages(f"{folder}/"), reverse=True)


def split(path: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = path.partition("/")
    return bucket, key


def server_time(date_header: str) -> datetime:
    """When a server answered, by its own clock."""
    from email.utils import parsedate_to_datetime  # here, to keep it out of every start-up

    return parsedate_to_datetime(date_header)
