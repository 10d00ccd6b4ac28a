"""A Parquet file, read a few row groups at a time with strings left as dictionaries."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .arrays import column_type
from .file_fragment import FileFragment
from .fragment import naming_errors
from .request import Batch, Request


class ParquetFragment(FileFragment):
    @cached_property
    def _schema(self) -> pa.Schema:
        with self.location.open() as file:
            return pq.read_schema(file)

    def stored_columns(self) -> list[str]:
        return list(self._schema.names)

    def read(self, request: Request) -> Iterator[Batch]:
        columns = list(request.columns)
        strings = [
            name
            for name in columns
            if column_type(self._schema.field(name).type) == "text"
            and request.read_as.get(name) not in ("key", "prose")
        ]
        # One handle serves every batch, so a file replaced meanwhile is still read whole.
        file = self.location.open()
        footer = pq.read_metadata(file)
        open_file = partial(
            pq.ParquetFile,
            file,
            metadata=footer,
            read_dictionary=strings,
            page_checksum_verification=True,
        )

        def read_groups(groups: list[int]) -> pa.Table:
            reader = open_file(pre_buffer=not self.location.is_local)
            return reader.read_row_groups(groups, columns, use_threads=False).select(columns)

        held: list[int] = []
        rows = 0
        for group in range(footer.num_row_groups):
            size = footer.row_group(group).num_rows
            if held and rows + size > request.rows // 2:
                yield partial(read_groups, held)
                held, rows = [], 0
            if size > request.rows:
                stream = open_file(buffer_size=2**16, pre_buffer=False)
                for batch in stream.iter_batches(request.rows // 2, [group], columns):
                    yield partial(pa.Table.from_batches, [batch.select(columns)])
            elif size:
                held, rows = [*held, group], rows + size
        if held:
            yield partial(read_groups, held)

    def value_range(self, column: str) -> tuple[Any, Any] | None:
        with naming_errors(self), self.location.open() as file:
            footer = pq.read_metadata(file)
        paths = [footer.schema.column(i).path for i in range(footer.num_columns)]
        if column not in paths:
            return None
        groups = map(footer.row_group, range(footer.num_row_groups))
        known = [group.column(paths.index(column)).statistics for group in groups]
        if not known or not all(
            each and each.has_min_max and not each.null_count for each in known
        ):
            return None
        return min(each.min for each in known), max(each.max for each in known)
