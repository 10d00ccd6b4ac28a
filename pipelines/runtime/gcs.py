"""Reaching Google Cloud Storage. Credentials become a token here, and Arrow is given only that, so
that it never goes looking in a cloud's metadata service."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from pyarrow import fs

from tan_core.errors import TanError

from .extras import require
from .secrets import one_line
from .store import TIMEOUT_SECONDS, Store, server_time, split
from .threads import MAX_THREADS

GOOGLE_ENDPOINT = "https://storage.googleapis.com"
SCOPE = "https://www.googleapis.com/auth/cloud-platform"
# A metadata service hands out one token until its last few minutes, so none is kept for longer.
TOKEN_KEPT_SECONDS = 120
RETRIES = 5  # after ever longer pauses, since an object takes only one write a second
PASSING_FAILURES = (408, 429, 500, 502, 503, 504)


class GoogleStorage(Store):
    """It is written through Google's JSON API, where an upload is one request."""

    def url(self, path: str) -> str:
        return f"gs://{path}"

    def filesystem(self) -> fs.FileSystem:
        return _filesystem(access())

    def upload(self, file: str, path: str) -> None:
        if not os.path.getsize(file):  # requests would send it without stating its length
            self.write_empty(path, only_if_absent=False)
            return
        with open(file, "rb") as content:
            self._require_success(path, _post(path, content, {}))

    def write_empty(self, path: str, only_if_absent: bool) -> bool:
        condition = {"ifGenerationMatch": "0"} if only_if_absent else {}
        reply = _post(path, b"", condition)
        if reply.status_code == HTTPStatus.PRECONDITION_FAILED:
            return False
        self._require_success(path, reply)
        return True

    def delete(self, path: str) -> None:
        bucket, key = split(path)
        reply = _request("DELETE", f"storage/v1/b/{bucket}/o/{quote(key, safe='')}", {})
        if reply.status_code != HTTPStatus.NOT_FOUND:
            self._require_success(path, reply)

    def ages(self, prefix: str) -> dict[str, float]:
        bucket, _ = split(prefix)
        ages = {}
        for reply in self._pages(prefix):
            now = server_time(reply.headers["Date"])
            for entry in reply.json().get("items", []):
                written = datetime.fromisoformat(entry["updated"])
                ages[f"{bucket}/{entry['name']}"] = (now - written).total_seconds()
        return ages

    def entries(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        """Arrow lists only those folders for which someone has written a marker."""
        infos = super().entries(selector)
        if selector.recursive:
            return infos
        bucket, _ = split(selector.base_dir)
        listed = {info.path.rstrip("/") for info in infos}
        for reply in self._pages(f"{selector.base_dir}/", delimiter="/"):
            for prefix in reply.json().get("prefixes", []):
                folder = f"{bucket}/{prefix}".rstrip("/")
                if folder not in listed:
                    infos.append(fs.FileInfo(folder, fs.FileType.Directory))
        return infos

    def delta_options(self) -> None:
        return None

    def _pages(self, prefix: str, **options: str) -> Iterator[Any]:
        """The replies that list what starts so."""
        bucket, key = split(prefix)
        query = {"prefix": key, **options}
        while True:
            reply = _request("GET", f"storage/v1/b/{bucket}/o", query)
            self._require_success(prefix, reply)
            yield reply
            query["pageToken"] = reply.json().get("nextPageToken")
            if not query["pageToken"]:
                return

    def _require_success(self, path: str, reply: Any) -> None:
        if not reply.ok:
            raise OSError(f"{self.url(path)}: {reply.status_code} {one_line(reply.text)}")


@dataclass(frozen=True)
class Access:
    """What a client needs to reach the store. Without a token, requests are anonymous."""

    endpoint: str
    token: str | None = field(repr=False)


def access() -> Access:
    """The access that holds now, from credentials that the user gave or asked for."""
    emulator = os.environ.get("STORAGE_EMULATOR_HOST", "").rstrip("/")
    endpoint = emulator or GOOGLE_ENDPOINT
    if "://" not in endpoint:
        endpoint = f"http://{endpoint}"
    token = os.environ.get("GOOGLE_OAUTH_ACCESS_TOKEN", "").strip()
    if token:
        return Access(endpoint, token)
    if emulator:  # as in Google's own clients, it is not shown the user's real credentials
        return Access(endpoint, None)
    file = _credentials_file()
    if file is None and os.environ.get("NO_GCE_CHECK", "").lower() != "false":
        raise TanError(
            "gs:// needs credentials: set GOOGLE_APPLICATION_CREDENTIALS or "
            "GOOGLE_OAUTH_ACCESS_TOKEN, run `gcloud auth application-default login`, or set "
            "NO_GCE_CHECK=false to use the machine's service account"
        )
    return Access(endpoint, _token(file, period=int(time.time() / TOKEN_KEPT_SECONDS)))


def _credentials_file() -> str | None:
    """The file that the user named, or else the one that a login with gcloud left."""
    named = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    if named:
        if not os.path.isfile(named):  # not quoted: it may be the key itself, set by mistake
            raise TanError("GOOGLE_APPLICATION_CREDENTIALS must be the path of a file")
        return named
    settings = os.environ.get("APPDATA") or os.path.expanduser("~/.config")
    folder = os.environ.get("CLOUDSDK_CONFIG") or os.path.join(settings, "gcloud")
    left = os.path.join(folder, "application_default_credentials.json")
    return left if os.path.isfile(left) else None


@lru_cache(maxsize=1)
def _token(file: str | None, period: int) -> str:
    """A token for a file's credentials, or else the machine's. It is kept for one period."""
    auth = require("google.auth", "gcs")
    transport = require("google.auth.transport.requests", "gcs")
    try:
        if file is None:
            credentials = require("google.auth.compute_engine", "gcs").Credentials()
        else:
            credentials, _ = auth.load_credentials_from_file(file, scopes=[SCOPE])
        credentials.refresh(transport.Request())
    except auth.exceptions.DefaultCredentialsError as error:
        raise TanError(f"Google credentials: {one_line(error.args[0])}") from None
    except auth.exceptions.GoogleAuthError as error:
        raise OSError(f"Google credentials: {one_line(error)}") from None
    return str(credentials.token)


@lru_cache(maxsize=1)
def _filesystem(access: Access) -> fs.FileSystem:
    """Kept for its open connections."""
    scheme, _, host = access.endpoint.partition("://")
    # Arrow wants to be told when a token ends. Only the server knows, and says so in time.
    far_off = datetime.now(UTC) + timedelta(days=365)
    return fs.GcsFileSystem(
        anonymous=access.token is None,
        access_token=access.token,
        credential_token_expiration=far_off if access.token else None,
        scheme=scheme,
        endpoint_override=host,
        retry_time_limit=timedelta(seconds=TIMEOUT_SECONDS),
    )


def _post(path: str, content: Any, condition: dict[str, str]) -> Any:
    """The request states its length, so the store drops one that is cut short."""
    bucket, key = split(path)
    query = {"uploadType": "media", "name": key, **condition}
    return _request("POST", f"upload/storage/v1/b/{bucket}/o", query, content)


def _request(method: str, resource: str, query: dict[str, str], content: Any = None) -> Any:
    now = access()

    def sign(request: Any) -> Any:
        if now.token:
            request.headers["Authorization"] = f"Bearer {now.token}"
        return request

    url = f"{now.endpoint}/{resource}"
    return _session(os.getpid()).request(
        method, url, params=query, data=content, auth=sign, timeout=TIMEOUT_SECONDS
    )


@lru_cache(maxsize=1)
def _session(process: int) -> Any:
    """Kept for its open connections, which a forked process must not share."""
    requests = require("requests", "gcs")
    retry = requests.adapters.Retry(
        total=RETRIES,
        backoff_factor=1,
        allowed_methods=None,  # each of ours may be repeated
        status_forcelist=PASSING_FAILURES,
        raise_on_status=False,
    )
    adapter = requests.adapters.HTTPAdapter(max_retries=retry, pool_maxsize=MAX_THREADS)
    session = requests.Session()
    session.mount("https://", adapter)
    session.mount("http://", adapter)
    session.headers["Content-Type"] = "application/octet-stream"
    return session
