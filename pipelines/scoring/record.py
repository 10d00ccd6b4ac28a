"""The record that is kept with each partition's scores."""

from __future__ import annotations

import json
from datetime import datetime
from typing import Any, Literal, Self

import pyarrow as pa

from ..encoding.hashing import MODULUS
from ..registry.layout import FORMAT_VERSION
from ..registry.records import Record
from ..sources.request import ReadAs

Cause = Literal[
    "new", "inputs changed", "forced", "other version", "other model", "other columns", "damaged"
]

# A record as a row, for BI tools. `tan_record` has the fields that are no column, as JSON.
RECORD_COLUMNS = pa.schema(
    {
        "source_partition": pa.string(),
        "scored_at": pa.timestamp("us", "UTC"),
        "scored_because": pa.string(),
        "model_version": pa.string(),
        "model_id": pa.string(),
        "rows": pa.int64(),
        "repeated_keys": pa.int64(),
        "source": pa.string(),
        "row_filter": pa.string(),
        "score_psi": pa.float64(),
        "max_psi": pa.float64(),
        "max_psi_column": pa.string(),
        "max_null_rate": pa.float64(),
        "max_unseen_rate": pa.float64(),
        "tan_record": pa.string(),
    }
)


class ColumnDrift(Record):
    """How one column of a partition compares with the training rows."""

    unseen: int
    unseen_rate: float
    null_rate: float
    psi: float
    is_calendar: bool  # it must move with time or partition, so its PSI means nothing


class Digests(Record):
    """Sums of row hashes. They tell later whether anything has changed, and what."""

    keys: int = 0
    inputs: int = 0  # of keys and inputs together
    scores: int = 0  # of keys and scores together


class WarehouseDigests(Digests):
    """Digests that a database took, by `warehouse.hashes`. Another kind may spell a value in
    another way, so they are compared only with those of the same `engine`."""

    engine: str

    @classmethod
    def of(cls, engine: str, keys: str = "0", inputs: str = "0", scores: str = "0") -> Self:
        """From sums as the database spells them."""
        return cls(
            engine=engine,
            keys=int(keys) % MODULUS,
            inputs=int(inputs) % MODULUS,
            scores=int(scores) % MODULUS,
        )


class PartitionRecord(Record):
    """What was scored, when and by which version. Format 1 left the optional fields unknown."""

    format_version: int = FORMAT_VERSION  # of the tan that computed the scores
    source_partition: str
    scored_at: datetime | None = None
    scored_because: Cause | None = None
    model_version: str
    model_id: str | None = None
    rows: int
    repeated_keys: int | None = None
    source: str | None = None
    row_filter: str | None = None
    is_whole: bool = True  # the filter took the partition as it is
    score_psi: float | None = None
    features: dict[str, ColumnDrift] = {}
    notes: list[str] = []
    keys: list[str] = []  # as the source names them
    is_positional: bool = False  # without keys, scores belong to rows by their order
    reasons: int = 0
    toward: str | None = None
    positive: str | None = None
    inputs: dict[str, ReadAs] = {}
    in_warehouse: bool = False  # the database computed the scores
    digests: Digests | None = None
    warehouse_digests: WarehouseDigests | None = None
    stamp: str | None = None
    file_digest: str | None = None  # of the source's bytes, which only format 1 took

    @property
    def knows_keys(self) -> bool:
        """False for a record of format 1 until a run has adopted it."""
        return self.digests is not None or self.warehouse_digests is not None

    def worst(self, measure: str) -> tuple[float | None, str | None]:
        """The highest `psi`, `null_rate` or `unseen_rate` of any column, and that column."""
        values = {}
        for name, column in self.features.items():
            if measure != "psi" or not column.is_calendar:
                values[name] = getattr(column, measure)
        if not values:
            return None, None
        name = max(values, key=values.__getitem__)
        return values[name], name if values[name] else None

    def as_row(self) -> dict[str, Any]:
        """A value for each of `RECORD_COLUMNS`."""
        in_columns = set(RECORD_COLUMNS.names)
        row = self.model_dump(include=in_columns)
        row["max_psi"], row["max_psi_column"] = self.worst("psi")
        row["max_null_rate"], _ = self.worst("null_rate")
        row["max_unseen_rate"], _ = self.worst("unseen_rate")
        row["tan_record"] = self.model_dump_json(exclude=in_columns)
        return row


def read_record(text: str | bytes | None, columns: dict[str, Any]) -> PartitionRecord | None:
    """A record from its JSON and any columns beside that; None if it is damaged."""
    try:
        fields = json.loads(text or "")
        if "format_version" not in fields:
            return _from_format_1(fields)
        return PartitionRecord.model_validate(columns | fields)
    except (ValueError, LookupError, TypeError):
        return None


def _from_format_1(fields: dict[str, Any]) -> PartitionRecord:
    return PartitionRecord(
        format_version=1,
        source_partition=fields["partition"],
        model_version=fields["version"],
        rows=fields["rows"],
        score_psi=fields["score_psi"],
        features=fields["features"],
        file_digest=fields["fingerprint"],
    )
