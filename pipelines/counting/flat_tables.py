"""Many count tables in one array, end to end, which is quick to add up, send and store."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tan_core.counts import Scope
from tan_core.schema import Floats, Schema

Shape = tuple[int, ...]


def table_shapes(schema: Schema, scopes: Sequence[Scope]) -> list[Shape]:
    """The shape of each scope's table: its attributes' sizes, then the number of classes."""
    sizes = schema.sizes
    classes = schema.target.size
    return [(*[sizes[attribute] for attribute in scope], classes) for scope in scopes]


def total_cells(shapes: Sequence[Shape]) -> int:
    """The length of the array that holds tables of these shapes."""
    return sum(map(math.prod, shapes))


def split_tables(flat: Floats, shapes: Sequence[Shape]) -> list[Floats]:
    """Views of the tables in an array."""
    tables = []
    start = 0
    for shape in shapes:
        stop = start + math.prod(shape)
        tables.append(flat[start:stop].reshape(shape))
        start = stop
    return tables
