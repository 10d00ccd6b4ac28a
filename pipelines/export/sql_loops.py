"""Pieces of the SQL that scores each row by itself, with constant arrays and loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tan_core.counts import Scope
from tan_core.schema import Floats, Schema

from ..databases.loop_dialect import LoopDialect
from .sql_cells import Placed
from .sql_text import NamedQuery, select

CLASS_INDEX = "label"


class Arrays:
    """Tables as the constant columns t0, t1... of the relation `tan_tables`."""

    def __init__(self, dialect: LoopDialect, schema: Schema) -> None:
        self._dialect = dialect
        self._schema = schema
        self._columns: list[str] = []

    def add(self, scope: Scope, values: Floats) -> ArrayTable:
        """Keep a table shaped (scope..., width)."""
        placed = Placed(scope, values)
        name = f"t{len(self._columns)}"
        array = self._dialect.array(placed.rows.ravel().tolist())
        self._columns.append(f"{placed.about(self._schema)}\n  {array} AS {name}")
        return ArrayTable(name, placed, self._dialect)

    def query(self, source: str) -> NamedQuery:
        """The rows of `source`, with the tables beside them."""
        return NamedQuery("tan_tables", select(["*", *self._columns], source))


class ArrayTable:
    """A table that is one of the `Arrays`."""

    def __init__(self, name: str, placed: Placed, dialect: LoopDialect) -> None:
        self.scope = placed.scope
        self._name = name
        self._placed = placed
        self._dialect = dialect

    def value(self, levels: Mapping[int, str] | None = None, last: str = CLASS_INDEX) -> str:
        """What it holds at these levels, by default the row's, and at `last` on its last axis."""
        place = self._placed.cell(levels)
        width = self._placed.values.shape[-1]
        if width > 1:
            place = f"({place}) * {width} + {last}"
        return self._dialect.element(self._name, place)

    def observed_value(self) -> str:
        """Its `value`, or zero in a row that lacks one of its attributes."""
        return f"coalesce({self.value()}, 0e0)"


def for_each_class(width: int, body: str, dialect: LoopDialect) -> str:
    """An array of a body that reads CLASS_INDEX. Of one class, just the value, for speed."""
    return dialect.each(CLASS_INDEX, str(width), body) if width > 1 else body


def of_class(width: int, column: str, label: int | str, dialect: LoopDialect) -> str:
    """One class's value, from a column made by `for_each_class`."""
    return dialect.element(column, str(label)) if width > 1 else column


def tried(attribute: int, count: int) -> str:
    """How many levels of an attribute a row tries: `count` if it is unobserved, else its own."""
    return f"CASE WHEN x{attribute} IS NULL THEN {count} ELSE 1 END"


class Steps:
    """A chain of named queries, each of which adds columns to the one before it."""

    def __init__(self, first: NamedQuery, dialect: LoopDialect) -> None:
        self.queries = [first]
        self._dialect = dialect

    def add(self, name: str, columns: Mapping[str, str]) -> None:
        """Add columns that are worked out once for each row, however later steps use them."""
        if columns:
            query = self._dialect.extended(self.queries[-1].name, columns)
            self.queries.append(NamedQuery(name, query))

    def ending_in_scores(self, kept: Sequence[str], scores: Sequence[str]) -> list[NamedQuery]:
        """The chain, and then `tan_scores`."""
        columns = list(kept)
        for label, score in enumerate(scores):
            columns.append(f"{score} AS s{label}")
        return [*self.queries, NamedQuery("tan_scores", select(columns, self.queries[-1].name))]
