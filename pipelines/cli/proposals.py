"""Proposing a column to partition a database table by."""

from __future__ import annotations

import re
from collections.abc import Collection

import pyarrow as pa

from ..databases.syntax import quote
from ..sources.database import DatabaseFragment
from ..sources.source import Source

_CALENDAR_NAME = re.compile(
    r"(^|_)(day|date|dt|ds|week|month|period|snapshot|partition)($|_)", re.I
)
SAMPLED_ROWS = 1_000_000  # so that `tan init` does not scan a whole warehouse table
# Each partition costs a query and a file, so it should hold a fair number of rows.
MOST_PARTITIONS = 2000
FEWEST_ROWS_EACH = 100


def partition_column(source: Source, taken: Collection[str]) -> str | None:
    """The column that looks most like the day or month that the table is loaded by."""
    fragment = source.fragments[0]
    if not isinstance(fragment, DatabaseFragment) or fragment.values:
        return None
    selection = fragment.selection
    named = []
    dated = []
    for field in selection.schema:
        is_date = pa.types.is_date(field.type) or pa.types.is_timestamp(field.type)
        if field.name not in taken and _CALENDAR_NAME.search(field.name):
            named.append(field.name)
        elif field.name not in taken and is_date:
            dated.append(field.name)
    candidates = named + dated
    if not candidates:
        return None
    columns = ", ".join(map(quote, candidates))
    counts = ", ".join(f"count(DISTINCT {quote(name)})" for name in candidates)
    sampled = f"SELECT {columns} FROM ({selection.sql}) AS t LIMIT {SAMPLED_ROWS}"
    batches = list(selection.database.stream(f"SELECT count(*), {counts} FROM ({sampled}) AS s", 1))
    rows, *distinct = (column[0].as_py() for column in batches[0].columns)
    for name, values in zip(candidates, distinct, strict=True):
        if 0 < values <= min(MOST_PARTITIONS, rows / FEWEST_ROWS_EACH):
            return name
    return None
