"""Delta tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import polars as pl

from tan_core.errors import TanError

from ..databases.syntax import literal, quote
from ..runtime.extras import require
from ..runtime.location import Location
from .fragment import naming_errors
from .lake import DataFile, Table, with_values
from .window import Window

# The version of the protocol that allows column mapping. Later ones list it as a feature.
ALLOWS_MAPPING = 2


@dataclass(frozen=True)
class DeltaSnapshot:
    """One version of a Delta table."""

    location: Location
    version: int
    may_map_columns: bool  # whether its files may know columns by other names

    def rows(
        self, values: Mapping[str, Any], window: Window | None, columns: Sequence[str]
    ) -> pl.LazyFrame:
        """Polars reads all tables but those with column mapping, which deltalake reads itself."""
        table = _load(self.location, self.version)
        if not self.may_map_columns:
            rows = with_values(pl.scan_delta(table, credential_provider=None), values)
            return window.narrow(rows) if window else rows
        conditions = [_equals(column, value) for column, value in values.items()]
        return pl.scan_arrow_c_stream(table.scan(list(columns), " AND ".join(conditions) or None))


def open_delta(location: Location) -> Table:
    """The table's latest version."""
    with naming_errors(location):
        table = _load(location, None)
        actions = pl.DataFrame(table.get_add_actions(flatten=True))
        schema = pl.Schema(table.schema())
    protocol = table.protocol()
    features = protocol.reader_features or ()
    # A deletion vector changes rows without changing files.
    version = table.version() if "deletionVectors" in features else ""
    partition_columns = table.metadata().partition_columns
    files = []
    for action in actions.iter_rows(named=True):
        values = {name: action[f"partition.{name}"] for name in partition_columns}
        files.append(DataFile(unquote(action["path"]), values, f"{action['path']}@{version}"))
    may_map = protocol.min_reader_version == ALLOWS_MAPPING or "columnMapping" in features
    ids = [field.metadata.get("delta.columnMapping.id") for field in table.schema().fields]
    snapshot = DeltaSnapshot(location, table.version(), may_map)
    return Table(
        str(location), location.identity, snapshot, schema, files, str(ids) if may_map else ""
    )


def _load(location: Location, version: int | None) -> Any:
    options = location.store.delta_options() if location.store else None
    if location.store and options is None:
        raise TanError(
            f"{location}: is a Delta table, which tan reads on disk, on S3, and on Azure with a "
            "key, SAS token or client secret: elsewhere its library looks for credentials by "
            "itself. Copy it, or read it through a database"
        )
    deltalake = require("deltalake", "delta")
    return deltalake.DeltaTable(str(location), version=version, storage_options=options)


def _equals(column: str, value: Any) -> str:
    """In deltalake's SQL, which casts text to the column's type."""
    if value is None:
        return f"{quote(column)} IS NULL"
    if isinstance(value, bytes):
        return f"{quote(column)} = X'{value.hex()}'"
    if isinstance(value, bool):
        return f"{quote(column)} = {value}"
    return f"{quote(column)} = {literal(str(value))}"
