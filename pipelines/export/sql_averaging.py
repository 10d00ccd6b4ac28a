"""Averaging unobserved attributes out in SQL, as `tan_core.averaging` does in numpy.

Only the rows of `tan_observed` that hold a NULL take part.
"""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.guessing import Guesser

from ..databases.dialect import Dialect
from .sql_cells import Cells, Placed
from .sql_guesses import guessing_queries
from .sql_text import NamedQuery, any_null, select, spread

NO_ATTRIBUTE = -1  # on the axes that a table lacks


def averaging_queries(guesser: Guesser, cells: Cells) -> list[NamedQuery]:
    """The queries that lead to `tan_means`: what each row's incomplete tables add on average."""
    dialect = cells.dialect
    tables = [table for table in cells.tables if table.scope]
    attributes = sorted({attribute for table in tables for attribute in table.scope})
    axes = range(max(len(table.scope) for table in tables))
    incomplete = f"SELECT * FROM tan_observed WHERE {any_null(attributes)}"
    return [
        NamedQuery("tan_gaps", incomplete, keep=True),
        *guessing_queries(guesser, attributes, dialect),
        NamedQuery("tan_axes", _axes(tables, axes, dialect), keep=True),
        NamedQuery("tan_open", _open_tables(tables, dialect)),
        NamedQuery("tan_means", _means(axes, cells.columns), keep=True),
    ]


def _axes(tables: Sequence[Placed], axes: range, dialect: Dialect) -> str:
    """A row for each table, with the attribute and the stride of each axis."""
    columns = {"term": list(range(len(tables)))}
    for axis in axes:
        attributes = []
        for table in tables:
            attributes.append(table.scope[axis] if axis < len(table.scope) else NO_ATTRIBUTE)
        columns[f"attribute{axis}"] = attributes
        columns[f"stride{axis}"] = [table.stride(axis) for table in tables]
    return dialect.numbers(columns)


def _open_tables(tables: Sequence[Placed], dialect: Dialect) -> str:
    """A row for each incomplete table of each row, with its *corner*: the cell that it would lead
    to if the unobserved attributes were at their first levels."""
    corners = []
    for table in tables:
        corner = table.cell({attribute: f"coalesce(x{attribute}, 0)" for attribute in table.scope})
        corners.append(f"CASE WHEN {any_null(table.scope)} THEN {corner} END")
    each_table = spread(dialect, "row_id", corners, "tan_gaps")
    return f"SELECT row_id, term, cell AS corner FROM ({each_table}) AS own WHERE cell IS NOT NULL"


def _means(axes: range, columns: Sequence[str]) -> str:
    """Try each open table at every combination of its candidates, and weigh it by their chances."""
    joins = ["tan_open LEFT JOIN tan_axes USING (term)"]
    cell = "corner"
    chances = []
    for axis in axes:
        guess = f"guess{axis}"
        joins.append(
            f"LEFT JOIN tan_guesses AS {guess} "
            f"ON {guess}.row_id = tan_open.row_id AND {guess}.missing = attribute{axis}"
        )
        cell += f" + coalesce({guess}.candidate, 0) * stride{axis}"
        chances.append(f"coalesce({guess}.chance, 1)")
    fields = ["tan_open.row_id", f"{cell} AS cell", f"{' * '.join(chances)} AS chance"]
    tried = select(fields, "\n".join(joins))
    sums = [f"sum(chance * {name}) AS {name}" for name in columns]
    means = select(["row_id", *sums], f"({tried}) AS tried LEFT JOIN tan_lookup USING (cell)")
    return f"{means}\nGROUP BY row_id"
