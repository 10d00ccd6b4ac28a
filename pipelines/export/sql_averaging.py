"""Averaging unobserved attributes out in SQL, as `tan_core.averaging` does in numpy.

Only the rows of `tan_observed` that hold a NULL take part.
"""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.guessing import Guesser

from .sql_cells import Cells, Placed, real
from .sql_text import (
    LOWEST_EXPONENT,
    any_null,
    comment,
    named_query,
    select,
    union_all,
    values_table,
)

NEGLIGIBLE_ODDS = 1e-16  # such candidates are left out, or products of chances could underflow


def averaging_queries(guesser: Guesser, cells: Cells) -> list[str]:
    """The queries that lead to `tan_means`: what each row's incomplete tables add on average."""
    tables = [table for table in cells.tables if table.scope]
    attributes = sorted({attribute for table in tables for attribute in table.scope})
    incomplete = f"SELECT * FROM tan_observed WHERE {any_null(attributes)}"
    return [
        named_query("tan_gaps", incomplete, keep=True),
        *_guesses(guesser, attributes, cells),
        *_means(tables, cells.columns),
    ]


def _guesses(guesser: Guesser, attributes: Sequence[int], cells: Cells) -> list[str]:
    """`tan_guesses` has the chance of each candidate level of each unobserved attribute.

    A clue is an attribute's own shares, or one level of one of its neighbours.
    """
    dialect = cells.dialect
    logs: list[list[str]] = []
    clues = []
    start = 0
    for attribute in attributes:
        levels = guesser.candidates(attribute).levels.tolist()
        for scope, values in guesser.clues(attribute).items():
            table = Placed(scope, values, start)
            clues.append(
                f"SELECT row_id, {attribute} AS missing, {table.cell()} AS clue FROM tan_gaps "
                f"WHERE x{attribute} IS NULL {comment(guesser.model.schema.names[attribute])}"
            )
            for row in table.rows.tolist():
                for level, value in zip(levels, row, strict=True):
                    number = dialect.number(value) if logs else real(value, dialect)
                    logs.append([str(start), str(level), number])
                start += 1
    summed = (
        "SELECT row_id, missing, candidate, sum(v) AS v\n"
        "FROM tan_clues JOIN tan_clue_logs USING (clue) GROUP BY row_id, missing, candidate"
    )
    own = "OVER (PARTITION BY row_id, missing)"
    odds = (
        f"SELECT *, exp({dialect.greatest}(v - max(v) {own}, {LOWEST_EXPONENT})) AS odds\n"
        f"FROM ({summed}) AS summed"
    )
    chances = (
        f"SELECT row_id, missing, candidate, odds / sum(odds) {own} AS chance\n"
        f"FROM ({odds}) AS scaled WHERE odds > {NEGLIGIBLE_ODDS}"
    )
    # The grouping changes no row. Without it SQLite expects very few, and scans them for each join.
    guesses = f"SELECT * FROM ({chances}) AS chances GROUP BY row_id, missing, candidate, chance"
    return [
        values_table("tan_clue_logs", ["clue", "candidate", "v"], logs),
        named_query("tan_clues", union_all(clues)),
        named_query("tan_guesses", guesses, keep=True),
    ]


def _means(tables: Sequence[Placed], columns: Sequence[str]) -> list[str]:
    """`tan_open` has a row for each incomplete table of each row: the cell that its observed
    attributes lead to and, for each axis, the attribute if it is unobserved, and the stride."""
    axes = range(max(len(table.scope) for table in tables))
    open_tables = []
    for table in tables:
        observed = {attribute: f"coalesce(x{attribute}, 0)" for attribute in table.scope}
        fields = ["row_id", f"{table.cell(observed)} AS corner"]
        for axis in axes:
            missing = "-1"
            if axis < len(table.scope):
                attribute = table.scope[axis]
                missing = f"CASE WHEN x{attribute} IS NULL THEN {attribute} ELSE -1 END"
            fields += [f"{missing} AS missing{axis}", f"{table.stride(axis)} AS stride{axis}"]
        open_tables.append(
            f"SELECT {', '.join(fields)} FROM tan_gaps WHERE {any_null(table.scope)}"
        )
    joins = ["tan_open"]
    cell = "corner"
    chances = []
    for axis in axes:
        guess = f"guess{axis}"
        joins.append(
            f"LEFT JOIN tan_guesses AS {guess} "
            f"ON {guess}.row_id = tan_open.row_id AND {guess}.missing = missing{axis}"
        )
        cell += f" + coalesce({guess}.candidate, 0) * stride{axis}"
        chances.append(f"coalesce({guess}.chance, 1)")
    fields = ["tan_open.row_id", f"{cell} AS cell", f"{' * '.join(chances)} AS chance"]
    tried = select(fields, "\n".join(joins))
    sums = [f"sum(chance * {name}) AS {name}" for name in columns]
    means = select(["row_id", *sums], f"({tried}) AS tried LEFT JOIN tan_lookup USING (cell)")
    return [
        named_query("tan_open", union_all(open_tables)),
        named_query("tan_means", f"{means}\nGROUP BY row_id", keep=True),
    ]
