"""A histogram of numbers by class that does not depend on row order and can be merged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .schema import Floats, Ints

MAX_BUCKETS = 4096
_MAGNITUDE = np.int64(2**63 - 1)


@dataclass(frozen=True)
class Sketch:
    """Counts of finite numbers, in buckets of floats that share their leading bits.

    `shift` is the fewest trailing bits whose loss leaves at most `most` buckets. That is a
    property of the set of values, so any split and order of the rows merges to the same sketch.
    With shift 0 each bucket is one exact value.
    """

    shift: int
    keys: Ints  # (buckets,) ascending
    counts: Floats  # (buckets, classes)

    @cached_property
    def lows(self) -> Floats:
        return _flip(self.keys << self.shift).view(np.float64) + 0.0

    @cached_property
    def highs(self) -> Floats:
        return _flip(((self.keys + 1) << self.shift) - 1).view(np.float64) + 0.0


def sketch_numbers(
    numbers: Floats,
    labels: Ints,
    classes: int,
    weights: Floats | None = None,
    shift: int = 0,
    most: int = MAX_BUCKETS,
) -> Sketch:
    """Sketch finite numbers. `shift` may be that of any other part of the column; it saves work."""
    keys = _flip((numbers + 0.0).view(np.int64))  # adding zero turns -0.0 into 0.0
    keys >>= shift
    if not len(keys):
        return Sketch(shift, keys, np.zeros((0, classes)))
    label_bits = (classes - 1).bit_length()
    if weights is None and shift < label_bits:
        distinct = _runs(np.sort(keys))[0]
        extra = _bits_to_drop(distinct, most)
        if shift + extra >= label_bits:
            keys >>= extra
            shift += extra
        elif not (distinct & (2**label_bits - 1)).any():  # whole numbers leave the low bits free
            packed, counts = _runs(np.sort(keys | labels))
            found = packed & (2**label_bits - 1)
            return _collect(shift, packed - found, found, counts, classes, most)
    if weights is not None or shift < label_bits:
        return _collect(shift, keys, labels, weights, classes, most)
    keys <<= label_bits
    keys |= labels
    narrow = shift - label_bits >= 32  # 32-bit keys sort twice as fast
    packed, counts = _runs(np.sort(keys.astype(np.int32) if narrow else keys))
    packed = packed.astype(np.int64)
    return _collect(
        shift, packed >> label_bits, packed & (2**label_bits - 1), counts, classes, most
    )


def merge_sketches(
    parts: Sequence[tuple[Sketch, Ints]], classes: int, most: int = MAX_BUCKETS
) -> Sketch:
    """Add sketches up. Each comes with its classes' ascending positions among the merged ones."""
    shift = max(sketch.shift for sketch, _ in parts)
    keys = np.concatenate([sketch.keys >> (shift - sketch.shift) for sketch, _ in parts])
    counts, start = np.zeros((len(keys), classes)), 0
    for sketch, positions in parts:
        columns = slice(None) if len(positions) == classes else positions
        counts[start : start + len(sketch.keys), columns] = sketch.counts
        start += len(sketch.keys)
    if not start:
        return Sketch(shift, keys, counts)
    order = np.argsort(keys, kind="stable")  # which merges the sorted runs
    keys = keys[order]
    extra = _bits_to_drop(_runs(keys)[0], most)
    distinct, lengths = _runs(keys >> extra)
    bucket = np.repeat(np.arange(len(distinct)), lengths.astype(np.intp))
    sums = [np.bincount(bucket, own.take(order)) for own in counts.T]
    return Sketch(shift + extra, distinct, np.column_stack(sums))


def _collect(
    shift: int, keys: Ints, labels: Ints, weights: Floats | None, classes: int, most: int
) -> Sketch:
    distinct, bucket = np.unique(keys, return_inverse=True)
    if extra := _bits_to_drop(distinct, most):
        distinct, coarser = np.unique(distinct >> extra, return_inverse=True)
        bucket = coarser[bucket]
    counts = np.bincount(bucket * classes + labels, weights, len(distinct) * classes)
    return Sketch(shift + extra, distinct, counts.reshape(-1, classes).astype(np.float64))


def _bits_to_drop(distinct: Ints, most: int) -> int:
    """Neighbours stay apart as long as the highest bit in which they differ is kept."""
    if len(distinct) <= most:
        return 0
    differences = (distinct[1:] ^ distinct[:-1]).view(np.uint64)
    return int(np.partition(differences, -most)[-most]).bit_length()


def _runs(ordered: Ints) -> tuple[Ints, Floats]:
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    return ordered[starts], np.diff(starts, append=len(ordered)).astype(np.float64)


def _flip(bits: Ints) -> Ints:
    """Map float bits to integers that sort as the floats do, and back."""
    flipped = bits >> 63
    flipped &= _MAGNITUDE
    flipped ^= bits
    return flipped
