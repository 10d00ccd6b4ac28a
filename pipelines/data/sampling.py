"""Hashes of encoded rows, and the sample that they choose."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache, reduce

import numpy as np
import xxhash

from tan_core.inference import code_type
from tan_core.sample import Sample, candidates, merge_samples
from tan_core.schema import Ints, Schema, Variable

from .columns import count_codes
from .counting import Rows
from .packing import pack
from .threads import in_order

GROUP_CELLS = 2**12
NO_LIMIT = np.uint64(2**64 - 1)


@lru_cache(maxsize=1024)
def level_ids(variable: Variable) -> Ints:
    """A 64-bit name for each level that stays the same when other levels are added."""
    names = [f"bin {i}" for i in range(variable.bins)] or [f"={v}" for v in variable.values]
    names += ["pooled"] * bool(variable.pooled) + ["null"] * variable.has_null
    seed = xxhash.xxh3_64_intdigest(variable.name.encode())
    return np.array([xxhash.xxh3_64_intdigest(name.encode(), seed) for name in names], np.uint64)


class RowHasher:
    """A row's hash mixes the sum of its levels' ids. A few attributes share each lookup."""

    def __init__(self, schema: Schema) -> None:
        self.sizes = schema.sizes
        groups: list[list[int]] = []
        for attribute, size in enumerate(self.sizes):
            if not groups or size * math.prod(self.sizes[a] for a in groups[-1]) > GROUP_CELLS:
                groups.append([])
            groups[-1].append(attribute)
        ids = [level_ids(variable) for variable in schema.variables]
        self.tables = [
            (
                group,
                reduce(
                    lambda sums, a: np.add.outer(sums, ids[a]).ravel(),
                    group,
                    np.zeros(1, np.uint64),
                ),
            )
            for group in groups
        ]

    def __call__(self, codes: Ints) -> Ints:
        hashes, keys = np.zeros(codes.shape[1], np.uint64), np.empty(codes.shape[1], np.uint16)
        for group, table in self.tables:
            pack([codes[a] for a in group], [self.sizes[a] for a in group], keys)
            hashes += table.take(keys)
        hashes ^= hashes >> 32
        hashes *= 0x9E3779B97F4A7C15
        return hashes


def sample_rows(rows: Iterable[Rows], schema: Schema, per_class: int) -> Sample:
    hasher = RowHasher(schema)

    def pick(piece: Rows) -> Sample:
        hashes = hasher(piece.codes)
        # Among few rows even a heavy pattern may not repeat, so there no limit applies.
        few = count_codes(piece.labels, schema.target.size) <= per_class
        limits = np.where(few, NO_LIMIT, pool.limits)
        chosen, copies = candidates(hashes, piece.labels, piece.weights, per_class, limits)
        return Sample(
            piece.codes.take(chosen, axis=1), piece.labels[chosen], hashes[chosen], copies
        )

    pool = SamplePool(schema, per_class)
    for sample in in_order(pick, rows):
        pool.add(sample)
    return pool.merged()


class SamplePool:
    """Merges samples as they come, a few at a time."""

    def __init__(self, schema: Schema, per_class: int) -> None:
        self.per_class = per_class
        # Once a class is full, no pattern with a greater hash can enter it by its hash.
        self.limits = np.full(schema.target.size, NO_LIMIT)
        codes = np.zeros((len(schema.variables), 0), code_type(schema.sizes))
        self.parts = [Sample(codes, np.zeros(0, schema.target.dtype), self.limits[:0], np.zeros(0))]

    def add(self, sample: Sample) -> None:
        self.parts.append(sample)
        if sum(map(len, self.parts)) > 2 * self.per_class * len(self.limits) + len(self.parts[0]):
            self.merged()

    def merged(self) -> Sample:
        merged = merge_samples(self.parts, self.per_class)
        self.parts = [merged]
        starts = np.searchsorted(merged.labels, np.arange(len(self.limits) + 1))
        full = np.flatnonzero(np.diff(starts) > self.per_class)
        self.limits[full] = merged.hashes[starts[full] + self.per_class]
        return merged
