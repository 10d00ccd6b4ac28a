"""64-bit hashes of rows. Stored records hold sums of these, so they must never change."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tan_core.schema import Ints

from .packed_keys import pack

# A table of this many 64-bit sums stays in the CPU's fastest cache.
LOOKUP_CELLS = 2**12
GOLDEN_RATIO = 0x9E3779B97F4A7C15  # as a fraction of 2^64: odd, and without a pattern in its bits
MODULUS = 2**64


def mix(hashes: Ints) -> Ints:
    """Spread each bit over the others, in place."""
    hashes ^= hashes >> 32
    hashes *= GOLDEN_RATIO
    return hashes


class IdSums:
    """Sums one id for each column of a row, where columns hold codes into lists of ids.

    A few columns share each lookup, in a table of the sums of all their combinations.
    """

    def __init__(self, ids: Sequence[Ints]) -> None:
        self._sizes = [len(own) for own in ids]
        self._lookups: list[tuple[list[int], Ints]] = []
        for column, own in enumerate(ids):
            if self._lookups and len(self._lookups[-1][1]) * len(own) <= LOOKUP_CELLS:
                columns, sums = self._lookups[-1]
                self._lookups[-1] = ([*columns, column], np.add.outer(sums, own).ravel())
            else:
                self._lookups.append(([column], own))

    def __call__(self, codes: Sequence[Ints] | Ints, rows: int) -> Ints:
        """The sum for each row, from a row of codes for each column."""
        totals = np.zeros(rows, np.uint64)
        keys = np.empty(rows, np.uint16)
        found = np.empty(rows, np.uint64)
        for columns, sums in self._lookups:
            places = codes[columns[0]]
            if len(columns) > 1:
                pack([codes[each] for each in columns], [self._sizes[c] for c in columns], keys)
                places = keys
            totals += sums.take(places, out=found, mode="wrap")  # the default mode would copy
        return totals
