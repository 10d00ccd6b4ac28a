"""A bounded sample of encoded rows that does not depend on their order and can be merged.

Equal rows are one pattern with a count. Each class keeps the patterns with the smallest hashes, so
a rare class is kept whole; weights undo the different rates. A pattern that is a large part of its
class is kept whatever its hash, because no other row could stand in for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .information import TINY
from .schema import Floats, Ints, Mask, Schema

# A pattern that a sample of plain rows would hold this often is too large to leave to chance.
HEAVY = 32

# Fitting takes time by patterns times classes. Each class brings its own patterns, so this budget
# is shared out by the square of the classes.
FITTING_BUDGET = 600_000
# It also takes time by the terms. With this many attributes the budget halves, and so on.
WIDE_TABLE = 128
# With very many classes, each still needs some rows to set its intercept.
LEAST_PER_CLASS = 20
# The sample only fits a weight for each term, and the tables come from all rows. So it can stop.
MOST_PER_CLASS = 50_000

# Rows with text take more memory and time, so all classes together keep at most this many.
MOST_WITH_TEXT = 30_000
MOST_OF_TEXT_ALONE = 10_000  # which has only a few weights to fit

# Repeats are spotted by this many leading bits of the hash: a table that fits a processor's cache.
REPEAT_BITS = 18


@dataclass(frozen=True)
class Sample:
    """Distinct patterns of codes and class. Arrays are shaped (patterns,) unless noted."""

    codes: Ints  # (attributes, patterns)
    labels: Ints
    hashes: Ints  # uint64, of the attributes and texts: the classes of one x are drawn together
    copies: Floats  # how many rows each pattern stands for in the data
    rates: Floats | None = None  # the chance that each was drawn; set by `draw`
    # With text columns: objects shaped (texts, patterns). `text_terms` says what each holds.
    texts: np.ndarray | None = None
    originals: Floats | None = None  # in a bootstrap replicate with text: `copies` before the draw

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def weights(self) -> Floats:
        """How many rows each pattern stands for, those that were not drawn included."""
        if self.rates is None:
            return self.copies
        return self.copies / self.rates

    def take(self, rows: Ints) -> Sample:
        """The patterns at these positions."""
        taken = {}
        for name, array in vars(self).items():
            if array is not None:
                taken[name] = array.take(rows, axis=-1)
        return Sample(**taken)


def patterns_per_class(schema: Schema) -> int:
    """How many patterns each class keeps: fewer with more classes or attributes, to bound time."""
    width = 1 + len(schema.variables) // WIDE_TABLE
    affordable = FITTING_BUDGET // schema.target.size**2 // width
    return min(max(affordable, LEAST_PER_CLASS), MOST_PER_CLASS)


def patterns_with_text(classes: int, attributes: int) -> int:
    """The most patterns that a class keeps, if rows have text."""
    most = MOST_WITH_TEXT if attributes else MOST_OF_TEXT_ALONE
    return max(most // classes, LEAST_PER_CLASS)


def candidates(
    hashes: Ints, labels: Ints, copies: Floats | None, per_class: int, limits: Ints | None = None
) -> tuple[Ints, Floats]:
    """One row, and the total copies, of each pattern that a later `draw` could want.

    They come by class, then by hash. Past its class's entry in `limits`, a pattern is wanted only
    if it repeats.
    """
    wanted = np.arange(len(hashes))
    if limits is not None and copies is None and limits.min() < 2**63:  # else few are ruled out
        wanted = np.flatnonzero((hashes <= limits.take(labels)) | _may_repeat(hashes))
    wanted = wanted[np.argsort(hashes[wanted])]
    wanted = wanted[np.argsort(labels[wanted], kind="stable")]
    class_starts = np.flatnonzero(np.diff(labels[wanted])) + 1

    rows = [wanted[:0]]
    totals = [np.zeros(0)]
    for members in np.split(wanted, class_starts):
        if not len(members):
            continue
        ordered = hashes[members]
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
        member_copies = np.ones(len(members)) if copies is None else copies[members]
        total = np.add.reduceat(member_copies, starts)
        keep = _worth_keeping(total, per_class)
        rows.append(members[starts[keep]])
        totals.append(total[keep])
    return np.concatenate(rows), np.concatenate(totals)


def _may_repeat(hashes: Ints) -> Mask:
    """True for every hash that occurs twice, and for a few others."""
    leading = (hashes >> 32).astype(np.uint32)  # sorting these spares a far slower argsort
    ordered = np.sort(leading)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    unused_bits = 32 - REPEAT_BITS
    has_repeat = np.zeros(2**REPEAT_BITS, np.bool_)
    has_repeat[repeated >> unused_bits] = True
    return has_repeat.take(leading >> unused_bits)


def _worth_keeping(copies: Floats, per_class: int) -> Mask:
    """Of one class's patterns in hash order: the first, and the most repeated of the others."""
    keep = np.arange(len(copies)) <= per_class  # one too many tells `draw` that there were more
    repeated = np.flatnonzero(~keep & (copies > copies.min()))
    commonest = np.argsort(-copies[repeated], kind="stable")[:per_class]
    keep[repeated[commonest]] = True
    return keep


def merge_samples(parts: Sequence[Sample], per_class: int) -> Sample:
    """The candidates of several sets of rows together."""
    joined = Sample(
        np.concatenate([part.codes for part in parts], axis=1),
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.hashes for part in parts]),
        np.concatenate([part.copies for part in parts]),
    )
    texts = [part.texts for part in parts if part.texts is not None]  # an empty part may have none
    if texts:
        joined = replace(joined, texts=np.concatenate(texts, axis=1))
    rows, copies = candidates(joined.hashes, joined.labels, joined.copies, per_class)
    return replace(joined.take(rows), copies=copies)


def draw(pool: Sample, class_counts: Floats, per_class: int) -> Sample:
    """The final sample from merged candidates. Each class's weights add up to its count."""
    if pool.texts is not None:
        per_class = min(per_class, patterns_with_text(len(class_counts), len(pool.codes)))
    rows = []
    rates = []
    for label, count in enumerate(class_counts):
        members = np.flatnonzero(pool.labels == label)  # in hash order
        rate = np.ones(len(members))
        if len(members) > per_class:
            heavy = pool.copies[members] >= HEAVY * count / per_class
            keep = heavy | (np.arange(len(members)) < per_class)
            members = members[keep]
            heavy = heavy[keep]
            copies = pool.copies[members]
            light_rows = max(count - copies[heavy].sum(), TINY)
            light_rate = min(copies[~heavy].sum() / light_rows, 1.0)
            rate = np.where(heavy, 1.0, light_rate)
        is_there = pool.copies[members] > 0  # a replicate lists the rows that it missed too
        rows.append(members[is_there])
        rates.append(rate[is_there])
    return replace(pool.take(np.concatenate(rows)), rates=np.concatenate(rates))
