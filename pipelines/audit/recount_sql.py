"""The recount as SQL: from rows of levels to the cells of every count table.

The rows have a column `level<i>` for attribute i, `class_index` and `weight`. A value without a
level, or a label without a class, has the number after the last.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from ..databases.dialect import Dialect
from ..export.sql_text import NamedQuery, spread
from .blocks import Block, strides_of

LARGEST_INTEGER = 2**31 - 1
LARGEST_SMALL_INTEGER = 2**16 - 1
CELL_SUMS = (
    "SELECT scope_id, cell, class_index, sum(margin_n) AS n\n"
    "FROM tan_margins GROUP BY scope_id, cell, class_index"
)


def counted_in_one_scan(
    blocks: Sequence[Block], slots: Sequence[int], rows: str, dialect: Dialect
) -> NamedQuery:
    """`tan_blocks`, the counts of each block's cells. Each row is repeated for every block."""
    cells = [_cell(block, slots, dialect, LARGEST_INTEGER) for block in blocks]
    repeated = spread(dialect, "class_index, weight", cells, rows)
    query = (
        "SELECT term, cell AS block_cell, class_index, sum(weight) AS block_n\n"
        f"FROM ({repeated}) AS repeated\nGROUP BY term, cell, class_index"
    )
    return NamedQuery("tan_blocks", query)


def counted_one_by_one(
    blocks: Sequence[Block], slots: Sequence[int], rows: str, dialect: Dialect
) -> NamedQuery:
    """`tan_blocks` by a scan for each block, which is quicker for USMALLINT levels in memory."""
    queries = []
    for term, block in enumerate(blocks):
        cell = _cell(block, slots, dialect, LARGEST_SMALL_INTEGER)
        queries.append(
            f"SELECT {term} AS term, {cell} AS block_cell, class_index, sum(weight) AS block_n "
            f"FROM {rows} GROUP BY block_cell, class_index"
        )
    return NamedQuery("tan_blocks", "\nUNION ALL ".join(queries))


def margins(blocks: Sequence[Block], slots: Sequence[int], dialect: Dialect) -> list[NamedQuery]:
    """The steps from `tan_blocks` to `tan_margins`, which `CELL_SUMS` then adds up.

    `tan_plan` has a row for each count table. For each of its attributes it says where the level
    lies in the number of a block's cell, from `low` to `high`, and its `stride` in the table.
    """
    width = max(len(scope) for block in blocks for scope in block.scopes.values())
    plan: dict[str, list[int]] = defaultdict(list)
    for term, block in enumerate(blocks):
        in_block = strides_of(block.attributes, slots)
        for scope_id, scope in block.scopes.items():
            plan["plan_term"].append(term)
            plan["scope_id"].append(scope_id)
            in_scope = strides_of(scope, slots)
            for axis in range(width):
                low = high = stride = 1  # an axis that the table lacks adds nothing
                if axis < len(scope):
                    low = in_block[scope[axis]]
                    high = low * slots[scope[axis]]
                    stride = in_scope[scope[axis]]
                plan[f"low{axis}"].append(low)
                plan[f"high{axis}"].append(high)
                plan[f"stride{axis}"].append(stride)
    terms = ["0"]
    for axis in range(width):
        # The division leaves no remainder, so it is exact however a database divides.
        level = f"(block_cell % high{axis} - block_cell % low{axis}) / low{axis}"
        terms.append(f"{level} * stride{axis}")
    query = (
        f"SELECT scope_id, {' + '.join(terms)} AS cell, class_index, block_n AS margin_n\n"
        "FROM tan_blocks JOIN tan_plan ON plan_term = term"
    )
    return [NamedQuery("tan_plan", dialect.numbers(plan)), NamedQuery("tan_margins", query)]


def _cell(block: Block, slots: Sequence[int], dialect: Dialect, largest: int) -> str:
    """SQL for the number of a row's cell in a block. The levels' own type goes up to `largest`."""
    is_too_large = math.prod(slots[attribute] for attribute in block.attributes) > largest
    terms = []
    for attribute, stride in strides_of(block.attributes, slots).items():
        level = f"level{attribute}"
        if is_too_large:
            level = f"CAST({level} AS {dialect.integer})"
        terms.append(f"{level} * {stride}")
    return " + ".join(reversed(terms)) or "0"
