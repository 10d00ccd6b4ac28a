"""Azure Blob Storage, with or without Data Lake's hierarchical namespace."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pyarrow import fs

from tan_core.errors import TanError

from .azure_access import Access, access, configured_account
from .extras import require
from .masking import Masked, without_signature
from .store import TIMEOUT_SECONDS, Store, server_time, split

LARGEST_SINGLE_UPLOAD = 2**23  # bytes, which are held in memory; a larger file goes in blocks
# container@account.dfs.core.windows.net, container@account or container
_AUTHORITY = re.compile(
    r"(?P<container>[a-z0-9$-]+)(@(?P<account>[a-z0-9]+)(\.(dfs|blob)\.(?P<cloud>[a-z0-9.-]+))?)?"
)


@dataclass(frozen=True)
class AzureStorage(Store):
    """One storage account, whose buckets are called containers."""

    account: str
    cloud: str  # its domain, such as core.windows.net

    @classmethod
    def locate(cls, rest: str) -> tuple[Store, str]:
        authority, _, key = rest.partition("/")
        named = _AUTHORITY.fullmatch(authority.lower())
        if named is None:
            raise TanError(
                "expected abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH or "
                "az://CONTAINER/PATH, with credentials in the environment and not in the URL"
            )
        configured, cloud = configured_account()
        account = named["account"] or configured
        if not account:
            raise TanError(
                f"az://{authority} names no account: set AZURE_STORAGE_ACCOUNT_NAME, or write "
                f"abfss://{authority}@ACCOUNT.dfs.core.windows.net"
            )
        return cls(account, named["cloud"] or cloud), f"{named['container']}/{key}"

    def url(self, path: str) -> str:
        container, key = split(path)
        return f"abfss://{container}@{self.account}.dfs.{self.cloud}/{key}".removesuffix("/")

    def filesystem(self) -> fs.FileSystem:
        return _filesystem(self._access())

    def upload(self, file: str, path: str) -> None:
        """A large file goes in blocks, which one last request makes the blob's content."""
        with open(file, "rb") as content, self._container(path) as container:
            container.upload_blob(split(path)[1], content, overwrite=True)

    def write_empty(self, path: str, only_if_absent: bool) -> bool:
        with self._container(path) as container, suppress(_errors().ResourceExistsError):
            container.upload_blob(split(path)[1], b"", overwrite=not only_if_absent)
            return True
        return False

    def delete(self, path: str) -> None:
        with self._container(path) as container, suppress(_errors().ResourceNotFoundError):
            container.delete_blob(split(path)[1])

    def ages(self, prefix: str) -> dict[str, float]:
        name, key = split(prefix)
        dates = []

        def note_date(reply: Any) -> None:
            dates.append(reply.http_response.headers.get("Date"))

        ages = {}
        with self._container(prefix) as container:
            for blob in container.list_blobs(key, raw_response_hook=note_date):
                now = server_time(dates[-1])
                ages[f"{name}/{blob.name}"] = (now - blob.last_modified).total_seconds()
        return ages

    def paths_in(self, folder: str) -> list[str]:
        """In a hierarchical namespace, the folder is an object too."""
        if self.info(folder).type != fs.FileType.Directory:
            return []
        return [*super().paths_in(folder), folder]

    def delta_options(self) -> dict[str, str] | None:
        return self._access().storage_options()

    def _access(self) -> Access:
        return access(self.account, self.cloud)

    @contextmanager
    def _container(self, path: str) -> Iterator[Any]:
        """The client of a path's container, whose failures are those of any other file system."""
        errors = _errors()
        try:
            yield _service(self._access()).get_container_client(split(path)[0])
        except errors.AzureError as error:
            raise OSError(f"{self.url(path)}: {without_signature(error)}") from None


def _errors() -> Any:
    return require("azure.core.exceptions", "azure")


# A source, a model and scores may each lie in an account of their own.
@lru_cache(maxsize=3)
def _service(access: Access) -> Any:
    """Kept for its open connections and its token."""
    blobs = require("azure.storage.blob", "azure")
    return blobs.BlobServiceClient(
        access.endpoint,
        access.sdk_credential(),
        read_timeout=TIMEOUT_SECONDS,
        max_single_put_size=LARGEST_SINGLE_UPLOAD,
    )


@lru_cache(maxsize=3)
def _filesystem(access: Access) -> fs.FileSystem:
    """Kept for its open connections and its token."""
    filesystem = fs.AzureFileSystem(access.account, **access.arrow_options())
    return Masked(filesystem) if access.sas_token else filesystem
