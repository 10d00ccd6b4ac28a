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
    owner = np.searchsorted(starts, filled, side="right") - 1
    rest, label = np.divmod((filled - starts[owner]).astype(np.int32), schema.target.size)
    arity = max(len(scope) for _, scope in keys)
    padded = np.array([scope + (-1,) * (arity - len(scope)) for _, scope in keys], np.int32)
    attributes = padded.reshape(len(keys), arity)[owner]
    sizes = np.array([*schema.sizes, 1], np.int32)
    levels = np.empty_like(attributes)
    for axis in reversed(range(arity)):
        rest, levels[:, axis] = np.divmod(rest, sizes[attributes[:, axis]])
    real = attributes >= 0
    offsets = np.append(0, np.cumsum(real.sum(axis=1))).astype(np.int32)
    attributes, levels = attributes[real], levels[real]
    labels = pa.array([x for variable in schema.variables for x in variable.labels], pa.string())
    places = (np.cumsum(sizes) - sizes).astype(np.int32)[attributes] + levels
    is_null = np.asarray(labels.is_null().to_numpy(zero_copy_only=False))[places]
    distinct = labels.fill_null("").dictionary_encode()
    values = pa.array(distinct.indices.to_numpy()[places], mask=is_null)
    return pa.table(
        {
            "bag": np.array([bag for bag, _ in keys], np.int32)[owner],
            "scope_id": owner.astype(np.int32),
            "variables": pa.ListArray.from_arrays(offsets, _named(attributes, schema.names)),
            "values": pa.ListArray.from_arrays(
                offsets, pa.DictionaryArray.from_arrays(values, distinct.dictionary)
            ),
            "class": _named(label, schema.classes),
            "n": flat[filled],
            "levels": pa.ListArray.from_arrays(offsets, levels),
            "class_index": label,
        }
    )


def rows_to_counts(schema: Schema, rows: pa.Table) -> dict[int, dict[Scope, Floats]]:
    _, firsts, owner = np.unique(
        rows["scope_id"].to_numpy(), return_index=True, return_inverse=True
    )
    heads = rows.select(["bag", "variables"]).take(firsts).to_pydict()
    positions = {name: position for position, name in enumerate(schema.names)}
    scopes = [tuple(positions[name] for name in names) for names in heads["variables"]]
    shapes = table_shapes(schema, scopes)
    lists = rows["levels"].combine_chunks()
    levels, offsets = lists.values.to_numpy(), lists.offsets.to_numpy()
    cells = np.zeros(len(rows), np.int64)
    for axis in range(max(map(len, scopes))):
        sizes = np.array([shape[axis] if axis < len(shape) - 1 else 0 for shape in shapes])[owner]
        has = sizes > 0
        cells[has] = cells[has] * sizes[has] + levels[offsets[:-1][has] + axis]
    starts = np.cumsum([0, *map(math.prod, shapes)])
    flat = np.zeros(starts[-1])
    flat[starts[owner] + cells * schema.target.size + rows["class_index"].to_numpy()] = rows["n"]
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
    owners, cells, values = (column.to_numpy() for column in rows.columns)
    starts = np.cumsum([0, *map(math.prod, shapes)])
    flat = np.full(starts[-1], np.nan)
    flat[starts[owners] + cells] = values
    if not np.isfinite(flat).all():
        raise ValueError(f"some {rows.column_names[-1]} cells are missing")
    return split_tables(flat, shapes)


def _named(codes: Ints, names: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.string()), safe=False)
