"""Delta and Iceberg tables, pinned to one version and read through Polars."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.extras import require
from ..runtime.location import Location, s3_endpoint, s3_region
from .fragment import Fragment, naming_errors
from .partition_names import natural_key, partition_name
from .request import Batch, Request
from .source import Source, group_fragments
from .window import Window

Scan = Callable[[], pl.LazyFrame]


class LakeFragment(Fragment):
    is_ordered = False

    def __init__(
        self, name: str, scan: Scan, values: Mapping[str, Any], digest: str, window: Window | None
    ) -> None:
        super().__init__(name, values)
        self.scan, self._stamp, self.window = scan, digest, window

    def stored_columns(self) -> list[str]:
        return self.scan().collect_schema().names()

    def stamp(self) -> str:
        return self._stamp

    def read(self, request: Request) -> Iterable[Batch]:
        def stream() -> Iterator[pa.Table]:
            rows = self.scan()
            for column, value in self.values.items():
                own = pl.selectors.by_name(column)
                rows = rows.filter(own.is_null() if value is None else own == value)
            if self.window:  # lets the scan skip files; the exact filter comes later
                rows = self.window.narrow(rows)
            chosen = rows.select(pl.selectors.by_name(request.columns))
            return (chunk.to_arrow() for chunk in chosen.collect_batches(chunk_size=request.rows))

        return self.fetched_once(request, stream)


def open_delta(location: Location, window: Window | None) -> Source:
    deltalake = require("deltalake", "delta")
    options = _storage_options(location)
    with naming_errors(location):
        table = deltalake.DeltaTable(str(location), storage_options=options)
        actions = pl.DataFrame(table.get_add_actions(flatten=True))
    # A deletion vector changes rows without changing files.
    rewrites = "deletionVectors" in (table.protocol().reader_features or ())
    files = [
        (
            {name: row[f"partition.{name}"] for name in table.metadata().partition_columns},
            f"{row['path']}@{table.version() if rewrites else ''}",
        )
        for row in actions.iter_rows(named=True)
    ]
    scan = partial(pl.scan_delta, str(location), version=table.version(), storage_options=options)
    return replace(_by_partition(str(location), scan, files, window), identity=location.identity)


def open_iceberg(name: str, location: Location | None, window: Window | None) -> Source:
    """A table's folder or metadata file or, without a location, `iceberg://catalog/ns.table`."""
    static = require("pyiceberg.table", "iceberg").StaticTable
    options = {"s3.endpoint": s3_endpoint(), "s3.region": s3_region()}
    properties = {key: value for key, value in options.items() if value}
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    os.environ.setdefault("POLARS_ICEBERG_PLANNER", "pyiceberg")
    with naming_errors(name):
        if location is None:
            catalog, _, identifier = name.removeprefix("iceberg://").partition("/")
            catalogs = require("pyiceberg.catalog", "iceberg")
            table = catalogs.load_catalog(catalog).load_table(identifier)
        else:
            table = static.from_metadata(str(_newest_metadata(location)), properties)
        tasks = list(table.scan().plan_files())
    spec, types = table.spec(), table.schema().as_arrow()
    # Only a column's own values make folders; a bucket or month of it does not.
    plain = {
        position: table.schema().find_column_name(field.source_id)
        for position, field in enumerate(spec.fields)
        if str(field.transform) == "identity" and all(t.file.spec_id == spec.spec_id for t in tasks)
    }
    files = [
        (
            {
                column: pa.scalar(task.file.partition[position], types.field(column).type).as_py()
                for position, column in plain.items()
            },
            str([task.file.file_path, *sorted(each.file_path for each in task.delete_files)]),
        )
        for task in tasks
    ]
    scan = partial(_scan_iceberg, table.metadata_location, dict(table.io.properties))
    return _by_partition(name, scan, files, window)


def _scan_iceberg(metadata: str, properties: dict[str, str]) -> pl.LazyFrame:
    table = require("pyiceberg.table", "iceberg").StaticTable.from_metadata(metadata, properties)
    remote = metadata.startswith("s3")
    options = _storage_options(Location.of(metadata)) if remote else None
    return pl.scan_iceberg(table, storage_options=options)


def _newest_metadata(location: Location) -> Location:
    if location.is_file():
        return location
    names = [info.base_name for info in (location / "metadata").entries()]
    versions = [name for name in names if name.endswith(".metadata.json")]
    return location / "metadata" / max(versions, key=natural_key)


def _storage_options(location: Location) -> dict[str, str] | None:
    """Explicit keys, so that no client asks a cloud metadata address for them."""
    if location.is_local:
        return None
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    options = {name.lower(): os.environ[name] for name in names if name in os.environ}
    if not options and os.environ.get("AWS_EC2_METADATA_DISABLED", "true").lower() != "false":
        raise TanError(
            f"{location}: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
            "AWS_EC2_METADATA_DISABLED=false to use the machine's role"
        )
    if endpoint := s3_endpoint():
        allow_http = str(endpoint.startswith("http://")).lower()
        options |= {"aws_endpoint_url": endpoint, "aws_allow_http": allow_http}
    return options | {"aws_region": s3_region()}


def _by_partition(
    name: str, scan: Scan, files: list[tuple[dict[str, Any], str]], window: Window | None
) -> Source:
    """Data files never change, so their names are a digest of a partition."""
    groups: dict[str, tuple[dict[str, Any], list[str]]] = {}
    for values, file in files:
        groups.setdefault(partition_name(values), (values, []))[1].append(file)
    schema = str(scan().collect_schema())
    fragments: list[tuple[str, Fragment]] = [
        (key, LakeFragment(f"{name} {key}".strip(), scan, values, f"{schema}{sorted(own)}", window))
        for key, (values, own) in groups.items()
    ]
    return group_fragments(name, fragments)
