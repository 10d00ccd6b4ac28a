"""Count tables from encoded rows, by packed group-bys in DuckDB."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from tan_core.counts import Scope
from tan_core.schema import Floats, Ints, Schema

from ..encoding.packed_keys import pack
from ..runtime.engine import connect
from ..runtime.log import logged
from ..runtime.sql_files import read_sql
from ..runtime.threads import in_order
from .flat_tables import Shape, split_tables, table_shapes, total_cells
from .packing import KEY_CELLS, Block, Margins, block_budget, plan_blocks
from .rows import Rows

# A query has a fixed cost, so each takes as many rows as memory comfortably allows.
QUERY_BYTES = 2**27
QUERY_ROWS = 2**22
# Batches are joined up to this many rows, below which numpy's cost for each call dominates.
JOINED_ROWS = 2**17
# With fewer rows than this, several blocks share a query.
STACKED_KEYS = 2**21
# DuckDB counts in a plain array for keys of up to this many bits; one is for null.
PERFECT_HASH_BITS = 17


class GroupBy:
    """Counts on tan's own threads, each with a single-threaded DuckDB cursor."""

    def __init__(self) -> None:
        self._thread = threading.local()
        self._plain = logged(read_sql("counts/packed"))
        self._weighted = read_sql("counts/packed_weighted")

    @cached_property
    def _database(self) -> Any:
        return connect(threads=1)

    def count(self, batches: Iterable[Rows], schema: Schema, scopes: Sequence[Scope]) -> Floats:
        """The tables of ascending scopes, end to end."""
        shapes = table_shapes(schema, scopes)
        flat = np.zeros(total_cells(shapes))
        tables = split_tables(flat, shapes)

        def count_stack(held: list[Rows], weights: Floats | None, stack: list[Block]) -> None:
            block_shapes = table_shapes(schema, [block.attributes for block in stack])
            keys = _stacked_keys(held, stack, block_shapes)
            if weights is not None and len(stack) > 1:
                weights = np.tile(weights, len(stack))
            counted = self._count_keys(keys, weights, total_cells(block_shapes))
            for block, table in zip(stack, split_tables(counted, block_shapes), strict=True):
                margins = Margins(block.attributes, table)
                for position in block.yields:  # no two blocks yield the same table
                    tables[position] += margins(scopes[position])

        for held in _enough_for_a_query(batches):
            rows = sum(map(len, held))
            budget = block_budget(rows) // schema.target.size
            stacks = _stacks(plan_blocks(tuple(scopes), schema.sizes, budget), schema, rows)
            for _ in in_order(partial(count_stack, held, _all_weights(held)), stacks):
                pass
            held.clear()  # before the next are read
        return flat

    def _count_keys(self, keys: Ints, weights: Floats | None, cells: int) -> Floats:
        if not hasattr(self._thread, "cursor"):
            setting = f"SET perfect_ht_threshold = {PERFECT_HASH_BITS}"
            self._thread.cursor = self._database.cursor().execute(setting)
        cursor = self._thread.cursor
        if weights is None:
            cursor.register("packed", {"cell": keys})
            groups = cursor.execute(self._plain).fetchnumpy()
        else:
            cursor.register("packed", {"cell": keys, "weight": weights})
            groups = cursor.execute(self._weighted).fetchnumpy()
        cursor.unregister("packed")
        counts = np.zeros(cells)
        counts[groups["cell"]] = groups["n"]
        return counts


def _all_weights(batches: Sequence[Rows]) -> Floats | None:
    known = [rows.weights for rows in batches if rows.weights is not None]
    return np.concatenate(known) if known else None


def _enough_for_a_query(batches: Iterable[Rows]) -> Iterator[list[Rows]]:
    held: list[Rows] = []
    held_rows = 0
    held_bytes = 0
    for rows in batches:
        if held and len(held[-1]) + len(rows) <= JOINED_ROWS:
            held[-1] = _joined(held[-1], rows)
        elif len(rows):
            held.append(rows)
        held_rows += len(rows)
        held_bytes += rows.codes.nbytes
        if held_rows >= QUERY_ROWS or held_bytes >= QUERY_BYTES:
            yield held
            held = []
            held_rows = held_bytes = 0
    if held:
        yield held


def _joined(first: Rows, second: Rows) -> Rows:
    codes = np.hstack([first.codes, second.codes])
    return Rows(codes, np.append(first.labels, second.labels), _all_weights([first, second]))


def _stacks(blocks: Sequence[Block], schema: Schema, rows: int) -> Iterator[list[Block]]:
    """Blocks that share one query, each with its own range of keys."""
    stack: list[Block] = []
    stack_cells = 0
    shapes = table_shapes(schema, [block.attributes for block in blocks])
    for block, shape in zip(blocks, shapes, strict=True):
        cells = math.prod(shape)
        is_full = stack_cells + cells > KEY_CELLS or len(stack) * rows >= STACKED_KEYS
        if stack and is_full:
            yield stack
            stack = []
            stack_cells = 0
        stack.append(block)
        stack_cells += cells
    if stack:
        yield stack


def _stacked_keys(batches: Sequence[Rows], stack: Sequence[Block], shapes: Sequence[Shape]) -> Ints:
    """Every row's key for the first block, then for the second, and so on."""
    key_type = np.uint16 if total_cells(shapes) <= KEY_CELLS else np.uint32
    keys: Any = np.empty(len(stack) * sum(map(len, batches)), key_type)
    start = 0
    first_key = 0
    for block, shape in zip(stack, shapes, strict=True):
        for rows in batches:
            own = keys[start : start + len(rows)]
            columns = [rows.codes[attribute] for attribute in block.attributes]
            pack([*columns, rows.labels], shape, own)
            if first_key:
                own += first_key
            start += len(rows)
        first_key += math.prod(shape)
    return keys
