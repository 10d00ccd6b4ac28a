"""Dense count tables as rows with real names and values, and back."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tan_core.counts import Scope
from tan_core.schema import Floats, Ints, Schema

from ..counting.flat_tables import split_tables, table_shapes

Key = tuple[int, Scope]  # a bag and an ascending scope


def counts_to_rows(schema: Schema, keys: Sequence[Key], tables: Sequence[Floats]) -> pa.Table:
    """A row for each cell that is not zero. `scope_id` is a position in `keys`."""
    flat = np.concatenate([table.ravel() for table in tables])
    starts = np.cumsum([0] + [table.size for table in tables])
    filled = np.flatnonzero(flat != 0)
    owners = np.searchsorted(starts, filled, side="right") - 1
    cells, labels = np.divmod((filled - starts[owners]).astype(np.int32), schema.target.size)
    offsets, attributes, levels = _levels(schema, [scope for _, scope in keys], owners, cells)
    bags = np.array([bag for bag, _ in keys], np.int32)
    return pa.table(
        {
            "bag": bags[owners],
            "scope_id": owners.astype(np.int32),
            "variables": pa.ListArray.from_arrays(offsets, _named(attributes, schema.names)),
            "values": pa.ListArray.from_arrays(offsets, _level_names(schema, attributes, levels)),
            "class": _named(labels, schema.classes),
            "n": flat[filled],
            "levels": pa.ListArray.from_arrays(offsets, levels),
            "class_index": labels,
        }
    )


def _levels(
    schema: Schema, scopes: Sequence[Scope], owners: Ints, cells: Ints
) -> tuple[Ints, Ints, Ints]:
    """For cells of the scopes at `owners`, Arrow's list offsets, the attributes and the levels."""
    arity = max(map(len, scopes))
    # Shorter scopes are padded with attribute -1, which has one level.
    padded = np.array([scope + (-1,) * (arity - len(scope)) for scope in scopes], np.int32)
    sizes = np.array([*schema.sizes, 1], np.int32)
    attributes = padded.reshape(len(scopes), arity)[owners]
    levels = np.empty_like(attributes)
    for axis in reversed(range(arity)):
        cells, levels[:, axis] = np.divmod(cells, sizes[attributes[:, axis]])
    is_real = attributes >= 0
    offsets = np.append(0, np.cumsum(is_real.sum(axis=1))).astype(np.int32)
    return offsets, attributes[is_real], levels[is_real]


def _level_names(schema: Schema, attributes: Ints, levels: Ints) -> pa.Array:
    """Each level's name, null for the null level. Parquet wants a dictionary without repeats."""
    every = [label for variable in schema.variables for label in variable.labels]
    names = pa.array(every, pa.string())
    firsts = np.cumsum([0, *schema.sizes], dtype=np.int32)
    places = firsts[attributes] + levels
    is_null = np.asarray(names.is_null().to_numpy(zero_copy_only=False))[places]
    distinct = names.fill_null("").dictionary_encode()
    indices = pa.array(distinct.indices.to_numpy()[places], mask=is_null)
    return pa.DictionaryArray.from_arrays(indices, distinct.dictionary)


def rows_to_counts(schema: Schema, rows: pa.Table) -> dict[int, dict[Scope, Floats]]:
    """The tables that `counts_to_rows` wrote, by bag and scope."""
    scope_ids = rows["scope_id"].to_numpy()
    _, firsts, owners = np.unique(scope_ids, return_index=True, return_inverse=True)
    heads = rows.select(["bag", "variables"]).take(firsts).to_pydict()
    positions = {name: position for position, name in enumerate(schema.names)}
    scopes = [tuple(positions[name] for name in names) for names in heads["variables"]]
    shapes = table_shapes(schema, scopes)
    lists = rows["levels"].combine_chunks()
    levels = lists.values.to_numpy()
    offsets = lists.offsets.to_numpy()[:-1]
    cells = np.zeros(len(rows), np.int64)
    for axis in range(max(map(len, scopes))):
        sizes = np.array([shape[axis] if axis < len(shape) - 1 else 0 for shape in shapes])[owners]
        has_axis = sizes > 0
        cells[has_axis] = cells[has_axis] * sizes[has_axis] + levels[offsets[has_axis] + axis]
    starts = np.cumsum([0, *map(math.prod, shapes)])
    flat = np.zeros(starts[-1])
    flat[starts[owners] + cells * schema.target.size + rows["class_index"].to_numpy()] = rows["n"]
    counts: dict[int, dict[Scope, Floats]] = {}
    for bag, scope, table in zip(heads["bag"], scopes, split_tables(flat, shapes), strict=True):
        counts.setdefault(bag, {})[scope] = table
    return counts


def cells_to_rows(owner: str, value: str, tables: Sequence[Floats]) -> pa.Table:
    """A row for every cell of every table, numbered in row-major order."""
    sizes = [table.size for table in tables]
    return pa.table(
        {
            owner: np.repeat(np.arange(len(tables), dtype=np.int32), sizes),
            "cell": np.concatenate([np.arange(size, dtype=np.int32) for size in sizes]),
            value: np.concatenate([table.ravel() for table in tables]),
        }
    )


def rows_to_cells(rows: pa.Table, shapes: Sequence[tuple[int, ...]]) -> list[Floats]:
    """The tables that `cells_to_rows` wrote, which must all be whole."""
    owners, cells, values = (column.to_numpy() for column in rows.columns)
    starts = np.cumsum([0, *map(math.prod, shapes)])
    flat = np.full(starts[-1], np.nan)
    flat[starts[owners] + cells] = values
    if not np.isfinite(flat).all():
        raise ValueError(f"some {rows.column_names[-1]} cells are missing")
    return split_tables(flat, shapes)


def _named(codes: Ints, names: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.string()), safe=False)
