"""Arrow batches from drivers that give rows of Python values."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.log import logged
from .connected import SMALL_BATCH_ROWS, Connected

# Python's values take some ten times the memory of Arrow's, so fewer rows are held at once.
MOST_BATCH_ROWS = 2**14
PythonRows = Sequence[Sequence[Any]]


class RowDatabase(Connected):
    """Its driver says nothing of types, so only `stream_as` gives every batch the same ones."""

    @abstractmethod
    def fetch_rows(
        self, connection: Any, sql: str, rows: int
    ) -> Iterator[tuple[list[str], PythonRows]]:
        """Have the driver run a query. Gives the columns' names with each batch of rows."""

    def fetch(self, connection: Any, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        for names, batch in self.fetch_rows(connection, sql, min(rows, MOST_BATCH_ROWS)):
            yield pa.record_batch(list(map(pa.array, zip(*batch, strict=True))), names)

    def stream_as(
        self, sql: str, rows: int, fields: Sequence[pa.Field]
    ) -> Iterator[pa.RecordBatch]:
        with self.connection() as connection, self.naming_errors():
            for names, batch in self.fetch_rows(
                connection, logged(sql), min(rows, MOST_BATCH_ROWS)
            ):
                columns = zip(*batch, strict=True)
                yield pa.record_batch(list(map(self._as_array, columns, fields)), names)

    def rows_on(self, connection: Any, sql: str) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        with self.naming_errors():
            for _, batch in self.fetch_rows(connection, logged(sql), SMALL_BATCH_ROWS):
                rows += map(tuple, batch)
        return rows

    def _as_array(self, values: Sequence[Any], field: pa.Field) -> pa.Array:
        """Arrow is left to find the type, since it would round values to one that it was told."""
        with suppress(pa.ArrowException, OverflowError):
            array = pa.array(values)
            if array.type == field.type:
                return array
        try:
            return pa.array([_converted(value, field.type) for value in values]).cast(field.type)
        except (pa.ArrowException, OverflowError, ValueError):
            raise TanError(
                f"{self}: column {field.name!r} began as {field.type} but has other values: "
                "run again if it is being changed, or else cast it to one type in a query"
            ) from None


def _converted(value: Any, wanted: pa.DataType) -> Any:
    if value is None:
        return None
    if pa.types.is_string(wanted):
        return f"{value:f}" if isinstance(value, Decimal) else str(value)
    if pa.types.is_floating(wanted):
        return float(value)
    if pa.types.is_temporal(wanted) and isinstance(value, str):
        return _parsed_time(value, wanted)
    return value


def _parsed_time(text: str, wanted: pa.DataType) -> date | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None  # one of MySQL's dates with a zero in it, which stand for no date
    return time.date() if pa.types.is_date(wanted) else time
