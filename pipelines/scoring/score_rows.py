"""From a partition's rows to rows of scores, by one version."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ..encoding.arrow import DistinctValues
from ..encoding.value_hashes import input_hashes
from ..export.score_columns import score_columns
from ..registry.layout import FORMAT_VERSION
from ..registry.trained import Trained
from ..runtime.progress import advance
from ..runtime.threads import in_order
from ..sources.key_types import as_key
from ..sources.request import Batch, ReadAs
from ..sources.source import Partition
from .digests import RowHashes, hash_keys, hash_scores, key_columns
from .observed import Observed
from .predict import Predictor
from .reasons import Reasons


@dataclass(frozen=True)
class ScoredBatch:
    """Scores, with what their record needs to know of the rows."""

    scores: pa.Table
    observed: Observed
    hashes: RowHashes


class RowScorer:
    """Scores rows as `tan score` stores them: keys, prediction, probabilities, version, reasons."""

    def __init__(
        self,
        trained: Trained,
        keys: Sequence[str],
        reasons: int = 0,
        toward: str | None = None,
        scores_format: int = FORMAT_VERSION,
    ) -> None:
        """With `scores_format` 1 it reproduces the scores of 0.1.0, which dropped the terms of
        unobserved values."""
        self.scores_format = scores_format
        self.trained = trained
        self.keys = list(dict.fromkeys(keys))
        self.reasons = reasons
        self.toward = toward if reasons else None
        self.columns = score_columns(self.keys, trained.model.schema.classes, reasons)
        self.predictor = Predictor(trained, drops_unobserved=scores_format == 1)
        self._explainer = Reasons(self.predictor, toward) if reasons else None
        width = self._explainer.width if self._explainer else 0
        self._request = self.predictor.request(self.keys, width)

    @property
    def inputs(self) -> dict[str, ReadAs]:
        """The model's columns, and how each is read."""
        return {name: self._request.read_as[name] for name in self.predictor.columns}

    def batches(self, partition: Partition, notes: list[str]) -> Iterator[ScoredBatch]:
        """The scores in the order of the rows. The readers' remarks are added to `notes`."""
        request = replace(self._request.apart(), notes=notes)
        for scored in in_order(partial(self._score, partition), partition.batches(request)):
            if scored.scores.num_rows:
                advance(scored.scores.num_rows)
                yield scored

    def _score(self, partition: Partition, batch: Batch) -> ScoredBatch:
        table = batch()
        distinct = DistinctValues()
        encoded = self.predictor.encode(table, distinct)
        probabilities = self.predictor.probabilities(encoded)
        keys = key_columns(table, self.keys, partition.declared_types)
        prediction = self.predictor.predictions(probabilities)
        if prediction.type.value_type != pa.string():  # Parquet keeps only text as a dictionary
            prediction = as_key(prediction)
        always_first = np.zeros(len(table), np.int32)
        version = pa.DictionaryArray.from_arrays(always_first, [self.trained.version], safe=False)
        columns = [*keys, prediction, *probabilities, version]
        if self._explainer:
            columns += self._explainer.strongest(encoded, probabilities, self.reasons)
        scores = pa.table(columns, self.columns)
        hashes = RowHashes(
            len(table),
            hash_keys(keys),
            input_hashes(table, self.inputs, distinct),
            hash_scores(scores, self.predictor.probability_names),
        )
        observed = Observed.of(self.trained, encoded.codes, encoded.unseen, probabilities)
        return ScoredBatch(scores, observed, hashes)
