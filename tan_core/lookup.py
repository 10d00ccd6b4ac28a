"""Summing many factors over many rows with few table lookups."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .counts import Scope
from .schema import Floats, Ints

FUSED_VALUES = 2**14  # of a fused table, so that it stays in the CPU's cache
FEWEST_FUSED_CELLS = 1024  # however many values each cell has
FEWEST_BLOCK_ROWS = 64  # or numpy's fixed costs take over
BLOCK_CELLS = 2**17  # looked-up values at a time, to stay in the CPU's cache


def softmax(scores: Floats) -> Floats:
    """Probabilities from log scores shaped (classes, rows)."""
    odds = scores - scores.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return np.asarray(odds)


def with_unobserved(values: Floats, fill: float) -> Floats:
    """Values shaped (scope..., class), with one more level, holding `fill`, on each attribute."""
    padded = np.full([size + 1 for size in values.shape[:-1]] + [values.shape[-1]], fill)
    padded[tuple(slice(size) for size in values.shape)] = values
    return padded


class Lookup:
    """The sum of tables shaped (scope..., width). A table with an unobserved attribute adds 0.

    Small tables that share attributes are fused into one, and all lie in one array, so a batch of
    any size takes a handful of numpy calls.
    """

    def __init__(self, tables: Sequence[tuple[Scope, Floats]], sizes: Sequence[int], width: int):
        self.width = width
        most_cells = max(FUSED_VALUES // width, FEWEST_FUSED_CELLS)
        fused = _fuse(tables, [size + 1 for size in sizes], most_cells)
        arity = max(1, *map(len, fused))
        largest = max(math.prod(sizes[a] + 1 for a in scope) for scope in fused)
        # A row's cell in fused table t is the sum over axes of code[attribute] * stride.
        self.attributes = np.zeros((arity, len(fused)), np.intp)
        self.strides = np.zeros((arity, len(fused), 1), np.min_scalar_type(largest))
        blocks = []
        for position, (scope, members) in enumerate(fused.items()):
            shape = [sizes[attribute] + 1 for attribute in scope]
            block = np.zeros((*shape, width))
            for own, values in members:
                aligned = with_unobserved(values, 0.0).transpose(*np.argsort(own), len(own))
                absent = [axis for axis, attribute in enumerate(scope) if attribute not in own]
                block += np.expand_dims(aligned, absent)
            blocks.append(block.reshape(-1, width))
            for axis, attribute in enumerate(scope):
                self.attributes[axis, position] = attribute
                self.strides[axis, position] = math.prod(shape[axis + 1 :])
        self.starts = np.cumsum([0] + [len(block) for block in blocks[:-1]])[:, None]
        self.values = np.concatenate(blocks)

    def __call__(self, codes: Ints) -> Floats:
        """Sums shaped (width, rows), from codes shaped (attributes, rows)."""
        rows = codes.shape[1]
        sums = np.empty((rows, self.width))
        step = max(BLOCK_CELLS // (len(self.starts) * self.width), FEWEST_BLOCK_ROWS)
        for start in range(0, rows, step):
            places = codes[:, start : start + step][self.attributes] * self.strides
            cells = np.add.reduce(places, dtype=places.dtype) + self.starts
            np.add.reduce(self.values.take(cells, axis=0), out=sums[start : start + step])
        return sums.T


@dataclass
class _Group:
    """Tables that are to become one."""

    attributes: set[int] = field(default_factory=set)
    tables: list[tuple[Scope, Floats]] = field(default_factory=list)
    cells: int = 1


def _fuse(
    tables: Sequence[tuple[Scope, Floats]], sizes: Sequence[int], most_cells: int
) -> dict[Scope, list[tuple[Scope, Floats]]]:
    """Put each table, largest first, in the group that it enlarges least."""
    groups: list[_Group] = []
    for scope, values in sorted(tables, key=lambda table: -len(table[0])):
        best = None
        least_growth = math.inf
        for group in groups:
            growth = math.prod([sizes[new] for new in scope if new not in group.attributes])
            if growth < least_growth and (growth == 1 or group.cells * growth <= most_cells):
                best = group
                least_growth = growth
        if best is None:
            best = _Group()
            groups.append(best)
        best.attributes.update(scope)
        best.tables.append((scope, values))
        best.cells = math.prod(sizes[attribute] for attribute in best.attributes)
    fused: dict[Scope, list[tuple[Scope, Floats]]] = {}
    for group in groups:
        fused.setdefault(tuple(sorted(group.attributes)), []).extend(group.tables)
    return fused
