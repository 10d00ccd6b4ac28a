"""The second pass over a partition: its count tables and its candidates for the sample."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tan_core.counts import Scope
from tan_core.errors import TanError
from tan_core.inference import code_type
from tan_core.sample import Sample
from tan_core.schema import Floats, Ints, Schema

from .counting import Rows, count_rows, split_tables
from .encoding import encode_table
from .progress import advance
from .roles import Roles
from .sampling import level_ids, sample_rows
from .scratch import Scratch
from .sources.base import Batch, Partition
from .threads import in_order


@dataclass(frozen=True)
class Wanted:
    scopes: tuple[Scope, ...]
    per_class: int = 0  # the size of the sample, if one is wanted


@dataclass(frozen=True)
class Tally:
    cells: Floats  # the tables of the scopes, end to end
    sample: Sample | None


def tally_partition(
    partition: Partition, roles: Roles, schema: Schema, wanted: Wanted, scratch: Scratch
) -> Tally:
    def rows() -> Iterator[Rows]:
        for piece in encoded_rows(partition, roles, schema, scratch):
            yield piece
            advance(len(piece))

    cells = count_rows(rows(), schema, wanted.scopes)
    again = encoded_rows(partition, roles, schema, scratch)
    return Tally(cells, sample_rows(again, schema, wanted.per_class) if wanted.per_class else None)


def encoded_rows(
    partition: Partition, roles: Roles, schema: Schema, scratch: Scratch
) -> Iterator[Rows]:
    """Encoded on the first pass and kept in the scratch for later ones."""
    state: dict[str, list[Callable[[], Rows]]] = scratch.remember((partition, schema), dict)
    if "kept" in state:
        yield from (load() for load in state["kept"])
        return

    def encode(batch: Batch) -> Rows:
        rows = roles.labelled(batch())
        codes, _ = encode_table(schema, rows.table, range(len(schema.variables)))
        known = [schema.target.codes.get(label, schema.target.size) for label in rows.classes]
        labels = rows.labels
        if known != list(range(len(known))) or labels.dtype != schema.target.dtype:
            labels = np.array(known, schema.target.dtype).take(labels)
        highest = [*codes.max(axis=1, initial=0).tolist(), labels.max(initial=0)]
        if any(
            code >= size
            for code, size in zip(highest, [*schema.sizes, schema.target.size], strict=True)
        ):
            raise changed_while_read(partition)
        return Rows(codes, labels, rows.weights)

    kept = []
    for rows in in_order(encode, partition.joined_batches(roles.request(scratch))):
        kept.append(_keep(rows, scratch))
        yield rows
    state["kept"] = kept


def changed_while_read(partition: Partition) -> TanError:
    return TanError(f"{partition}: changed while it was being read; run again")


def _keep(rows: Rows, scratch: Scratch) -> Callable[[], Rows]:
    codes, labels = scratch.keep_array(rows.codes), scratch.keep_array(rows.labels)
    weights = None if rows.weights is None else scratch.keep_array(rows.weights)
    return lambda: Rows(codes(), labels(), weights() if weights else None)


def translate(tally: Tally, scopes: Sequence[Scope], ids: Sequence[Ints], schema: Schema) -> Tally:
    """A tally made under other levels, given by `ids` (the class last), in this schema's codes."""
    current = [level_ids(variable) for variable in (*schema.variables, schema.target)]
    if all(map(np.array_equal, ids, current)):
        return tally
    moves = []  # each old level's new code; one that has gone held no rows, and goes to 0
    for old, new in zip(ids, current, strict=True):
        codes = {name: code for code, name in enumerate(new.tolist())}
        moves.append(np.array([codes.get(name, 0) for name in old.tolist()]))
    axes = [(*scope, -1) for scope in scopes]
    tables = []
    for own, table in zip(
        axes,
        split_tables(tally.cells, [tuple(len(ids[a]) for a in own) for own in axes]),
        strict=True,
    ):
        moved, filled = np.zeros([len(current[a]) for a in own]), np.nonzero(table)
        moved[tuple(moves[a][levels] for a, levels in zip(own, filled, strict=True))] = table[
            filled
        ]
        tables.append(moved.ravel())
    sample = tally.sample
    if sample is not None:
        recoded = np.empty(sample.codes.shape, code_type(schema.sizes))
        for attribute, row in enumerate(sample.codes):
            recoded[attribute] = moves[attribute].take(row)
        labels = moves[-1].take(sample.labels).astype(schema.target.dtype)
        sample = Sample(recoded, labels, sample.hashes, sample.copies)
    return Tally(np.concatenate([np.zeros(0), *tables]), sample)
