"""A bounded sample of encoded rows that does not depend on their order and can be merged.

Equal rows are one pattern with a count. Each class keeps the patterns with the smallest hashes, so
a rare class is kept whole; weights undo the different rates. A pattern that is a large part of its
class is kept whatever its hash, because no other row could stand in for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .schema import Floats, Ints, Schema

HEAVY = 32  # expected copies in a sample, from which a pattern is always kept


@dataclass(frozen=True)
class Sample:
    codes: Ints  # (attributes, patterns)
    labels: Ints
    hashes: Ints  # uint64, of the attributes only: the classes of one x are drawn together
    copies: Floats  # how many rows each pattern stands for in the data
    rates: Floats | None = None  # the chance that each was drawn; set by `draw`

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def weights(self) -> Floats:
        return self.copies if self.rates is None else self.copies / self.rates

    def take(self, rows: Ints) -> Sample:
        rates = None if self.rates is None else self.rates[rows]
        codes = self.codes.take(rows, axis=1)
        return Sample(codes, self.labels[rows], self.hashes[rows], self.copies[rows], rates)


def patterns_per_class(schema: Schema) -> int:
    """Fitting costs rows times classes times terms, so more of the others means fewer rows."""
    classes, attributes = schema.target.size, len(schema.variables)
    return min(max(600_000 // classes**2 // (1 + attributes // 128), 20), 50_000)


def candidates(
    hashes: Ints, labels: Ints, copies: Floats | None, per_class: int, limits: Ints | None = None
) -> tuple[Ints, Floats]:
    """One row, and the total copies, of each pattern that a later `draw` could want.

    They come by class, then by hash. Past its class's entry in `limits`, a pattern is wanted only
    if it repeats.
    """
    wanted = np.arange(len(hashes))
    if limits is not None and copies is None and limits.min() < 2**63:
        leading = (hashes >> 32).astype(np.uint32)  # sorting these spares a far slower argsort
        ordered = np.sort(leading)
        repeats = np.zeros(2**18, np.bool_)
        repeats[ordered[1:][ordered[1:] == ordered[:-1]] >> 14] = True
        wanted = np.flatnonzero((hashes <= limits.take(labels)) | repeats.take(leading >> 14))
    wanted = wanted[np.argsort(hashes[wanted])]
    wanted = wanted[np.argsort(labels[wanted], kind="stable")]
    rows, totals = [wanted[:0]], [np.zeros(0)]
    for members in np.split(wanted, np.flatnonzero(np.diff(labels[wanted])) + 1):
        if not len(members):
            continue
        own = hashes[members]
        first = np.flatnonzero(np.concatenate([[True], own[1:] != own[:-1]]))
        total = np.add.reduceat(np.ones(len(own)) if copies is None else copies[members], first)
        keep = np.arange(len(first)) <= per_class
        repeated = np.flatnonzero(~keep & (total > total.min()))
        keep[repeated[np.argsort(-total[repeated], kind="stable")[:per_class]]] = True
        rows.append(members[first[keep]])
        totals.append(total[keep])
    return np.concatenate(rows), np.concatenate(totals)


def merge_samples(parts: Sequence[Sample], per_class: int) -> Sample:
    """The candidates of several sets of rows together."""
    joined = Sample(
        np.concatenate([part.codes for part in parts], axis=1),
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.hashes for part in parts]),
        np.concatenate([part.copies for part in parts]),
    )
    rows, copies = candidates(joined.hashes, joined.labels, joined.copies, per_class)
    return replace(joined.take(rows), copies=copies)


def draw(pool: Sample, class_counts: Floats, per_class: int) -> Sample:
    """The final sample from merged candidates. Each class's weights add up to its count."""
    rows, rates = [], []
    for label, count in enumerate(class_counts):
        members = np.flatnonzero(pool.labels == label)  # in hash order
        rate = np.ones(len(members))
        if len(members) > per_class:
            heavy = pool.copies[members] >= HEAVY * count / per_class
            keep = heavy | (np.arange(len(members)) < per_class)
            members, heavy = members[keep], heavy[keep]
            copies = pool.copies[members]
            light = max(count - copies[heavy].sum(), 1e-300)
            rate = np.where(heavy, 1.0, min(copies[~heavy].sum() / light, 1.0))
        rows.append(members)
        rates.append(rate)
    return replace(pool.take(np.concatenate(rows)), rates=np.concatenate(rates))
