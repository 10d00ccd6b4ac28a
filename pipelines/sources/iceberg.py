"""Iceberg tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
import pyarrow as pa

from tan_core.errors import TanError

from ..runtime import s3
from ..runtime.extras import require
from ..runtime.location import Location
from .fragment import naming_errors
from .lake import DataFile, Table, with_values
from .partition_names import natural_key
from .window import Window

# How the properties end with which a catalog says who the user is to AWS.
CREDENTIAL_PROPERTIES = ("access-key-id", "role-arn", "profile-name", "s3.anonymous", "s3.signer")
AWS_CATALOGS = ("glue", "dynamodb")


@dataclass(frozen=True)
class IcebergSnapshot:
    """One version of an Iceberg table."""

    metadata: str
    properties: Mapping[str, str] = field(repr=False)  # its catalog's, for reading files

    def load(self) -> Any:
        """As a PyIceberg table."""
        static = require("pyiceberg.table", "iceberg").StaticTable
        own = _guarded(self.properties)
        is_on_s3 = self.metadata.startswith("s3")
        table = static.from_metadata(self.metadata, _with_s3_access(own) if is_on_s3 else own)
        if not is_on_s3 and table.location().startswith("s3"):  # a copy of its metadata
            return static.from_metadata(self.metadata, _with_s3_access(own))
        return table

    def rows(
        self, values: Mapping[str, Any], window: Window | None, columns: Sequence[str]
    ) -> pl.LazyFrame:
        """Polars takes the rest of its access to S3 from the table's properties."""
        table = self.load()
        options = {}
        if table.io.properties.get("s3.endpoint", "").startswith("http://"):
            options["aws_allow_http"] = "true"
        if table.io.properties.get("s3.anonymous") == "true":
            options["aws_skip_signature"] = "true"
        rows = with_values(pl.scan_iceberg(table, storage_options=options or None), values)
        return window.narrow(rows) if window else rows


def open_iceberg(location: Location) -> Table:
    """The table in a folder, or the version in a metadata file."""
    with naming_errors(location):
        file = location if location.is_file() else _current_metadata(location / "metadata")
        return _describe(str(location), IcebergSnapshot(str(file), {}))


def open_from_catalog(url: str) -> Table:
    """The table `iceberg://catalog/namespace.table`, in a catalog that PyIceberg is set up for."""
    name, _, identifier = url.partition("://")[2].partition("/")
    catalogs = require("pyiceberg.catalog", "iceberg")
    with naming_errors(url):
        own = require("pyiceberg.utils.config", "iceberg").Config().get_catalog_config(name) or {}
        completed = _with_s3_access(own)
        if str(own.get("type")).lower() in AWS_CATALOGS and "s3.anonymous" in completed:
            raise TanError(
                f"{url}: needs AWS credentials: set AWS_PROFILE or AWS_ACCESS_KEY_ID, or "
                "AWS_EC2_METADATA_DISABLED=false to use the machine's role"
            )
        catalog = catalogs.load_catalog(name, **own)
        if isinstance(catalog, catalogs.MetastoreCatalog):  # it reads the metadata file itself
            configured = catalog.properties
            catalog.properties = _guarded(_with_s3_access(configured))
            table = catalog.load_table(identifier)
        else:  # a REST catalog, which may hand out credentials with the table
            table = catalog.load_table(identifier)
            configured = table.io.properties
        return _describe(url, IcebergSnapshot(table.metadata_location, dict(configured)))


def _guarded(properties: Mapping[str, Any]) -> dict[str, Any]:
    """With the guard, unless the user chose their own way to files."""
    from .iceberg_files import GUARD

    return {**GUARD, **properties}


def _with_s3_access(properties: Mapping[str, Any]) -> dict[str, Any]:
    """A catalog's own settings win, and its credentials as a whole."""
    ours = s3.access().iceberg_properties()
    if any(name.endswith(CREDENTIAL_PROPERTIES) for name in properties):
        ours = {name: ours[name] for name in ("s3.region", "s3.endpoint") if name in ours}
    if "client.region" in properties:
        del ours["s3.region"]
    return {**ours, **properties}


def _current_metadata(folder: Location) -> Location:
    """The highest-numbered file of the table that was updated last.

    A dropped table may leave its files behind, and one created in its place counts from 0 again.
    """
    names = [info.base_name for info in folder.entries()]
    names = [name for name in names if name.endswith(".metadata.json")]
    newest_of_table: dict[object, tuple[int, str]] = {}
    superseded: set[str] = set()
    for name in sorted(names, key=natural_key, reverse=True):
        if name in superseded:
            continue
        metadata = IcebergSnapshot(str(folder / name), {}).load().metadata
        newest_of_table.setdefault(metadata.table_uuid, (metadata.last_updated_ms, name))
        superseded.update(entry.metadata_file.rpartition("/")[2] for entry in metadata.metadata_log)
    _, name = max(newest_of_table.values())
    return folder / name


def _describe(name: str, snapshot: IcebergSnapshot) -> Table:
    table = snapshot.load()
    from .iceberg_files import refuse_google_and_azure

    tasks = list(table.scan().plan_files())
    columns = _partition_columns(table, {task.file.spec_id for task in tasks})
    specs = table.specs()
    types = table.schema().as_arrow()
    files = []
    for task in tasks:
        refuse_google_and_azure(task.file.file_path)  # Polars opens these, past the guard
        deletions = sorted(each.file_path for each in task.delete_files)
        stamp = str([task.file.file_path, *deletions])
        path = task.file.file_path.removeprefix(table.location()).lstrip("/")
        positions = _identity_positions(specs[task.file.spec_id])
        if columns.keys() <= positions.keys():
            values = {}
            for source_id, column in columns.items():
                stored = task.file.partition[positions[source_id]]
                values[column] = pa.scalar(stored, types.field(column).type).as_py()
            files.append(DataFile(path, values, stamp))
        else:
            for values in _values_within(table, task, list(columns.values())):
                files.append(DataFile(path, values, stamp))
    schema = snapshot.rows({}, None, ()).collect_schema()
    ids = str([each.field_id for each in table.schema().fields])
    return Table(name, name, snapshot, schema, files, ids)


def _partition_columns(table: Any, specs_in_use: set[int]) -> dict[int, str]:
    """By field id, the columns of the table's first partitioning.

    Stored scores are known by their partitions' names, so these must not follow later changes.
    """
    names = {each.field_id: each.name for each in table.schema().fields}
    for spec_id, spec in sorted(table.specs().items()):
        source_ids = [each for each in _identity_positions(spec) if each in names]
        if source_ids or spec_id in specs_in_use:
            return {source_id: names[source_id] for source_id in source_ids}
    return {}


def _identity_positions(spec: Any) -> dict[int, int]:
    """By field id, where a column's own value stands among a file's partition values. A bucket
    or a month of a column names no partition."""
    positions = {}
    for position, each in enumerate(spec.fields):
        if str(each.transform) == "identity":
            positions[each.source_id] = position
    return positions


def _values_within(table: Any, task: Any, columns: list[str]) -> list[dict[str, Any]]:
    """The partitions in a file that was written after the table stopped being split by them."""
    from pyiceberg.expressions import AlwaysTrue
    from pyiceberg.io.pyarrow import ArrowScan

    scan = ArrowScan(table.metadata, table.io, table.schema().select(*columns), AlwaysTrue())
    rows = scan.to_table([task]).select(columns)
    return list(rows.group_by(columns).aggregate([]).to_pylist())
