"""Planning few group-bys for many count tables.

A block is a set of attributes counted together. Every table whose scope lies within a block is a
margin of the block's table, so five attributes in one group-by yield ten pairs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tan_core.counts import Scope
from tan_core.schema import Floats, Ints

KEY_CELLS = 2**16  # what one USMALLINT key can tell apart
Block = tuple[Scope, list[int]]  # its attributes, and the positions of the scopes that it yields


def block_budget(rows: int) -> int:
    """A block's table costs time too, so it must stay well smaller than the rows."""
    return min(max(1 << max(rows // 11, 1).bit_length() - 1, 1024), KEY_CELLS)


@lru_cache(maxsize=2)
def plan_blocks(scopes: tuple[Scope, ...], sizes: tuple[int, ...], most: int) -> list[Block]:
    """Cover the scopes with blocks of at most `most` combinations; a larger scope stands alone."""
    pairs: dict[Scope, int] = {
        scope: position for position, scope in enumerate(scopes) if len(scope) == 2
    }
    blocks = _cover_pairs(pairs, sizes, most) if pairs else []
    holding: dict[int, list[int]] = {}
    for index, (attributes, _) in enumerate(blocks):
        for attribute in attributes:
            holding.setdefault(attribute, []).append(index)
    others = (position for position, scope in enumerate(scopes) if len(scope) != 2)
    for position in sorted(others, key=lambda position: -len(scopes[position])):
        scope = scopes[position]
        nearby = [index for a in scope for index in holding.get(a, ())[-16:]]
        best, least = None, math.inf
        for index in nearby + list(range(len(blocks))[-2:]):
            attributes = blocks[index][0]
            growth = math.prod(sizes[a] for a in scope if a not in attributes)
            cells = growth * math.prod(sizes[a] for a in attributes)
            if growth < least and (growth == 1 or cells <= most) and len(attributes) < 24:
                best, least = index, growth
        if best is None:
            best = len(blocks)
            blocks.append(((), []))
        attributes, yields = blocks[best]
        for attribute in set(scope) - set(attributes):
            holding.setdefault(attribute, []).append(best)
        blocks[best] = (tuple(sorted({*attributes, *scope})), [*yields, position])
    return blocks


def _cover_pairs(pairs: dict[Scope, int], sizes: Sequence[int], most: int) -> list[Block]:
    """Greedily: grow each block by the attribute that covers most new pairs for its size."""
    levels = np.array(sizes)
    worth = 1 / np.log2(np.maximum(levels, 2))
    open_pairs = np.zeros((len(sizes), len(sizes)))
    first, second = np.array(list(pairs)).T
    open_pairs[first, second] = open_pairs[second, first] = 1
    degrees = open_pairs.sum(axis=1)
    blocks = []
    while degrees[start := int(degrees.argmax())]:
        members, cells, yields = [start], sizes[start], []
        gains = open_pairs[start].copy()
        gains[start] = -np.inf
        while len(members) < 24:
            merit = (gains + degrees * (gains > 0) / (4 * len(sizes))) * worth
            if len(members) > 1:
                merit[levels > most // cells] = 0
            if merit[new := int(merit.argmax())] <= 0:
                break
            for member in members:
                if open_pairs[member, new]:
                    open_pairs[member, new] = open_pairs[new, member] = 0
                    degrees[member] -= 1
                    degrees[new] -= 1
                    yields.append(pairs[(member, new) if member < new else (new, member)])
            members.append(new)
            cells *= sizes[new]
            gains += open_pairs[new]
            gains[new] = -np.inf
        blocks.append((tuple(sorted(members)), yields))
    return blocks


def pack(columns: Sequence[Ints], sizes: Sequence[int], out: Ints) -> None:
    """The columns as the digits of one number, the first most significant."""
    digits: list[tuple[Ints, int]] = []
    for column, size in zip(columns, sizes, strict=True):
        if digits and digits[-1][1] * size < 256 and digits[-1][0].dtype == column.dtype:
            joined = digits[-1][0] * size  # while they fit in bytes, which is faster
            joined += column
            digits[-1] = joined, digits[-1][1] * size
        else:
            digits.append((column, size))
    out[:] = digits[0][0]
    for column, size in digits[1:]:
        if size < 256**out.itemsize:  # or else all digits so far are zero
            out *= size
        np.add(out, column, out=out, casting="unsafe")


class Margins:
    """The margins of a block's table. Leading axes are summed first, which numpy does fastest."""

    def __init__(self, attributes: Scope, table: Floats) -> None:
        self.attributes = attributes
        self.known = {attributes: table}

    def __call__(self, scope: Scope) -> Floats:
        if (table := self.known.get(scope)) is None:
            dropped = next(a for a in reversed(self.attributes) if a not in scope)
            wider = tuple(sorted((*scope, dropped)))
            table, axis = self(wider), wider.index(dropped)
            shape = table.shape
            folded = table.reshape(math.prod(shape[:axis]), shape[axis], -1)
            table = np.einsum("arb->ab", folded).reshape(shape[:axis] + shape[axis + 1 :])
            self.known[scope] = table
        return table
