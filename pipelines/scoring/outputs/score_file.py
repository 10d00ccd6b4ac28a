"""One partition's scores as a Parquet file, with their record in its footer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...runtime.location import Location
from ...sources.fragment import naming_errors
from ..record import PartitionRecord, read_record
from .one_type import conformed

FILE_NAME = "tan-scores.parquet"
RECORD_KEY = b"tan.scores"
BATCH_ROWS = 2**17


@dataclass(frozen=True)
class Footer:
    """What a file says about itself. All is None if it is no readable Parquet."""

    schema: pa.Schema | None = None
    rows: int | None = None
    text: bytes | None = None  # of the record

    @cached_property
    def record(self) -> PartitionRecord | None:
        """None if there is none, or it is damaged."""
        return read_record(self.text, {})

    @property
    def is_foreign(self) -> bool:
        """Whether it is some other Parquet file that only has the name of tan's."""
        if self.schema is None or self.text is not None:
            return False
        return not {"prediction", "model_version"} <= set(self.schema.names)


def read_footer(location: Location) -> Footer:
    """A failure to reach the file is raised, since that says nothing about the file."""
    with location.open() as file:
        try:
            metadata = pq.read_metadata(file)
            schema = metadata.schema.to_arrow_schema().remove_metadata()
        except (pa.ArrowInvalid, OSError):
            return Footer()
    return Footer(schema, metadata.num_rows, (metadata.metadata or {}).get(RECORD_KEY))


def read_scores(location: Location) -> Iterator[pa.Table]:
    """A file's scores, a batch at a time."""
    with naming_errors(location), location.open() as file:
        for batch in pq.ParquetFile(file).iter_batches(BATCH_ROWS):
            yield pa.Table.from_batches([batch]).replace_schema_metadata(None)


def write_scores(
    file: Any, schema: pa.Schema, tables: Iterable[pa.Table], record_text: Callable[[], str | bytes]
) -> None:
    """Probabilities neither repeat nor compress, and trying would double the time."""
    repeating = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    compression = {f.name: "none" if f.type == pa.float64() else "snappy" for f in schema}
    with pq.ParquetWriter(
        file,
        schema,
        use_dictionary=repeating,
        compression=compression,
        write_statistics=False,
        store_schema=False,
    ) as writer:
        for table in tables:
            writer.write_table(conformed(table, schema))
        writer.add_key_value_metadata({RECORD_KEY: record_text()})


def as_stored(schema: pa.Schema) -> pa.Schema:
    """A schema as it comes back from Parquet, which lacks some of Arrow's types."""
    sink = pa.BufferOutputStream()
    pq.ParquetWriter(sink, schema, store_schema=False).close()
    return pq.read_schema(pa.BufferReader(sink.getvalue())).remove_metadata()
