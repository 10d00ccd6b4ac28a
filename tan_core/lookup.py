"""Summing many factors over many rows with few table lookups."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .counts import Scope
from .schema import Floats, Ints

FUSED_CELLS = 2**14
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
        fused = _fuse(tables, [size + 1 for size in sizes], max(FUSED_CELLS // width, 1024))
        arity = max(1, *map(len, fused))
        largest = max(math.prod(sizes[a] + 1 for a in scope) for scope in fused)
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
        step = max(BLOCK_CELLS // (len(self.starts) * self.width), 64)
        for start in range(0, rows, step):
            places = codes[:, start : start + step][self.attributes] * self.strides
            cells = np.add.reduce(places, dtype=places.dtype) + self.starts
            np.add.reduce(self.values.take(cells, axis=0), out=sums[start : start + step])
        return sums.T


def _fuse(
    tables: Sequence[tuple[Scope, Floats]], sizes: Sequence[int], most_cells: int
) -> dict[Scope, list[tuple[Scope, Floats]]]:
    """Put each table, largest first, in the group that it enlarges least."""
    groups: list[tuple[set[int], list[tuple[Scope, Floats]]]] = []
    cells: list[int] = []
    for scope, values in sorted(tables, key=lambda table: -len(table[0])):
        best, least = None, math.inf
        for position, (members, _) in enumerate(groups):
            growth = math.prod([sizes[a] for a in scope if a not in members])
            if growth < least and (growth == 1 or cells[position] * growth <= most_cells):
                best, least = position, growth
        if best is None:
            best, least = len(groups), math.prod(sizes[a] for a in scope)
            groups.append((set(), []))
            cells.append(1)
        groups[best][0].update(scope)
        groups[best][1].append((scope, values))
        cells[best] *= int(least)
    fused: dict[Scope, list[tuple[Scope, Floats]]] = {}
    for members, joined in groups:
        fused.setdefault(tuple(sorted(members)), []).extend(joined)
    return fused
