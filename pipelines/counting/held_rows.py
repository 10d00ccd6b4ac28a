"""Counting rows that are few enough to hold, where starting a query would be most of the work."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from tan_core.counts import Scope
from tan_core.sample import Sample
from tan_core.schema import Floats, Schema

from .flat_tables import table_shapes
from .rows import Rows
from .sampling import sample_rows


class HeldRows:
    """Encoded rows without text, as the core's `CountSource`."""

    def __init__(self, batches: Iterable[Rows], schema: Schema, per_class: int) -> None:
        self._batches = list(batches)
        self._schema = schema
        self._per_class = per_class

    def counts(self, scopes: Sequence[Scope]) -> list[Floats]:
        """A table for each scope."""
        tables = []
        for scope, shape in zip(scopes, table_shapes(self._schema, scopes), strict=True):
            table = np.zeros(math.prod(shape))
            for rows in self._batches:
                cells = np.ravel_multi_index((*rows.codes[list(scope)], rows.labels), shape)
                table += np.bincount(cells, rows.weights, len(table))
            tables.append(table.reshape(shape))
        return tables

    def sample(self) -> Sample:
        """The candidates for a sample of the rows."""
        return sample_rows(self._batches, self._schema, self._per_class)
