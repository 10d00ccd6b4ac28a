"""Hashes of encoded rows, and the sample that they choose."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import xxhash

from tan_core.inference import code_type
from tan_core.sample import (
    Sample,
    candidates,
    merge_samples,
    patterns_per_class,
    patterns_with_text,
)
from tan_core.schema import Ints, Schema, Variable

from ..encoding.hashing import IdSums
from ..runtime.threads import in_order
from ..sources.arrays import count_codes
from .rows import Rows
from .sampled_text import chosen_texts

NO_LIMIT = np.uint64(2**64 - 1)
# A hash uses only its high bits, so that SQL can add up 8,000 columns' ids in a signed integer.
PATTERN_BITS = 50
SPARE_BITS = 64 - PATTERN_BITS


@lru_cache(maxsize=1024)
def level_ids(variable: Variable) -> Ints:
    """A random number for each level that stays the same when other levels are added."""
    if variable.bins:
        names = [f"bin {position}" for position in range(variable.bins)]
    else:
        names = [f"={value}" for value in variable.values]
    if variable.pooled:
        names.append("pooled")
    if variable.has_null:
        names.append("null")
    seed = xxhash.xxh3_64_intdigest(variable.name.encode())
    ids = np.array([xxhash.xxh3_64_intdigest(name.encode(), seed) for name in names], np.uint64)
    return ids >> SPARE_BITS << SPARE_BITS


class RowHasher:
    """Sums the ids of a row's levels, so a row keeps its hash when the schema gains levels."""

    def __init__(self, schema: Schema) -> None:
        self._sums = IdSums([level_ids(variable) for variable in schema.variables])

    def __call__(self, codes: Ints) -> Ints:
        """A hash for each row of codes shaped (attributes, rows)."""
        return self._sums(codes, codes.shape[1])


def sample_size(schema: Schema, has_text: bool) -> int:
    """The most patterns of each class that fitting can use."""
    per_class = patterns_per_class(schema)
    if has_text:
        return min(per_class, patterns_with_text(schema.target.size, len(schema.variables)))
    return per_class


class SamplePool:
    """Gathers the candidates for a sample, merging them a few batches at a time."""

    def __init__(self, schema: Schema, per_class: int) -> None:
        self.per_class = per_class
        self._classes = schema.target.size
        # Once a class is full, no pattern with a greater hash can enter it by its hash.
        self._limits = np.full(self._classes, NO_LIMIT)
        codes = np.zeros((len(schema.variables), 0), code_type(schema.sizes))
        labels = np.zeros(0, schema.target.dtype)
        self._merged = Sample(codes, labels, np.zeros(0, np.uint64), np.zeros(0))
        self._waiting: list[Sample] = []

    def pick(self, rows: Rows, hashes: Ints) -> Sample:
        """The candidates among a batch. Threads can do this side by side."""
        # Among few rows even a heavy pattern may not repeat, so there no limit applies.
        has_few = count_codes(rows.labels, self._classes) <= self.per_class
        limits = np.where(has_few, NO_LIMIT, self._limits)
        chosen, copies = candidates(hashes, rows.labels, rows.weights, self.per_class, limits)
        codes = rows.codes.take(chosen, axis=1)
        texts = None if rows.texts is None else chosen_texts(rows.texts, chosen)
        return Sample(codes, rows.labels[chosen], hashes[chosen], copies, texts=texts)

    def add(self, sample: Sample) -> None:
        """Take more candidates."""
        self._waiting.append(sample)
        if sum(map(len, self._waiting)) > 2 * self.per_class * self._classes:
            self.merged()

    def merged(self) -> Sample:
        """All the candidates so far."""
        merged = merge_samples([self._merged, *self._waiting], self.per_class)
        self._merged = merged
        self._waiting = []
        starts = np.searchsorted(merged.labels, np.arange(self._classes + 1))
        full = np.flatnonzero(np.diff(starts) > self.per_class)
        self._limits[full] = merged.hashes[starts[full] + self.per_class]
        return merged


def sample_rows(batches: Iterable[Rows], schema: Schema, per_class: int) -> Sample:
    """The candidates for a sample of these rows."""
    hasher = RowHasher(schema)
    pool = SamplePool(schema, per_class)
    for sample in in_order(lambda rows: pool.pick(rows, hasher(rows.codes)), batches):
        pool.add(sample)
    return pool.merged()
