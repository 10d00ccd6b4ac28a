"""Counting the rows whose key another row of the partition already has."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tan_core.schema import Ints

from ..runtime.spool import Spool

SORTED_AT_ONCE = 2**24  # hashes, of 8 bytes each


class RepeatCounter:
    """Takes key hashes batch by batch. Very many are sorted in several passes, a share in each."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._batches: list[Callable[[], Ints]] = []
        self._rows = 0

    def add(self, hashes: Ints) -> None:
        """Take in a batch."""
        self._batches.append(self._spool.keep_array(hashes))
        self._rows += len(hashes)

    def repeats(self) -> int:
        """The rows less the distinct keys."""
        passes = -(-self._rows // SORTED_AT_ONCE)
        total = 0
        for turn in range(passes):
            share = []
            for load in self._batches:
                hashes = load()
                share.append(hashes if passes == 1 else hashes[(hashes >> 32) % passes == turn])
            ordered = np.concatenate(share)
            ordered.sort()
            total += int(np.count_nonzero(ordered[1:] == ordered[:-1]))
        return total
