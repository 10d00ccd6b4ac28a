"""The SQL that scores one partition and measures its scores.

The source is scanned once. Each row's levels and hashes are staged beside its
scores, so the record is of the very rows that were scored, whatever befalls the source meanwhile.
"""

from __future__ import annotations

from ...export.sql_select import scoring_sql
from ...export.sql_text import select, spread
from ..observed import decile_edges
from ..score_rows import RowScorer
from .aggregates import aggregate_query
from .hashes import Hashes
from .requirements import require_sql_scorer
from .rows import SOURCE, WarehouseRows


class Statements:
    """`select` gives the scores as `RowScorer` does, and after them the columns `unpublished`."""

    def __init__(self, rows: WarehouseRows, scorer: RowScorer) -> None:
        require_sql_scorer(scorer, rows.dialect)
        self._rows = rows
        self._scorer = scorer
        self._dialect = rows.dialect
        self._prefix = _unused_prefix([*scorer.columns, *scorer.inputs, *rows.columns])
        self._inputs_hash = f"{self._prefix}inputs"
        self._row_hash = f"{self._prefix}row"
        self._levels = [f"{self._prefix}level_{each}" for each in scorer.trained.model.used]
        self.unpublished = [self._inputs_hash, self._row_hash, *self._levels]
        self.select = self._select()

    def totals(self, staged: str) -> str:
        """A query for one row: the number of rows and of distinct keys, the sum of the source's
        row hashes, and then the digests of the keys, the inputs and the scores."""
        hashes = Hashes(self._dialect)
        scorer = self._scorer
        keys = [self._staged(name) for name in scorer.columns[: len(scorer.keys)]]
        of_scores = hashes.of_scores(keys, "tan_staged", scorer.predictor.probability_names)
        columns = [
            f"{hashes.of_keys(keys)} AS tan_of_keys",
            f"{self._staged(self._inputs_hash)} AS tan_of_inputs",
            f"{of_scores} AS tan_of_scores",
            f"{self._staged(self._row_hash)} AS tan_of_row",
        ]
        hashed = select(columns, _as_staged(staged))
        sums = [hashes.total(f"tan_of_{what}") for what in ("row", "keys", "inputs", "scores")]
        counts = ["count(*)", "count(DISTINCT tan_of_keys)"]
        return aggregate_query([*counts, *sums], f"(\n{hashed}\n) AS hashed")

    def histograms(self, staged: str) -> str:
        """A query for rows of (term, cell, count). Term i counts the levels of the i-th attribute
        that the model uses, and the last term counts the scores by decile."""
        cells = [*map(self._staged, self._levels), self._decile()]
        names = [f"tan_cell_{position}" for position in range(len(cells))]
        # Users' names stay out of the next step, where they could clash with `term` and `cell`.
        columns = [f"{cell} AS {name}" for cell, name in zip(cells, names, strict=True)]
        by_row = f"(\n{select(columns, _as_staged(staged))}\n) AS by_row"
        each_cell = spread(self._dialect, "1 AS one", names, by_row)
        return (
            f"SELECT term, cell, count(*) AS n FROM (\n{each_cell}\n) AS cells GROUP BY term, cell"
        )

    def _select(self) -> str:
        rows = self._rows
        scorer = self._scorer
        quote = self._dialect.quote
        # A key may also be an input, so it travels under a name of its own.
        keys = [f"{self._prefix}key_{position}" for position in range(len(scorer.keys))]
        read = dict(zip(keys, map(rows.column, scorer.keys), strict=True))
        read[self._inputs_hash] = rows.inputs_hash(scorer.keys, scorer.inputs)
        read[self._row_hash] = self._dialect.column(SOURCE, self._row_hash)
        for name in scorer.inputs:
            read[name] = rows.column(name)
        named = [f"{sql} AS {quote(name)}" for name, sql in read.items()]
        source = select(named, rows.with_row_hashes(self._row_hash))
        kept = [*keys, self._inputs_hash, self._row_hash]
        scoring = scoring_sql(scorer.trained, source, self._dialect, kept, self._levels)
        names = [*scorer.columns, *self.unpublished]
        inner_names = [*keys, *names[len(keys) :]]
        columns = []
        for name, inner_name in zip(names, inner_names, strict=True):
            value = self._dialect.column("tan_scored", inner_name)
            if name == "prediction" and scorer.trained.model.schema.target.type == "integer":
                value = f"CAST({value} AS {self._dialect.integer})"  # wide enough for later classes
            columns.append(f"{value} AS {quote(name)}")
        return select(columns, f"(\n{scoring.select}\n) AS tan_scored")

    def _decile(self) -> str:
        """How many of the training deciles lie below the row's `observed.headline`."""
        dialect = self._dialect
        probabilities = list(map(self._staged, self._scorer.predictor.probability_names))
        headline = probabilities[-1]
        if len(probabilities) > 2:
            headline = f"{dialect.greatest}({', '.join(probabilities)})"
        cases = []
        edges = decile_edges(self._scorer.trained)
        for decile, edge in enumerate(edges):
            cases.append(f"WHEN {headline} <= {dialect.number(edge)} THEN {decile}")
        return f"CASE {' '.join(cases)} ELSE {len(edges)} END" if edges else "0"

    def _staged(self, name: str) -> str:
        return self._dialect.column("tan_staged", name)


def _as_staged(staged: str) -> str:
    return f"{staged} AS tan_staged"


def _unused_prefix(names: list[str]) -> str:
    """A start for tan's own column names that none of the user's has."""
    prefix = "tan_"
    while any(name.lower().startswith(prefix) for name in names):
        prefix += "_"
    return prefix
