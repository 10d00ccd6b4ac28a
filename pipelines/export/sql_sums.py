"""SQL for a model that is one sum of tables: any weighted model, and naive Bayes.

A small one is a sum of CASE expressions. A larger one looks its cells up in `tan_lookup`.
"""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.inference import Scorer

from ..databases.dialect import Dialect
from .sql_averaging import averaging_queries
from .sql_cells import Cells, Placed, real
from .sql_observed import Observed
from .sql_text import NamedQuery, select, spread

# A CASE tries its values one by one, and SQLite limits how deep an expression may be.
INLINE_VALUES = 2000
INLINE_TABLES = 300


class SumSql:
    """Scores are log odds against the first class, whose own score is zero."""

    def __init__(self, scorer: Scorer, dialect: Dialect, keys: Sequence[str]) -> None:
        self.scorer = scorer
        self.model = scorer.model
        self.dialect = dialect
        self.keys = keys
        self.cells = Cells(dialect, scorer.classes - 1)
        self.observed = Observed(scorer)
        for scope, values in self.observed.tables.items():
            self.cells.place(scope, values)

    def queries(self) -> list[NamedQuery]:
        """From `tan_levels` to `tan_scores`."""
        values = self.cells.count * len(self.cells.columns)
        is_small = values <= INLINE_VALUES and len(self.cells.tables) <= INLINE_TABLES
        averages = bool(self.observed.averaged)
        queries = self.observed.queries(["row_id", *self.keys])
        if averages or not is_small:
            queries.append(self.cells.query())
        sums = self._inline() if is_small else self._looked_up()
        queries.append(NamedQuery("tan_sums", sums, keep=True))
        source = "tan_sums"
        scores = [f"tan_sums.{column}" for column in self.cells.columns]
        if averages:
            queries += averaging_queries(self.scorer.guesser, self.cells)
            source += " LEFT JOIN tan_means USING (row_id)"
            scores = [f"tan_sums.{v} + coalesce(tan_means.{v}, 0)" for v in self.cells.columns]
        columns = ["row_id", *self.keys]
        for label, score in enumerate([real(0, self.dialect), *scores]):
            columns.append(f"{score} AS s{label}")
        return [*queries, NamedQuery("tan_scores", select(columns, source), keep=True)]

    def _inline(self) -> str:
        columns = ["row_id", *self.keys]
        for position, name in enumerate(self.cells.columns):
            lines = []
            for table in self.cells.tables:
                lines += [table.about(self.model.schema), self._case(table, position)]
            columns.append("\n  ".join([*lines, f"AS {name}"]))
        return select(columns, "tan_observed")

    def _case(self, table: Placed, position: int) -> str:
        """What a table adds to one class. The baseline comes first, so it needs no plus."""
        values = table.rows[:, position].tolist()
        if not table.scope:
            return real(values[0], self.dialect)
        cases = []
        for cell, value in enumerate(values):
            cases.append(f"WHEN {cell} THEN {self.dialect.number(value)}")
        return f"+ CASE {Placed(table.scope, table.values).cell()} {' '.join(cases)} ELSE 0 END"

    def _looked_up(self) -> str:
        cells = [table.named_cell(self.model.schema) for table in self.cells.tables]
        each_cell = spread(self.dialect, "row_id", cells, "tan_observed")
        sums = [f"coalesce(sum({name}), 0) AS {name}" for name in self.cells.columns]
        found = f"(\n{each_cell}\n) AS cells LEFT JOIN tan_lookup USING (cell)"
        summed = f"{select(['row_id', *sums], found)}\nGROUP BY row_id"
        if not self.keys:
            return summed
        joined = f"({summed}) AS summed JOIN tan_observed USING (row_id)"
        return select(["summed.*", *self.keys], joined)
