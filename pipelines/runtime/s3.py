"""Reaching S3. Credentials, region and endpoint are found once, as the AWS tools find them, and
handed to every library, so that none goes looking in a cloud's metadata service."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pyarrow import fs

from tan_core.errors import TanError

from .secrets import one_line
from .store import TIMEOUT_SECONDS, Store, server_time, split
from .threads import MAX_THREADS

DEFAULT_REGION = "us-east-1"
UPLOAD_THREADS = 4  # for each file; every one holds a connection
TAKEN = ("PreconditionFailed", "ConditionalRequestConflict")


@dataclass(frozen=True)
class Access:
    """What a library needs to reach S3. Without a key, requests go unsigned."""

    endpoint: str | None
    region: str
    key: str | None = field(default=None, repr=False)
    secret: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)

    def storage_options(self) -> dict[str, str]:
        """As Polars and deltalake take it."""
        options = {
            "aws_region": self.region,
            "aws_endpoint_url": self.endpoint,
            "aws_access_key_id": self.key,
            "aws_secret_access_key": self.secret,
            "aws_session_token": self.token,
        }
        if self.key is None:
            options["aws_skip_signature"] = "true"
        if self.endpoint and self.endpoint.startswith("http://"):
            options["aws_allow_http"] = "true"
        return {name: value for name, value in options.items() if value}

    def iceberg_properties(self) -> dict[str, str]:
        """As PyIceberg takes it."""
        properties = {
            "s3.region": self.region,
            "s3.endpoint": self.endpoint,
            "s3.access-key-id": self.key,
            "s3.secret-access-key": self.secret,
            "s3.session-token": self.token,
        }
        if self.key is None:
            properties["s3.anonymous"] = "true"
        return {name: value for name, value in properties.items() if value}


def access() -> Access:
    """The access that holds now. Credentials that are about to expire are renewed."""
    connection = _connect(_configuration())
    if connection.credentials is None:
        return Access(connection.endpoint, connection.region)
    with as_os_errors("AWS credentials"):
        now = connection.credentials.get_frozen_credentials()
    return Access(connection.endpoint, connection.region, now.access_key, now.secret_key, now.token)


class S3(Store):
    """Amazon S3, or a store that speaks its protocol. It is written with boto3."""

    def url(self, path: str) -> str:
        return f"s3://{path}"

    def filesystem(self) -> fs.FileSystem:
        return _filesystem(access())

    def upload(self, file: str, path: str) -> None:
        """A large file goes in pieces, which one last request joins."""
        from boto3.s3.transfer import TransferConfig

        bucket, key = split(path)
        config = TransferConfig(max_concurrency=UPLOAD_THREADS)
        with as_os_errors(self.url(path)):
            _client().upload_file(file, bucket, key, Config=config)

    def write_empty(self, path: str, only_if_absent: bool) -> bool:
        from botocore.exceptions import ClientError

        bucket, key = split(path)
        condition = {"IfNoneMatch": "*"} if only_if_absent else {}
        with as_os_errors(self.url(path)):
            try:
                _client().put_object(Bucket=bucket, Key=key, Body=b"", **condition)
            except ClientError as error:
                code = error.response["Error"]["Code"]
                if code in TAKEN:
                    return False
                if code == "NotImplemented" and only_if_absent:  # an older store
                    return self.write_empty(path, only_if_absent=False)
                raise
        return True

    def delete(self, path: str) -> None:
        bucket, key = split(path)
        with as_os_errors(self.url(path)):
            _client().delete_object(Bucket=bucket, Key=key)

    def ages(self, prefix: str, limit: int | None = None) -> dict[str, float]:
        bucket, key = split(prefix)
        ages = {}
        with as_os_errors(self.url(prefix)):
            listing = _client().get_paginator("list_objects_v2")
            pages = listing.paginate(
                Bucket=bucket, Prefix=key, PaginationConfig={"MaxItems": limit}
            )
            for page in pages:
                now = server_time(page["ResponseMetadata"]["HTTPHeaders"]["date"])
                for entry in page.get("Contents", []):
                    ages[f"{bucket}/{entry['Key']}"] = (now - entry["LastModified"]).total_seconds()
        return ages

    def delta_options(self) -> dict[str, str]:
        return access().storage_options()

    def info(self, path: str) -> fs.FileInfo:
        """A policy may let `path/` be listed, but hide whether `path` itself is an object."""
        try:
            return super().info(path)
        except OSError:
            if not self._can_list(f"{path}/") or self._can_list(path):
                raise
        is_there = self.ages(f"{path}/", limit=1)
        return fs.FileInfo(path, fs.FileType.Directory if is_there else fs.FileType.NotFound)

    def _can_list(self, prefix: str) -> bool:
        try:
            self.ages(prefix, limit=1)
        except OSError:
            return False
        return True


def _client() -> Any:
    return _connect(_configuration()).client


@contextmanager
def as_os_errors(place: str) -> Iterator[None]:
    """Raise boto's failures as those of any other file system."""
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise OSError(f"{place}: {one_line(error)}") from None


@dataclass(frozen=True)
class _Connection:
    client: Any
    credentials: Any
    endpoint: str | None  # None for Amazon's own
    region: str


def _configuration() -> tuple[object, ...]:
    """Whatever a connection depends on: the AWS variables, and when the AWS files changed."""
    variables = sorted(item for item in os.environ.items() if item[0].startswith("AWS_"))
    files = [
        os.environ.get("AWS_CONFIG_FILE", "~/.aws/config"),
        os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
    ]
    times = []
    for file in map(os.path.expanduser, files):
        times.append(os.path.getmtime(file) if os.path.exists(file) else None)
    return (*variables, *times)


@lru_cache(maxsize=1)
def _connect(configuration: tuple[object, ...]) -> _Connection:
    """Kept while the configuration stays, since finding credentials may take a request."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError

    try:
        core = _session()
        credentials = core.get_credentials()
        region = os.environ.get("AWS_REGION") or core.get_config_variable("region")
        endpoint = _endpoint(core)
        config = Config(
            signature_version="s3v4" if credentials else UNSIGNED,
            retries={"mode": "standard"},
            max_pool_connections=MAX_THREADS * UPLOAD_THREADS,
            request_checksum_calculation="when_required",  # not all S3-like stores take them
        )
        region = region or DEFAULT_REGION
        session = boto3.Session(botocore_session=core)
        own = session.client("s3", region, endpoint_url=endpoint, config=config)
    except (BotoCoreError, ValueError) as error:
        raise TanError(f"AWS settings: {one_line(error)}") from None
    return _Connection(own, credentials, endpoint, region)


def _session() -> Any:
    """A botocore session that asks for the machine's role only if the user said so."""
    import botocore.session

    session = botocore.session.Session()
    session.set_config_variable("defaults_mode", "legacy")  # "auto" asks the metadata service
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        session.get_component("credential_provider").remove("iam-role")
    return session


def _endpoint(session: Any) -> str | None:
    from botocore.configprovider import ConfiguredEndpointProvider

    if session.get_config_variable("ignore_configured_endpoint_urls"):
        return None
    provider = ConfiguredEndpointProvider(session.full_config, session.get_scoped_config(), "s3")
    return provider.provide()


@lru_cache(maxsize=1)
def _filesystem(access: Access) -> fs.FileSystem:
    """Kept for its open connections."""
    return fs.S3FileSystem(
        endpoint_override=access.endpoint,
        region=access.region,
        anonymous=access.key is None,
        access_key=access.key,
        secret_key=access.secret,
        session_token=access.token,
        connect_timeout=TIMEOUT_SECONDS,
        request_timeout=TIMEOUT_SECONDS,
    )
