"""Scoring one partition and replacing its scores."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..config.commands import ScoreSettings
from ..data.columns import column_type, one_chunk
from ..data.progress import advance
from ..data.scratch import Scratch
from ..data.sources.base import Batch, Partition
from ..data.threads import in_order
from ..store.cache import digest
from ..store.registry import Registry
from ..store.score_columns import score_columns
from ..store.score_folder import Record, ScoreFolder
from ..store.score_table import ScoreTable
from ..store.trained import Trained
from .monitoring import Observed, refuse_mostly_unseen
from .predict import Predictor
from .reasons import Reasons

Sink = ScoreFolder | ScoreTable


class PartitionScorer:
    """Holds the one model version of a run."""

    def __init__(self, trained: Trained, settings: ScoreSettings, sink: Sink) -> None:
        self.trained, self.settings, self.sink = trained, settings, sink
        self.folder = str(Registry(settings.model).root)
        self.predictor = Predictor(trained)
        self.reasons = Reasons(self.predictor, settings.toward) if settings.reasons else None
        self.keys = list(dict.fromkeys(settings.key or trained.settings.key))
        self.columns = score_columns(self.keys, trained.model.schema.classes, settings.reasons)
        self.layout = digest(self.columns, settings.toward, trained.settings.target)

    def score(self, partition: Partition) -> dict[str, Any]:
        """The partition's record, or its `error`. A failure leaves its old scores as they were."""
        try:
            return self._score(partition)
        except (TanError, OSError, pa.ArrowException) as error:
            retry = isinstance(error, Unavailable | OSError)
            return {
                "partition": partition.name,
                "error": " ".join(str(error).split()),
                "retry": retry,
            }

    def _score(self, partition: Partition) -> Record:
        values, scratch = partition.parts[0].values, Scratch()
        if clash := set(values) & set(self.columns[len(self.keys) :]):
            raise TanError(f"the partition column {min(clash)!r} has the name of a score column")
        record: Record = {
            "partition": partition.name,
            "version": self.trained.version,
            "model": self.folder,
            "layout": self.layout,
            "stamp": content_digest(partition, "stamp"),
            "fingerprint": content_digest(partition, "fingerprint"),
        }
        width = 2 * len(self.reasons.explainer.groups) if self.reasons else 0
        request = self.predictor.request(scratch, self.keys, width)
        observed: list[Observed] = []

        def tables() -> Iterator[pa.Table]:
            for table, counted in in_order(self._batch, partition.batches(request)):
                if observed:
                    observed[0].add(counted)
                else:
                    observed.append(counted)
                advance(len(table))
                yield table

        def finish() -> Record:
            (total,) = observed
            refuse_mostly_unseen(
                self.trained, total.unseen, total.rows, self.settings.max_unseen, values
            )
            record.update(total.describe(self.trained, values), notes=list(scratch.notes))
            return record

        scored = tables()
        if (first := next(scored, None)) is None:
            return record | {"rows": 0, "score_psi": None, "features": {}, "notes": []}
        self.sink.replace(partition.name, values, chain([first], scored), finish)
        return record

    def _batch(self, batch: Batch) -> tuple[pa.Table, Observed]:
        table = batch()
        encoded = self.predictor.encode(table)
        probabilities = self.predictor.probabilities(encoded)
        version = pa.DictionaryArray.from_arrays(
            np.zeros(len(table), np.int32), [self.trained.version], safe=False
        )
        prediction = self.predictor.predictions(probabilities)
        columns = [
            *(_plain(one_chunk(table[key])) for key in self.keys),
            prediction if prediction.type.value_type == pa.string() else _plain(prediction),
            *probabilities,
            version,
            *(
                self.reasons.strongest(encoded, probabilities, self.settings.reasons)
                if self.reasons
                else ()
            ),
        ]
        observed = Observed.of(self.trained, encoded.codes, encoded.unseen, probabilities)
        return pa.table(columns, self.columns), observed


def content_digest(partition: Partition, kind: str) -> str | None:
    """Of the parts' stamps or fingerprints; None if any part has none."""
    digests = [getattr(part, kind)() for part in partition.parts]
    return None if None in digests else digest(digests)


def _plain(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    return array.cast(pa.string()) if column_type(array.type) == "text" else array
