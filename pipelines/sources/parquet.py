"""A Parquet file, read a few row groups at a time with strings left as dictionaries."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..runtime.location import Location
from .arrays import column_type
from .column_names import loose_name
from .file_fragment import FileFragment
from .fragment import naming_errors
from .request import Batch, Request

STREAM_BUFFER_BYTES = 2**16  # for each column of a row group that is too large to be read whole
NANOSECOND_REACH_MS = 2**63 // 10**6  # either side of 1970: from 1677 to 2262

_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__")
_DELTA_ENCODINGS = frozenset(["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
_CONTROL_CHARACTER = r"[\x00-\x08\x0e-\x1f]"  # valid in UTF-8, but a sign that bytes are no text

Opener = Callable[..., pq.ParquetFile]


@dataclass(frozen=True)
class _Header:
    """What the footer says about the file as a whole."""

    schema: pa.Schema
    rows: int
    pandas: dict[str, Any]  # what pandas recorded about its frame, if it wrote the file


class ParquetFragment(FileFragment):
    """`expected` are columns that the caller names.

    The row numbers that pandas stores or records are columns only if they are among these.
    """

    def __init__(
        self, location: Location, values: Mapping[str, Any], expected: Collection[str] = ()
    ) -> None:
        super().__init__(location, values)
        self._expected = set(map(loose_name, expected))
        self._holds_text: dict[str, bool] = {}  # for the columns of bytes looked at so far
        self._int96_unit: str | None = None

    def stored_columns(self) -> list[str]:
        names = []
        for name in self._header.schema.names:
            if not _UNNAMED_INDEX.fullmatch(name) or name in self._expected:
                names.append(name)
        return [*names, *self._range_indexes]

    def declared_categorical(self) -> Collection[str]:
        """The columns that were categories in pandas."""
        names = []
        for column in self._header.pandas.get("columns", []):
            if column.get("pandas_type") == "categorical":
                names.append(str(column.get("field_name") or column["name"]))
        return names

    def batches(self, request: Request) -> Iterator[Batch]:
        """An unnamed index answers to its name, since a stored model may have it as an input."""
        indexes = set(filter(_UNNAMED_INDEX.fullmatch, request.columns)) - self._expected
        if not indexes:
            return super().batches(request)
        return ParquetFragment(self.location, self.values, self._expected | indexes).batches(
            request
        )

    def read(self, request: Request) -> Iterator[Batch]:
        stored = [name for name in request.columns if name not in self._range_indexes]
        # One handle serves every batch, so a file replaced meanwhile is still read whole.
        file = self.location.open()
        footer = pq.read_metadata(file)
        opener = partial(pq.ParquetFile, file, metadata=footer, page_checksum_verification=True)

        unannotated = []
        words = []
        for name in stored:
            kind = self._header.schema.field(name).type
            read_as = request.read_as.get(name)
            if _is_bytes(kind) and read_as != "key" and self._is_text(opener, name):
                unannotated.append(name)
            elif column_type(kind) == "text" and read_as not in ("key", "prose"):
                words.append(name)
        opener = partial(
            opener,
            read_dictionary=_readable_as_dictionaries(footer, words),
            coerce_int96_timestamp_unit=self._unit_for_int96(opener, footer, stored),
        )

        def finished(batch: Batch, start: int) -> pa.Table:
            table = batch()
            for name in unannotated:
                position = table.schema.get_field_index(name)
                table = table.set_column(position, name, table[name].cast(pa.large_string()))
            for name, numbers in self._range_indexes.items():
                own = numbers[start : start + len(table)]
                table = table.append_column(name, [np.arange(own.start, own.stop, own.step)])
            return table.select(request.columns)

        start = 0
        for rows, batch in self._batches(opener, footer, stored, request.rows):
            yield partial(finished, batch, start)
            start += rows

    def value_range(self, column: str) -> tuple[Any, Any] | None:
        with naming_errors(self), self.location.open() as file:
            footer = pq.read_metadata(file)
        position = _positions(footer).get(column)
        if position is None or not footer.num_row_groups:
            return None
        if footer.schema.column(position).physical_type == "INT96":  # whose order is undefined
            return None
        lows = []
        highs = []
        for group in range(footer.num_row_groups):
            statistics = footer.row_group(group).column(position).statistics
            if not statistics or not statistics.has_min_max or statistics.null_count:
                return None
            lows.append(statistics.min)
            highs.append(statistics.max)
        if isinstance(lows[0], bytes):  # which may be read as text
            return None
        return min(lows), max(highs)

    @cached_property
    def _header(self) -> _Header:
        with naming_errors(self), self.location.open() as file:
            reader = pq.ParquetFile(file)
            schema = reader.schema_arrow
            pandas = json.loads((schema.metadata or {}).get(b"pandas", "{}"))
            return _Header(schema, reader.metadata.num_rows, pandas)

    @cached_property
    def _range_indexes(self) -> dict[str, range]:
        """An expected index of evenly spaced numbers, of which pandas records only the ends."""
        indexes = {}
        for index in self._header.pandas.get("index_columns", []):
            if not isinstance(index, dict) or not isinstance(index.get("name"), str):
                continue
            name = index["name"]
            numbers = range(index["start"], index["stop"], index["step"])
            is_wanted = loose_name(name) in self._expected and name not in self._header.schema.names
            if is_wanted and len(numbers) == self._header.rows:  # else it describes another file
                indexes[name] = numbers
        return indexes

    def _batches(
        self, opener: Opener, footer: pq.FileMetaData, columns: list[str], most_rows: int
    ) -> Iterator[tuple[int, Batch]]:
        """Each batch after its number of rows. Small row groups are joined, large ones streamed."""

        def read_groups(groups: list[int]) -> pa.Table:
            reader = opener(pre_buffer=not self.location.is_local)
            return reader.read_row_groups(groups, columns, use_threads=False)

        usual_rows = most_rows // 2
        held: list[int] = []
        held_rows = 0
        for group in range(footer.num_row_groups):
            rows = footer.row_group(group).num_rows
            if held and held_rows + rows > usual_rows:
                yield held_rows, partial(read_groups, held)
                held = []
                held_rows = 0
            if rows > most_rows:
                stream = opener(buffer_size=STREAM_BUFFER_BYTES, pre_buffer=False)
                for batch in stream.iter_batches(usual_rows, [group], columns):
                    yield len(batch), partial(pa.Table.from_batches, [batch])
            elif rows:
                held.append(group)
                held_rows += rows
        if held:
            yield held_rows, partial(read_groups, held)

    def _is_text(self, opener: Opener, column: str) -> bool:
        """Whether a column of bytes is all text, which Impala and old writers do not mark."""
        if column not in self._holds_text:
            self._holds_text[column] = all(map(_is_utf8_text, _scan(opener, [column])))
        return self._holds_text[column]

    def _unit_for_int96(self, opener: Opener, footer: pq.FileMetaData, read: list[str]) -> str:
        """Nanoseconds, as Spark and Hive store them, unless some date would wrap around."""
        if not any(pa.types.is_timestamp(self._header.schema.field(name).type) for name in read):
            return "ns"
        columns = [leaf.path for leaf in footer.schema if leaf.physical_type == "INT96"]
        if set(columns).isdisjoint(read):
            return "ns"
        if self._int96_unit is None:
            coarse = _scan(partial(opener, coerce_int96_timestamp_unit="ms"), columns)
            self._int96_unit = "us" if any(map(_is_beyond_nanoseconds, coarse)) else "ns"
        return self._int96_unit


def _positions(footer: pq.FileMetaData) -> dict[str, int]:
    return {leaf.path: position for position, leaf in enumerate(footer.schema)}


def _readable_as_dictionaries(footer: pq.FileMetaData, columns: list[str]) -> list[str]:
    """Arrow cannot read delta-encoded strings straight into a dictionary."""
    positions = _positions(footer)
    for number in range(footer.num_row_groups):
        group = footer.row_group(number)
        readable = []
        for name in columns:
            if _DELTA_ENCODINGS.isdisjoint(group.column(positions[name]).encodings):
                readable.append(name)
        columns = readable
    return columns


def _scan(opener: Opener, columns: list[str]) -> Iterator[pa.Array]:
    """All values of some columns, a little at a time."""
    stream = opener(buffer_size=STREAM_BUFFER_BYTES, pre_buffer=False)
    for batch in stream.iter_batches(columns=columns, use_threads=False):
        yield from batch.columns


def _is_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _is_utf8_text(values: pa.Array) -> bool:
    try:
        texts = values.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return not pc.match_substring_regex(pc.unique(texts), _CONTROL_CHARACTER).true_count


def _is_beyond_nanoseconds(moments: pa.Array) -> bool:
    if not pa.types.is_timestamp(moments.type):  # they lie within a list or struct
        return False
    milliseconds = moments.cast(pa.timestamp("ms", moments.type.tz)).cast(pa.int64())
    return bool(pc.greater_equal(pc.abs(milliseconds), NANOSECOND_REACH_MS).true_count)
