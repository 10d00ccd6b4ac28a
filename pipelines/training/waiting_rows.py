"""Rows that `update` has accepted one at a time, and that are learned together when first needed.

Learning from one row costs as much as learning from thousands: every table is estimated again,
and every weight refitted. A row waits only if that cannot fail, and changes nothing in the result.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import pyarrow as pa

from tan_core.schema import EPOCH, TEMPORAL, Variable

from ..config.source import SourceSettings
from ..encoding.arrow import read_number
from ..registry.trained import Trained
from ..sources.arrays import canonical_text, plain_value
from ..sources.opening import open_source
from ..sources.python_rows import as_table, is_one_row, named_values
from .update import depends_on_grouping, update

Row = dict[str, Any]
MOST_WAITING = 10_000  # then they are learned, so that memory does not grow with a stream


class _UnfamiliarError(Exception):
    """A value may be a new level or a mistake, which only learning can tell."""


def familiar_row(trained: Trained, data: Any) -> Row | None:
    """The data as a row that can wait, if it is one row and the model knows all its values."""
    given = _only_row(data)
    if given is None or trained.lineage.imported_from or depends_on_grouping(trained):
        return None
    schema = trained.model.schema
    weight = trained.settings.weight
    row = {}
    try:
        for variable in (schema.target, *schema.variables):
            row[variable.column] = _familiar_value(variable, given[variable.column])
        if weight:
            row[weight] = _finite(given[weight])
    except (KeyError, _UnfamiliarError):
        return None
    return None if weight and row[weight] <= 0 else row


def with_rows(trained: Trained, rows: Sequence[Row]) -> Trained:
    """The model once it has learned the rows that waited."""
    if not rows:
        return trained
    with open_source(SourceSettings.parse({}), list(rows)) as source:
        return update(trained, source)


def _only_row(data: Any) -> Mapping[str, Any] | None:
    if is_one_row(data):
        return named_values(data)
    if isinstance(data, Mapping):
        data = as_table(data)
    if isinstance(data, list) and len(data) == 1 and isinstance(data[0], Mapping):
        return data[0]
    polars = sys.modules.get("polars")
    if polars and isinstance(data, polars.DataFrame):
        return data.row(0, named=True) if len(data) == 1 else None
    is_frame = isinstance(data, pa.Table | pa.RecordBatch) or hasattr(data, "iloc")
    if is_frame and data.shape[0] == 1 and len(data.shape) == 2:
        return named_values(data)
    return None


def _familiar_value(variable: Variable, value: Any) -> Any:
    """The value in the one type that its column has among waiting rows."""
    text = canonical_text(value)
    if text is None and variable.has_null:
        return None
    if variable.edges is None:
        if text not in variable.codes:
            raise _UnfamiliarError
        return text
    if variable.type not in TEMPORAL:
        return _finite(value)
    if not isinstance(plain_value(value), date):
        raise _UnfamiliarError
    return EPOCH + timedelta(seconds=read_number(value, variable.column, variable.type))


def _finite(value: Any) -> float:
    value = plain_value(value)
    if type(value) not in (int, float) or not math.isfinite(value):
        raise _UnfamiliarError
    return float(value)
