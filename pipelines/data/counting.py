"""Count tables from encoded rows, by packed group-bys in DuckDB."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tan_core.counts import Scope
from tan_core.schema import Floats, Ints, Schema

from .engine import connect
from .packing import KEY_CELLS, Block, Margins, block_budget, pack, plan_blocks
from .sql_files import read_sql
from .threads import in_order

BATCH_BYTES, BATCH_ROWS = 2**27, 2**22


@dataclass(frozen=True)
class Rows:
    codes: Ints  # (attributes, rows)
    labels: Ints
    weights: Floats | None

    def __len__(self) -> int:
        return len(self.labels)


def table_shapes(schema: Schema, scopes: Sequence[Scope]) -> list[tuple[int, ...]]:
    sizes, classes = schema.sizes, schema.target.size
    return [(*[sizes[attribute] for attribute in scope], classes) for scope in scopes]


def split_tables(flat: Floats, shapes: Sequence[tuple[int, ...]]) -> list[Floats]:
    """Views of tables that lie end to end."""
    tables, start = [], 0
    for shape in shapes:
        stop = start + math.prod(shape)
        tables.append(flat[start:stop].reshape(shape))
        start = stop
    return tables


class _GroupBy:
    """A single-threaded DuckDB cursor for each calling thread."""

    def __init__(self) -> None:
        self.database = connect(threads=1)
        self.local = threading.local()
        self.plain, self.weighted = read_sql("counts/packed"), read_sql("counts/packed_weighted")

    def __call__(self, keys: Ints, weights: Floats | None, cells: int) -> Floats:
        if not hasattr(self.local, "cursor"):
            self.local.cursor = self.database.cursor().execute("SET perfect_ht_threshold = 17")
        cursor: Any = self.local.cursor
        cursor.register("packed", {"cell": keys} | ({} if weights is None else {"weight": weights}))
        groups = cursor.execute(self.plain if weights is None else self.weighted).fetchnumpy()
        cursor.unregister("packed")
        counts = np.zeros(cells)
        counts[groups["cell"]] = groups["n"]
        return counts


_engine: _GroupBy | None = None


def count_rows(rows: Iterable[Rows], schema: Schema, scopes: Sequence[Scope]) -> Floats:
    """The tables of ascending scopes, end to end."""
    global _engine
    _engine = group_by = _engine or _GroupBy()
    shapes = table_shapes(schema, scopes)
    flat = np.zeros(sum(map(math.prod, shapes)))
    tables = split_tables(flat, shapes)
    for batch in _batches(rows):
        size = sum(map(len, batch))
        blocks = plan_blocks(tuple(scopes), schema.sizes, block_budget(size) // schema.target.size)
        weights = _weights(batch)

        def count(stack: list[Block], batch: list[Rows] = batch, weights: Any = weights) -> None:
            block_shapes = table_shapes(schema, [attributes for attributes, _ in stack])
            keys, cells = _stacked_keys(batch, stack, block_shapes)
            repeated = (
                weights if weights is None or len(stack) == 1 else np.tile(weights, len(stack))
            )
            counted = split_tables(group_by(keys, repeated, cells), block_shapes)
            for (attributes, yields), table in zip(stack, counted, strict=True):
                margins = Margins(attributes, table)
                for position in yields:
                    tables[position] += margins(scopes[position])

        for _ in in_order(count, _stacks(blocks, schema, size)):
            pass
        batch.clear()  # before the next is read
    return flat


def _weights(pieces: Sequence[Rows]) -> Floats | None:
    known = [piece.weights for piece in pieces if piece.weights is not None]
    return np.concatenate(known) if known else None


def _batches(rows: Iterable[Rows]) -> Iterator[list[Rows]]:
    """Large batches, to spread each query's fixed cost. Tiny pieces are joined."""
    held: list[Rows] = []
    size = memory = 0
    for piece in rows:
        if held and len(held[-1]) + len(piece) <= 2**17:
            last = held.pop()
            weights = _weights([last, piece])
            codes, labels = (
                np.hstack([last.codes, piece.codes]),
                np.append(last.labels, piece.labels),
            )
            held.append(Rows(codes, labels, weights))
        elif len(piece):
            held.append(piece)
        size, memory = size + len(piece), memory + piece.codes.nbytes
        if size >= BATCH_ROWS or memory >= BATCH_BYTES:
            yield held
            held, size, memory = [], 0, 0
    if held:
        yield held


def _stacks(blocks: Sequence[Block], schema: Schema, rows: int) -> Iterator[list[Block]]:
    """Blocks that share one query, each with its own range of keys."""
    stack: list[Block] = []
    cells = 0
    for block, shape in zip(blocks, table_shapes(schema, [b[0] for b in blocks]), strict=True):
        if stack and (cells + math.prod(shape) > KEY_CELLS or len(stack) * rows >= 2**21):
            yield stack
            stack, cells = [], 0
        stack.append(block)
        cells += math.prod(shape)
    if stack:
        yield stack


def _stacked_keys(
    batch: Sequence[Rows], stack: Sequence[Block], shapes: Sequence[tuple[int, ...]]
) -> tuple[Ints, int]:
    cells = sum(map(math.prod, shapes))
    keys: Any = np.empty(
        len(stack) * sum(map(len, batch)), np.uint16 if cells <= KEY_CELLS else np.uint32
    )
    start = offset = 0
    for (attributes, _), shape in zip(stack, shapes, strict=True):
        for piece in batch:
            out = keys[start : start + len(piece)]
            pack([*(piece.codes[attribute] for attribute in attributes), piece.labels], shape, out)
            if offset:
                out += offset
            start += len(piece)
        offset += math.prod(shape)
    return keys, cells
