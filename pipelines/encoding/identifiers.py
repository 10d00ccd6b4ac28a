"""Columns that cannot be attributes, or that only name their rows."""

from __future__ import annotations

import re

import numpy as np

from tan_core.schema import NUMERIC_TYPES

from .profile import MAX_DISTINCT, ColumnProfile

FEW_ROWS = 20  # among fewer rows, distinct values are no sign of an identifier
SERIAL_ROWS = 100  # among fewer rows, an unbroken run of numbers may be a measurement
NEARLY_ALL = 0.9  # of the rows with a value of their own: an identifier, despite some repeats
OVERFLOWED = f"identifier-like: over {MAX_DISTINCT:,} distinct values"
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|idx|index|no|nr|number|serial)$|^(row|unnamed: 0|column_1)$)|[a-z]I[dD]$"
)


def why_unusable(column: ColumnProfile) -> str | None:
    """None if it can be an attribute."""
    if column.withheld:
        return column.withheld
    other = column.types - {"text", "boolean", *NUMERIC_TYPES}
    if other:
        return f"type {min(other)}"
    if column.overflowed:
        return OVERFLOWED
    return None if column.present else "always null"


def why_an_identifier(name: str, column: ColumnProfile) -> str | None:
    """None if it does not look like one."""
    rows = column.present
    sketch = column.sketch
    if sketch is None:
        with_spaces = sum(" " in text for text in column.levels)
        return why_texts_identify(rows, len(column.levels), with_spaces)
    if column.types != {"integer"} or rows < FEW_ROWS:
        return None
    # A bucket of the sketch cannot hold more distinct whole numbers than it is wide.
    totals = sketch.counts.sum(axis=1)
    widths = np.floor(sketch.highs) - np.ceil(sketch.lows) + 1
    distinct = np.minimum(totals * rows / totals.sum(), widths).sum()
    is_serial = rows >= SERIAL_ROWS and column.high - column.low + 1 == rows <= distinct + 0.5
    is_named_so = _ID_NAME.search(name) and distinct > NEARLY_ALL * rows
    return "identifier-like" if is_serial or is_named_so else None


def why_texts_identify(rows: int, distinct: int, with_spaces: int) -> str | None:
    """`why_an_identifier` of a column of text, from how many distinct values it has."""
    if rows < FEW_ROWS or distinct < NEARLY_ALL * rows:
        return None
    is_prose = with_spaces > rows / 2
    return "identifier-like" + ("; if it is free text, name it in text" if is_prose else "")
