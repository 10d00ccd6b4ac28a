"""Count tables from one scan: each row gives a key for each block, the keys are grouped, and the
tables are summed from the blocks before anything is fetched."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tan_core.counts import Scope
from tan_core.schema import Floats, Schema

from ...sources.in_warehouse import fetch
from ..flat_tables import table_shapes, total_cells
from ..packing import Block, block_budget, plan_blocks
from .columns import Columns
from .levels import Spellings, level_name, levels_query

BLOCKS_IN_A_QUERY = 512  # an engine holds this many keys for every row of a batch
LEAST_BUDGET = 2**13  # cells of a block: on few rows, a short query matters more than its groups
MOST_BUDGET = 2**14  # all blocks share one hash table, which slows as it outgrows the cache


def count_tables(
    columns: Columns,
    partitions: int,
    schema: Schema,
    spellings: Spellings,
    scopes: tuple[Scope, ...],
    rows: int,
) -> Floats:
    """The tables of the scopes end to end, shaped (partitions, cells). `rows` is how many a
    partition is likely to have."""
    cells = np.zeros((partitions, total_cells(table_shapes(schema, scopes))))
    for query in table_queries(columns, partitions, schema, spellings, scopes, rows):
        found = fetch(columns.rows, query)
        if found:
            parts, places = (column.cast(pa.int64()).to_numpy() for column in found[:2])
            cells[parts, places] = found[2].to_numpy()
    return cells


def table_queries(
    columns: Columns,
    partitions: int,
    schema: Schema,
    spellings: Spellings,
    scopes: tuple[Scope, ...],
    rows: int,
) -> list[str]:
    """Each gives a partition, a place among the cells of all the tables, and its count."""
    budget = min(max(block_budget(rows), LEAST_BUDGET), MOST_BUDGET) // schema.target.size
    blocks = plan_blocks(scopes, schema.sizes, budget)
    queries = []
    for start in range(0, len(blocks), BLOCKS_IN_A_QUERY):
        some = blocks[start : start + BLOCKS_IN_A_QUERY]
        queries.append(_query(columns, partitions, schema, spellings, scopes, some))
    return queries


def _query(
    columns: Columns,
    partitions: int,
    schema: Schema,
    spellings: Spellings,
    scopes: Sequence[Scope],
    blocks: Sequence[Block],
) -> str:
    sql = columns.sql
    shapes = table_shapes(schema, [block.attributes for block in blocks])
    span = max(map(math.prod, shapes))  # of each block's keys
    attributes = sorted({attribute for block in blocks for attribute in block.attributes})
    levels = levels_query(columns, schema, spellings, attributes)
    keys = []
    for block, shape in zip(blocks, shapes, strict=True):
        terms = ["label"]
        for attribute, stride in zip(block.attributes, _strides(shape), strict=False):
            terms.append(f"{level_name(attribute)} * {stride}")
        keys.append(" + ".join(terms))
    weight = "tan_weight" if columns.roles.weight else None
    counted = sql.count_keys(levels, keys, span, "tan_part", partitions, weight)
    part = sql.quotient("packed", str(span * len(blocks)))
    block_id = f"{sql.quotient('packed', str(span))} % {len(blocks)}"
    grouped = (
        f"SELECT {part} AS part, {block_id} AS block_id, packed % {span} AS cell, n\n"
        f"FROM ({counted}) AS counted"
    )
    margins = _margins(schema, scopes, blocks)
    digits = ["first_place", f"cell % {schema.target.size}"]
    for axis in range(max(map(len, scopes))):
        digits.append(f"{sql.quotient('cell', f'stride{axis}')} % size{axis} * step{axis}")
    placed = (
        f"SELECT part, {' + '.join(digits)} AS place, n\nFROM ({grouped}) AS grouped\n"
        f"JOIN ({sql.dialect.numbers(margins)}) AS margins ON margins.of_block = grouped.block_id"
    )
    return (
        f"SELECT part, place, {sql.real('sum(n)')} AS total\n"
        f"FROM ({placed}) AS placed GROUP BY part, place"
    )


def _margins(
    schema: Schema, scopes: Sequence[Scope], blocks: Sequence[Block]
) -> dict[str, list[int]]:
    """A row for each table: its block, its first place, and for each of its attributes the
    `stride` and `size` in the block and the `step` in the table. Spare axes have size 1."""
    shapes = table_shapes(schema, scopes)
    starts = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    axes = max(map(len, scopes))
    columns = defaultdict(list)
    for position, block in enumerate(blocks):
        [block_shape] = table_shapes(schema, [block.attributes])
        strides = dict(zip(block.attributes, _strides(block_shape), strict=False))
        for table in block.yields:
            scope = scopes[table]
            steps = _strides(shapes[table])
            columns["of_block"].append(position)
            columns["first_place"].append(starts[table])
            for axis in range(axes):
                is_spare = axis >= len(scope)
                columns[f"stride{axis}"].append(1 if is_spare else strides[scope[axis]])
                columns[f"size{axis}"].append(1 if is_spare else shapes[table][axis])
                columns[f"step{axis}"].append(0 if is_spare else steps[axis])
    return dict(columns)


def _strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
