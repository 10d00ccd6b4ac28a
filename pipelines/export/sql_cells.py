"""A model's numbers as one SQL relation, in which every cell of every table has a number."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tan_core.counts import Scope
from tan_core.errors import TanError
from tan_core.schema import Floats, Schema

from ..databases.dialect import Dialect
from .sql_text import comment, values_table

MAX_VALUES = 2_000_000  # tens of megabytes of SQL
DECIMALS = 13  # shorter text, and a sum of a thousand cells is still right to 1e-10


@dataclass(frozen=True)
class Placed:
    """A table whose cells are numbered from `start`, in row-major order."""

    scope: Scope
    values: Floats  # (scope..., width)
    start: int = 0

    @property
    def rows(self) -> Floats:
        """The values as they are written, shaped (cells, width)."""
        return self.values.reshape(-1, self.values.shape[-1]).round(DECIMALS)

    def stride(self, axis: int) -> int:
        """How far apart the cells of neighbouring levels are."""
        return math.prod(self.values.shape[axis + 1 : -1])

    def cell(self, levels: Mapping[int, str] | None = None) -> str:
        """SQL for a row's cell, from each attribute's level: by default its column x<i>."""
        terms = []
        if self.start or not self.scope:
            terms.append(str(self.start))
        for axis, attribute in enumerate(self.scope):
            term = levels[attribute] if levels else f"x{attribute}"
            if self.stride(axis) > 1:
                term += f" * {self.stride(axis)}"
            terms.append(term)
        return " + ".join(terms)

    def about(self, schema: Schema) -> str:
        """A comment that names its columns."""
        return comment(", ".join(schema.names[attribute] for attribute in self.scope) or "baseline")


class Cells:
    """The relation `tan_lookup (cell, v0, v1...)`, filled one table at a time."""

    def __init__(self, dialect: Dialect, width: int) -> None:
        self.dialect = dialect
        self.columns = [f"v{position}" for position in range(width)]
        self.tables: list[Placed] = []
        self.count = 0

    def place(self, scope: Scope, values: Floats) -> Placed:
        """Give a table the next cells."""
        placed = Placed(scope, values, self.count)
        self.tables.append(placed)
        self.count += math.prod(values.shape[:-1])
        return placed

    def query(self) -> str:
        """Cells that add nothing are left out, but for the first, which sets the columns' types."""
        rows = np.concatenate([table.rows for table in self.tables])
        filled = np.flatnonzero(rows[1:].any(axis=1)) + 1
        total = (len(filled) + 1) * len(self.columns)
        if total > MAX_VALUES:
            raise TanError(
                f"the SELECT would hold {total:,} numbers; the limit is {MAX_VALUES:,}: train with "
                "lower max_levels, bins or max_terms, or a smaller kind"
            )
        listed = [["0", *(real(value, self.dialect) for value in rows[0])]]
        for cell, values in zip(filled.tolist(), rows[filled].tolist(), strict=True):
            listed.append([str(cell), *map(self.dialect.number, values)])
        return values_table("tan_lookup", ["cell", *self.columns], listed)


def real(value: float, dialect: Dialect) -> str:
    """A number that the database is sure to take for a 64-bit float."""
    return dialect.real_literal.format(dialect.number(value))
