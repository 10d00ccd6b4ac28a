"""Comparing a partition's stored scores with those that a version gives now, in the database."""

from __future__ import annotations

from collections.abc import Sequence

from ...databases.pushdown import pushdown
from ...export.score_columns import ScoreLayout
from ...export.sql_text import select
from ...sources.source import Partition
from ..agreement import ACROSS_ENGINES, Comparison, same_prediction, sorting_key
from ..outputs.base import Output, Stored
from ..outputs.table import ScoreTable
from ..record import WarehouseDigests
from ..score_rows import RowScorer
from .aggregates import aggregate
from .hashes import Hashes
from .requirements import CannotRunInWarehouse
from .rows import WarehouseRows
from .statements import Statements

SCORES = "tan_side"  # what the stored or the recomputed scores are called in a query
STORED = 1
FRESH = -1


class WarehouseScores:
    """A partition's scores where they lie, with their number and digests."""

    def __init__(self, output: Output, stored: Stored) -> None:
        record = stored.record
        assert isinstance(output, ScoreTable)
        assert record is not None
        if not record.knows_keys:
            raise CannotRunInWarehouse(
                f"{output}: holds scores of tan 0.1.0: score once without in_warehouse, which "
                "takes them over as they are"
            )
        self._dialect = pushdown(output.database.dialect).dialect
        self._select = output.select(stored)
        layout = ScoreLayout.of(output.columns(stored), stored.partition, record.keys)
        self.keys = record.keys
        self._key_columns = layout.stored_names(self.keys)
        self._probabilities = layout.probabilities
        hashes = Hashes(self._dialect)
        keys = list(map(self._column, self._key_columns))
        of_keys = hashes.total(hashes.of_keys(keys))
        of_scores = hashes.total(hashes.of_scores(keys, SCORES, layout.probabilities))
        relation = f"({self._select}) AS {SCORES}"
        totals = ["count(*)", of_keys, of_scores]
        self.rows, key_sum, score_sum = aggregate(output.database, totals, relation)
        self.digests = WarehouseDigests.of(self._dialect.name, keys=key_sum, scores=score_sum)

    def compare(
        self, scorer: RowScorer, partition: Partition, only_selected: bool = False
    ) -> Comparison:
        """As `compare.StoredScores.compare`, but without examples, which would show keys."""
        source = WarehouseRows(partition)
        names = scorer.predictor.probability_names
        fresh_select = Statements(source, scorer).select
        fresh = self._side(FRESH, fresh_select, scorer.columns[: len(scorer.keys)], names)
        stored = self._side(STORED, self._select, self._key_columns, names)
        pairs = self._pairs(f"{stored}\nUNION ALL\n{fresh}", len(names))
        numbered = [f"p{position}" for position in range(len(names))]
        tests = ["is_fresh = 1", "stored_version = fresh_version"]
        for name in numbered:
            tests.append(f"{name}_count = 2 AND {name} - {name}_least <= {ACROSS_ENGINES}")
        predictions = ("stored_prediction", "fresh_prediction")
        tests.append(same_prediction(scorer.trained, self._dialect, *predictions, numbered))
        is_compared = "is_stored * is_fresh" if only_selected else "is_stored"
        differs = f"CASE WHEN {' AND '.join(tests)} THEN 0 ELSE {is_compared} END"
        totals = [f"count(nullif({each}, 0))" for each in (is_compared, differs, "is_fresh")]
        rows, differing, source_rows = aggregate(source.database, totals, f"(\n{pairs}\n) AS pairs")
        return Comparison(rows, differing, [], source_rows)

    def _side(self, side: int, query: str, keys: Sequence[str], names: Sequence[str]) -> str:
        """Scores under plain names, with what pairs them off: the hash of their keys and, among
        rows that share those, their turn."""
        dialect = self._dialect
        columns = [
            f"{Hashes(dialect).of_keys(list(map(self._column, keys)))} AS tan_identity",
            f"{dialect.text(self._column('prediction'))} AS tan_prediction",
            f"{dialect.text(self._column('model_version'))} AS tan_version",
        ]
        for position, name in enumerate(names):
            is_there = side == FRESH or name in self._probabilities
            value = self._column(name) if is_there else "NULL"
            columns.append(f"CAST({value} AS {dialect.double}) AS tan_p{position}")
        order = sorting_key([f"tan_p{position}" for position in range(len(names))], dialect)
        named = select(columns, f"(\n{query}\n) AS {SCORES}")
        turn = f"row_number() OVER (PARTITION BY tan_identity ORDER BY {order})"
        return f"SELECT *, {turn} AS turn, {side} AS side FROM (\n{named}\n) AS named"

    def _pairs(self, both_sides: str, classes: int) -> str:
        """A row for each stored score and its recomputed twin, or for either alone."""
        columns = []
        for name, side in (("stored", STORED), ("fresh", FRESH)):
            columns.append(f"max(CASE WHEN side = {side} THEN 1 ELSE 0 END) AS is_{name}")
            for what in ("prediction", "version"):
                columns.append(f"max(CASE WHEN side = {side} THEN tan_{what} END) AS {name}_{what}")
        for position in range(classes):
            columns.append(f"max(tan_p{position}) AS p{position}")
            columns.append(f"min(tan_p{position}) AS p{position}_least")
            columns.append(f"count(tan_p{position}) AS p{position}_count")
        return select(columns, f"(\n{both_sides}\n) AS sides GROUP BY tan_identity, turn")

    def _column(self, name: str) -> str:
        return self._dialect.column(SCORES, name)
