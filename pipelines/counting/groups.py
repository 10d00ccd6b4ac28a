"""Partitions that are counted and cached as one, because each on its own would cost too much."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import call

import numpy as np
import pyarrow as pa

from ..runtime.threads import in_order
from ..sources.arrays import one_chunk
from ..sources.batches import Joiner
from ..sources.fragment import Fragment
from ..sources.request import Batch, Request
from ..sources.source import Partition

# Up to this many partitions, the cost of a cache entry for each does not matter.
MANY_PARTITIONS = 64
TYPICAL_GROUP = 32
# With fewer fragments, joining their batches saves less than the copy costs.
MANY_FRAGMENTS = 4
_POSITION = "(position of the partition)"


@dataclass(frozen=True)
class Group:
    """Neighbouring partitions, most often just one."""

    partitions: tuple[Partition, ...]

    def __str__(self) -> str:
        return ", ".join(map(str, self.partitions[:3]))

    @property
    def fragments(self) -> list[Fragment]:
        """Those of all its partitions."""
        return [fragment for partition in self.partitions for fragment in partition.fragments]

    def batches(self, request: Request) -> Iterable[Batch]:
        """For several passes: many small fragments are read once, and joined into fewer batches.

        With several partitions, a last column tells `partition_runs` whose each row is.
        """
        is_small = all(partition.is_small() for partition in self.partitions)
        if len(self.fragments) < MANY_FRAGMENTS or not is_small:
            return self._marked_batches(request)

        def join() -> list[Batch]:
            joiner = Joiner(request.spool, request.rows // 2)
            for table in in_order(call, self._marked_batches(request)):
                joiner.add(table)
            return joiner.batches()

        return request.memo.remember((self, request.columns), join)

    def _marked_batches(self, request: Request) -> Iterator[Batch]:
        for position, partition in enumerate(self.partitions):
            for batch in partition.batches(request):
                yield batch if len(self.partitions) == 1 else partial(_marked, batch, position)


def partition_runs(table: pa.Table) -> tuple[tuple[int, slice], ...]:
    """For rows of a group's batch: each partition's position, and its slice of the rows."""
    if not table.num_rows:
        return ()
    if table.field(-1).name != _POSITION:
        return ((0, slice(None)),)
    positions = one_chunk(table.column(-1)).to_numpy()
    changes = np.flatnonzero(np.diff(positions)) + 1
    bounds = [0, *changes.tolist(), len(positions)]
    return tuple((int(positions[start]), slice(start, stop)) for start, stop in pairwise(bounds))


def each_alone(partitions: Sequence[Partition]) -> list[Group]:
    """A group for each partition."""
    return [Group((partition,)) for partition in partitions]


def small_ones_together(partitions: Sequence[Partition]) -> list[Group]:
    """Among very many partitions, small neighbours share a group.

    Their names set the boundaries, so that a new partition disturbs only one group.
    """
    if len(partitions) <= MANY_PARTITIONS:
        return each_alone(partitions)
    groups: list[list[Partition]] = []
    takes_more = False
    for partition in partitions:
        is_small = partition.is_small()
        if not (takes_more and is_small):
            groups.append([])
        groups[-1].append(partition)
        is_boundary = zlib.crc32(partition.name.encode()) % TYPICAL_GROUP == 0
        takes_more = is_small and not is_boundary
    return [Group(tuple(members)) for members in groups]


def _marked(batch: Batch, position: int) -> pa.Table:
    table = batch()
    return table.append_column(_POSITION, [np.full(table.num_rows, position, np.int32)])
