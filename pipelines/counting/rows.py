"""Encoded training rows, and reading them from a group of partitions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.schema import Floats, Ints, Schema

from ..encoding.arrow import encode_table
from ..encoding.roles import Roles
from ..runtime.spool import Spool
from ..runtime.threads import in_order
from ..sources.request import Batch, Request
from .groups import Group, partition_runs


@dataclass(frozen=True)
class Rows:
    """A batch of encoded rows."""

    codes: Ints  # (attributes, rows)
    labels: Ints
    weights: Floats | None
    # Whose rows they are: each partition's position in its group, and its slice of the rows.
    partitions: tuple[tuple[int, slice], ...] = ()
    texts: pa.Table | None = None  # the text columns, if there are any

    def __len__(self) -> int:
        return len(self.labels)


def encoded_rows(group: Group, roles: Roles, schema: Schema, request: Request) -> Iterator[Rows]:
    """The group's labelled rows, encoded on the first pass and spooled for later ones."""
    complete_passes: list[list[Callable[[], Rows]]] = request.memo.remember((group, schema), list)
    if complete_passes:
        for load in complete_passes[0]:
            yield load()
        return

    def encode(batch: Batch) -> Rows:
        labelled = roles.labelled(batch())
        codes, _ = encode_table(schema, labelled.table, range(len(schema.variables)))
        labels = in_schema_order(labelled.labels, labelled.classes, schema)
        # The profile met every value, so an unobserved one means that the rows are other rows.
        has_new_value = (codes.max(axis=1, initial=0) >= schema.sizes).any()
        if has_new_value or labels.max(initial=0) >= schema.target.size:
            raise changed_while_read(group)
        texts = labelled.table.select(roles.texts) if roles.texts else None
        return Rows(codes, labels, labelled.weights, partition_runs(labelled.table), texts)

    spooled = []
    for rows in in_order(encode, group.batches(request)):
        spooled.append(_spooled(rows, request.spool))
        yield rows
    complete_passes.append(spooled)


def changed_while_read(group: Group) -> TanError:
    """The error for rows that differ between two passes of one run."""
    return TanError(f"{group}: changed while it was being read; run again")


def in_schema_order(labels: Ints, classes: list[str], schema: Schema) -> Ints:
    """Labels that index a batch's own `classes`, as the schema's codes."""
    target = schema.target
    found = map(target.text_code, classes)
    codes = [target.size if code is None else code for code in found]
    if codes == list(range(len(codes))) and labels.dtype == target.dtype:
        return labels
    return np.array(codes, target.dtype).take(labels)


def _spooled(rows: Rows, spool: Spool) -> Callable[[], Rows]:
    load_codes = spool.keep_array(rows.codes)
    load_labels = spool.keep_array(rows.labels)
    load_weights = None if rows.weights is None else spool.keep_array(rows.weights)
    load_texts = None if rows.texts is None else spool.keep_table(rows.texts)
    partitions = rows.partitions

    def load() -> Rows:
        weights = load_weights() if load_weights else None
        texts = load_texts() if load_texts else None
        return Rows(load_codes(), load_labels(), weights, partitions, texts)

    return load
