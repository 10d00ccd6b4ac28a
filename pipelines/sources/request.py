"""What a reader is asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import pyarrow as pa

from ..runtime.memo import Memo
from ..runtime.spool import Spool

# A batch of this many cells takes tens of megabytes. The bounds on its rows keep Python's work
# for each batch small beside Arrow's, and a column of it within the CPU's cache.
BATCH_CELLS = 2**23
FEWEST_BATCH_ROWS = 1024
MOST_BATCH_ROWS = 2**18

# How to read a column of a text file. `text` turns "?" into null; `verbatim` and `prose` do not,
# and prose seldom repeats. A `key` is a whole number if it can be, and otherwise prose; a
# `label` is a number if all are written plainly, and otherwise text.
ReadAs = Literal["text", "verbatim", "prose", "key", "label", "number", "date"]
Batch = Callable[[], pa.Table]  # called on a worker thread


@dataclass(frozen=True)
class Request:
    """Columns to read, and how.

    Passes that use one request, or copies of it, share its spool and memo. So rows that are
    costly to fetch or parse are fetched once.
    """

    columns: tuple[str, ...]
    read_as: Mapping[str, ReadAs] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()  # null where a fragment lacks them
    width: int = 0  # cells that the caller will work on for each row, if more than the columns
    repeated: bool = False  # the same rows will be asked for again
    positional: bool = False  # results are matched to rows by position alone
    spool: Spool = field(default_factory=Spool)
    memo: Memo = field(default_factory=Memo)
    notes: list[str] = field(default_factory=list)  # readers' remarks, for the run's summary

    @property
    def rows(self) -> int:
        """The most rows in a batch."""
        cells_per_row = max(len(self.columns), self.width, 1)
        return min(max(BATCH_CELLS // cells_per_row, FEWEST_BATCH_ROWS), MOST_BATCH_ROWS)

    def sharing(self, other: Request) -> Request:
        """This request, able to reuse what another has fetched."""
        return replace(self, spool=other.spool, memo=other.memo, notes=other.notes)

    def apart(self) -> Request:
        """This request, holding what it fetches only for as long as the copy lives."""
        return replace(self, spool=Spool(), memo=Memo())
