"""A model's numbers as one SQL relation, in which every cell of every table has a number."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from tan_core.counts import Scope
from tan_core.errors import TanError
from tan_core.schema import Floats, Schema

from ..databases.dialect import Dialect
from .sql_text import NamedQuery, comment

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

    def named_cell(self, schema: Schema) -> str:
        """Its `cell`, on a line below what it is `about`."""
        return f"{self.about(schema)}\n  {self.cell()}"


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

    def query(self) -> NamedQuery:
        """Cells that add nothing are left out, but for the first, so that there is a row."""
        cells = []
        rows = []
        for table in self.tables:
            own = table.rows
            filled = np.flatnonzero(own.any(axis=1) | (table is self.tables[0]))
            cells.append(table.start + filled)
            rows.append(own[filled])
        columns = {"cell": np.concatenate(cells).tolist()}
        columns.update(zip(self.columns, np.concatenate(rows).T.tolist(), strict=True))
        return NamedQuery("tan_lookup", self.dialect.numbers(columns), keep=True)


def refuse_too_many(tables: Iterable[Floats]) -> None:
    """Stop if the cells that add something, in tables shaped (..., width), are past the limit."""
    total = 0
    for values in tables:
        total += np.count_nonzero(values.round(DECIMALS).any(axis=-1)) * values.shape[-1]
    if total > MAX_VALUES:
        raise TanError(
            f"the SELECT would hold {total:,} numbers; the limit is {MAX_VALUES:,}: train with "
            "lower max_levels, bins or max_terms, or a smaller kind"
        )


def real(value: float, dialect: Dialect) -> str:
    """A number that the database is sure to take for a 64-bit float."""
    return dialect.real_literal.format(dialect.number(value))
