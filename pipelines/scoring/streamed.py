"""Computing a partition's scores here, batch by batch, and streaming them to the output."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from ..sources.source import Partition
from .digests import Digester
from .measured import MakeRecord, Measured
from .observed import Observed
from .outputs.base import Output
from .outputs.one_type import TypesDiffer, in_one_type, partition_values
from .record import PartitionRecord
from .repeats import RepeatCounter
from .score_rows import RowScorer


def publish_streamed(
    partition: Partition, scorer: RowScorer, output: Output, make_record: MakeRecord
) -> PartitionRecord | None:
    """The record of the published scores; None if the partition has no rows."""
    wider_types: dict[str, pa.DataType] = {}
    while True:
        try:
            return _Attempt(partition, scorer, output).publish(wider_types, make_record)
        except TypesDiffer as found:  # a later file spells its keys in another way: start again
            wider_types |= found.common_types


class _Attempt:
    """Streams scores to the output, and measures them on the way."""

    def __init__(self, partition: Partition, scorer: RowScorer, output: Output) -> None:
        self._partition = partition
        self._scorer = scorer
        self._output = output
        self._is_positional = output.ties_by_position(scorer.keys, partition)
        self._observed = Observed(scorer.trained)
        self._digester = Digester(self._is_positional)
        self._repeats = RepeatCounter()
        self._notes: list[str] = []

    def publish(
        self, types: dict[str, pa.DataType], make_record: MakeRecord
    ) -> PartitionRecord | None:
        scores = in_one_type(self._scores(), types)
        first = next(scores, None)
        if first is None:
            return None
        return self._output.replace(
            self._partition.name,
            partition_values(self._partition),
            chain([first], scores),
            lambda: make_record(self._measured()),
        )

    def _scores(self) -> Iterator[pa.Table]:
        for batch in self._scorer.batches(self._partition, self._notes):
            self._observed.add(batch.observed)
            self._digester.add(batch.hashes)
            if batch.hashes.keys is not None:
                self._repeats.add(batch.hashes.keys)
            yield batch.scores

    def _measured(self) -> Measured:
        return Measured(
            observed=self._observed,
            repeated_keys=self._repeats.repeats() if self._scorer.keys else None,
            digests=self._digester.digests(),
            is_positional=self._is_positional,
            notes=list(dict.fromkeys(self._notes)),
        )
