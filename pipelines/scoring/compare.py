"""Comparing a partition's stored scores with those that a version gives for its rows now."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from tan_core.schema import Ints

from ..databases.syntax import Syntax
from ..export.score_columns import ScoreLayout
from ..runtime.engine import connect
from ..runtime.log import logged
from ..runtime.spool import Spool
from ..runtime.sql_files import read_sql
from ..sources.arrays import one_chunk
from ..sources.key_types import key_text
from ..sources.source import Partition
from .agreement import ACROSS_ENGINES, ACROSS_MACHINES, Comparison, same_prediction, sorting_key
from .digests import Digester, RowHashes, hash_keys, hash_scores
from .outputs.base import Output, Stored
from .outputs.one_type import with_partition_keys
from .record import Digests
from .score_rows import RowScorer

SHOWN_ROWS = 5


class _Side:
    """Scores with what tells their rows apart, spooled in case they have to be joined."""

    def __init__(self, is_positional: bool) -> None:
        self._digester = Digester(is_positional)
        self._spool = Spool()
        self._batches: list[tuple[Callable[[], Ints], Callable[[], pa.Table]]] = []

    @property
    def rows(self) -> int:
        return self._digester.rows

    @property
    def digests(self) -> Digests:
        return self._digester.digests()

    def add(self, scores: pa.Table, hashes: RowHashes) -> None:
        identities = self._spool.keep_array(self._digester.identities(hashes))
        self._batches.append((identities, self._spool.keep_table(scores)))
        self._digester.add(hashes)

    def for_joining(
        self, keys: Sequence[str], probabilities: Sequence[str]
    ) -> pa.RecordBatchReader:
        """The columns that sql/scores/compare.sql reads."""
        layout = {"place": pa.int64(), "identity": pa.uint64()}
        layout |= {f"key{position}": pa.string() for position in range(len(keys))}
        layout |= {"prediction": pa.string(), "model_version": pa.string()}
        layout |= {f"p{position}": pa.float64() for position in range(len(probabilities))}
        schema = pa.schema(layout)

        def batches() -> Iterator[pa.RecordBatch]:
            start = 0
            for load_identities, load_scores in self._batches:
                scores = load_scores()
                columns = [pa.arange(start, start + len(scores)), load_identities()]
                for name in (*keys, "prediction", "model_version"):
                    columns.append(key_text(one_chunk(scores[name])))
                for name in probabilities:
                    is_there = name in scores.column_names
                    columns.append(one_chunk(scores[name]) if is_there else pa.nulls(len(scores)))
                yield pa.record_batch(columns, schema.names).cast(schema)
                start += len(scores)

        return pa.RecordBatchReader.from_batches(schema, batches())


class StoredScores(_Side):
    """A partition's scores, read once. Format 1 did not record its keys, so they are told from
    the columns; `likely_keys` helps with those that were renamed or are only in the path."""

    def __init__(
        self,
        output: Output,
        stored: Stored,
        partition: Partition | None,
        likely_keys: Sequence[str],
    ) -> None:
        record = stored.record
        assert record is not None
        layout = ScoreLayout.of(output.columns(stored), stored.partition, record.keys)
        self.reasons = layout.reasons
        self.keys = record.keys
        self.is_positional = record.is_positional
        self._tolerance = ACROSS_ENGINES if record.in_warehouse else ACROSS_MACHINES
        if not record.knows_keys:
            self.keys = layout.source_keys(likely_keys)
            self.is_positional = bool(partition and output.ties_by_position(self.keys, partition))
        self.key_columns = layout.stored_names(self.keys)
        super().__init__(self.is_positional)
        for scores in output.read(stored):
            scores = with_partition_keys(scores, stored.partition, self.key_columns)
            keys = hash_keys([one_chunk(scores[name]) for name in self.key_columns])
            own = hash_scores(scores, layout.probabilities)
            self.add(scores, RowHashes(len(scores), keys, scores=own))

    def compare(
        self, scorer: RowScorer, partition: Partition, only_selected: bool = False
    ) -> Comparison:
        """With `only_selected`, a stored row that the partition lacks is left out, not missing."""
        fresh = _Side(self.is_positional)
        for batch in scorer.batches(partition, []):
            fresh.add(batch.scores, batch.hashes)
        if (fresh.rows, fresh.digests.scores) == (self.rows, self.digests.scores):
            return Comparison(self.rows, 0, [], fresh.rows)
        names = scorer.predictor.probability_names
        with connect() as connection:
            connection.register("stored_rows", self.for_joining(self.key_columns, names))
            connection.register("fresh_rows", fresh.for_joining([], names))
            connection.execute(logged(self._comparing_sql(scorer, only_selected)))
            counts = "SELECT (SELECT count(*) FROM compared), (SELECT count(*) FROM differing)"
            [(rows, differing)] = connection.sql(counts).fetchall()
            first = f"FROM differing ORDER BY place LIMIT {SHOWN_ROWS}"
            shown = connection.sql(first).to_arrow_table().to_pylist()
        examples = [self._example(row, names) for row in shown]
        return Comparison(rows, differing, examples, fresh.rows)

    def _comparing_sql(self, scorer: RowScorer, only_selected: bool) -> str:
        numbered = [f"p{position}" for position in range(len(scorer.predictor.probability_names))]
        tests = [f"abs(stored.{p} - fresh.{p}) <= {self._tolerance}" for p in numbered]
        predictions = ("stored.prediction", "fresh.prediction")
        probabilities = [f"fresh.{p}" for p in numbered]
        tests.append(same_prediction(scorer.trained, Syntax(), *predictions, probabilities))
        # Rows with neither keys nor an order can only be paired off in the order of their scores.
        by_scores = f"row_number() OVER (ORDER BY {sorting_key(numbered, Syntax())})"
        return read_sql("scores/compare").format(
            identity="identity" if self.keys or self.is_positional else by_scores,
            agree=" AND ".join(tests),
            only_selected=only_selected,
        )

    def _example(self, row: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
        """A differing row: its keys or place, and the value that is furthest off."""
        keys = {key: row[f"key{position}"] for position, key in enumerate(self.keys)}
        now = row["fresh"] or {}
        pairs = {name: (row[f"p{i}"], now.get(f"p{i}")) for i, name in enumerate(names)}

        def gap(name: str) -> float:
            stored, fresh = pairs[name]
            return 1.0 if stored is None or fresh is None else round(abs(stored - fresh), 12)

        column = max(reversed(names), key=gap)
        if gap(column) <= self._tolerance:
            column = "prediction" if row["prediction"] != now["prediction"] else "model_version"
            pairs[column] = (row[column], now[column])
        stored, fresh = pairs[column]
        return {"keys": keys, "row": row["place"], "column": column, "stored": stored, "now": fresh}
