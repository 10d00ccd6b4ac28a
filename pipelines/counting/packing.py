"""Planning few group-bys for many count tables.

A block is a set of attributes counted together. Every table whose scope lies within a block is a
margin of the block's table, so five attributes in one group-by yield ten pairs.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tan_core.counts import Scope
from tan_core.schema import Floats

KEY_CELLS = 2**16  # what one USMALLINT key can tell apart
SMALLEST_BUDGET = 1024  # a table this small costs less than the query itself
# Returning and summing a cell costs about as much as grouping this many rows.
ROWS_PER_CELL = 11
MAX_BLOCK_ATTRIBUTES = 24  # constant columns take no cells, but each takes an axis of an array
# A scope is offered only to the latest blocks, so that planning takes linear time.
RECENT_BLOCKS_OF_ATTRIBUTE = 16
RECENT_BLOCKS = 2


class Block(NamedTuple):
    """Attributes that are counted together."""

    attributes: Scope
    yields: list[int]  # the positions of the scopes whose tables are taken from its own


def block_budget(rows: int) -> int:
    """The most cells worth having in a block's table: a power of two, so that plans repeat."""
    affordable = max(rows // ROWS_PER_CELL, 1)
    rounded_down = 1 << (affordable.bit_length() - 1)
    return min(max(rounded_down, SMALLEST_BUDGET), KEY_CELLS)


@lru_cache(maxsize=2)
def plan_blocks(scopes: tuple[Scope, ...], sizes: tuple[int, ...], most: int) -> list[Block]:
    """Cover the scopes with blocks of at most `most` combinations; a larger scope stands alone."""
    pairs: dict[Scope, int] = {}
    others = []
    for position, scope in enumerate(scopes):
        if len(scope) == 2:
            pairs[scope] = position
        else:
            others.append(position)
    blocks = _cover_pairs(pairs, sizes, most) if pairs else []
    blocks_with = defaultdict(list)
    for index, block in enumerate(blocks):
        for attribute in block.attributes:
            blocks_with[attribute].append(index)
    for position in sorted(others, key=lambda position: -len(scopes[position])):
        scope = scopes[position]
        offered: list[int] = []
        for attribute in scope:
            offered += blocks_with[attribute][-RECENT_BLOCKS_OF_ATTRIBUTE:]
        offered += range(len(blocks))[-RECENT_BLOCKS:]
        best = _least_enlarged(blocks, offered, scope, sizes, most)
        if best is None:
            best = len(blocks)
            blocks.append(Block((), []))
        attributes, yields = blocks[best]
        for attribute in set(scope) - set(attributes):
            blocks_with[attribute].append(best)
        blocks[best] = Block(tuple(sorted({*attributes, *scope})), [*yields, position])
    return blocks


def _least_enlarged(
    blocks: Sequence[Block], offered: Sequence[int], scope: Scope, sizes: Sequence[int], most: int
) -> int | None:
    """Of the offered blocks with room for a scope, the one that it would enlarge least."""
    best = None
    least_growth = math.inf
    for index in offered:
        attributes = blocks[index].attributes
        growth = math.prod(sizes[attribute] for attribute in scope if attribute not in attributes)
        cells = growth * math.prod(sizes[attribute] for attribute in attributes)
        has_room = (growth == 1 or cells <= most) and len(attributes) < MAX_BLOCK_ATTRIBUTES
        if has_room and growth < least_growth:
            best = index
            least_growth = growth
    return best


def _cover_pairs(pairs: dict[Scope, int], sizes: Sequence[int], most: int) -> list[Block]:
    """Greedily: grow each block by the attribute that covers most new pairs for its key bits."""
    levels = np.array(sizes)
    key_bits = np.log2(np.maximum(levels, 2))
    is_open = np.zeros((len(sizes), len(sizes)))
    first, second = np.array(list(pairs)).T
    is_open[first, second] = is_open[second, first] = 1
    open_pairs = is_open.sum(axis=1)
    blocks = []
    while open_pairs.any():
        start = int(open_pairs.argmax())
        members = [start]
        yields = []
        cells = sizes[start]
        gains = is_open[start].copy()  # the open pairs that each attribute would close
        gains[start] = -np.inf
        while len(members) < MAX_BLOCK_ATTRIBUTES:
            # Worth under one pair: among equals, prefer the attribute with most pairs left.
            tie_break = open_pairs * (gains > 0) / (4 * len(sizes))
            merit = (gains + tie_break) / key_bits
            if len(members) > 1:  # a pair must be counted whatever its size
                merit[levels > most // cells] = 0
            new = int(merit.argmax())
            if merit[new] <= 0:
                break
            for member in members:
                if is_open[member, new]:
                    is_open[member, new] = is_open[new, member] = 0
                    open_pairs[member] -= 1
                    open_pairs[new] -= 1
                    yields.append(pairs[min(member, new), max(member, new)])
            members.append(new)
            cells *= sizes[new]
            gains += is_open[new]
            gains[new] = -np.inf
        blocks.append(Block(tuple(sorted(members)), yields))
    return blocks


class Margins:
    """The margins of a block's table. Leading axes are summed first, which numpy does fastest."""

    def __init__(self, attributes: Scope, table: Floats) -> None:
        self._attributes = attributes
        self._known = {attributes: table}

    def __call__(self, scope: Scope) -> Floats:
        """The table of an ascending scope within the block."""
        if scope not in self._known:
            dropped = next(each for each in reversed(self._attributes) if each not in scope)
            wider_scope = tuple(sorted((*scope, dropped)))
            wider = self(wider_scope)
            axis = wider_scope.index(dropped)
            before = wider.shape[:axis]
            after = wider.shape[axis + 1 :]
            folded = wider.reshape(math.prod(before), wider.shape[axis], -1)
            self._known[scope] = np.einsum("arb->ab", folded).reshape(before + after)
        return self._known[scope]
