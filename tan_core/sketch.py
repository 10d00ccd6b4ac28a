"""A histogram of numbers by class that does not depend on row order and can be merged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .schema import Floats, Ints

# Far more than any column has bins, so that edges are precise, yet small enough to cache.
MAX_BUCKETS = 4096
_MAGNITUDE = np.int64(2**63 - 1)  # all the bits of a float but its sign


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
        """The least float that each bucket can hold."""
        return key_numbers(self.keys << self.shift)

    @cached_property
    def highs(self) -> Floats:
        """The greatest float that each bucket can hold."""
        return key_numbers(((self.keys + 1) << self.shift) - 1)


def order_keys(numbers: Floats) -> Ints:
    """The bits of floats as integers that sort as the floats do."""
    return _flip((numbers + 0.0).view(np.int64))  # adding zero turns -0.0 into 0.0


def key_numbers(keys: Ints) -> Floats:
    """The reverse of `order_keys`."""
    return _flip(keys).view(np.float64) + 0.0


def sketch_numbers(
    numbers: Floats,
    labels: Ints,
    classes: int,
    weights: Floats | None = None,
    shift: int = 0,
    most: int = MAX_BUCKETS,
) -> Sketch:
    """Sketch finite numbers by class. `numbers`, `labels` and `weights` are shaped (rows,).

    `shift` may be that of any other rows of the column; it saves work.
    """
    keys = order_keys(numbers)
    keys >>= shift
    if not len(keys):
        return Sketch(shift, keys, np.zeros((0, classes)))
    if weights is not None:
        return _collect(shift, keys, labels, weights, classes, most)

    # The fast way puts each row's label in spare bits of its key. A plain sort then counts them.
    label_bits = (classes - 1).bit_length()
    label_mask = 2**label_bits - 1
    if shift < label_bits:
        distinct, _ = _runs(np.sort(keys))
        extra = _bits_to_drop(distinct, most)
        if shift + extra >= label_bits:
            keys >>= extra
            shift += extra
        elif (distinct & label_mask).any():  # no bits to spare
            return _collect(shift, keys, labels, None, classes, most)
        else:  # whole numbers leave the low bits free
            packed, counts = _runs(np.sort(keys | labels))
            found = packed & label_mask
            return _collect(shift, packed - found, found, counts, classes, most)
    keys <<= label_bits
    keys |= labels
    is_narrow = shift - label_bits >= 32  # 32-bit keys sort twice as fast
    packed, counts = _runs(np.sort(keys.astype(np.int32) if is_narrow else keys))
    packed = packed.astype(np.int64)
    return _collect(shift, packed >> label_bits, packed & label_mask, counts, classes, most)


def merge_sketches(
    parts: Sequence[tuple[Sketch, Ints]], classes: int, most: int = MAX_BUCKETS
) -> Sketch:
    """Add sketches up. Each comes with its classes' ascending positions among the merged ones."""
    shift = max(sketch.shift for sketch, _ in parts)
    keys = np.concatenate([sketch.keys >> (shift - sketch.shift) for sketch, _ in parts])
    counts = np.zeros((len(keys), classes))
    if not len(keys):
        return Sketch(shift, keys, counts)
    start = 0
    for sketch, positions in parts:
        columns = slice(None) if len(positions) == classes else positions  # a slice is faster
        counts[start : start + len(sketch.keys), columns] = sketch.counts
        start += len(sketch.keys)

    order = np.argsort(keys, kind="stable")  # which merges the sorted runs
    keys = keys[order]
    distinct, _ = _runs(keys)
    extra = _bits_to_drop(distinct, most)
    distinct, lengths = _runs(keys >> extra)
    bucket = np.repeat(np.arange(len(distinct)), lengths.astype(np.intp))
    sums = [np.bincount(bucket, of_class.take(order)) for of_class in counts.T]
    return Sketch(shift + extra, distinct, np.column_stack(sums))


def _collect(
    shift: int, keys: Ints, labels: Ints, weights: Floats | None, classes: int, most: int
) -> Sketch:
    """Sum the weights by key and label, with keys made coarser until at most `most` remain."""
    distinct, bucket = np.unique(keys, return_inverse=True)
    extra = _bits_to_drop(distinct, most)
    if extra:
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
    """The distinct values of a sorted array, and how often each occurs."""
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    return ordered[starts], np.diff(starts, append=len(ordered)).astype(np.float64)


def _flip(bits: Ints) -> Ints:
    """Map float bits to integers that sort as the floats do, and back."""
    flipped = bits >> 63
    flipped &= _MAGNITUDE
    flipped ^= bits
    return flipped
