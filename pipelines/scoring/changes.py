"""Whether a partition's inputs, or its stored scores, still are what its record says.

A record holds tan's own digests, a database's, or both. Each question is put to those that can be
taken again: tan's own need the rows, and a database's need the same kind of database.
"""

from __future__ import annotations

from tan_core.errors import TanError

from ..sources.source import Partition
from .compare import StoredScores
from .digests import digest_inputs
from .outputs.base import Output, Stored
from .record import Digests, PartitionRecord
from .warehouse.compare import WarehouseScores
from .warehouse.rows import WarehouseRows


def has_same_inputs(partition: Partition, record: PartitionRecord, may_fetch: bool) -> bool | None:
    """None if the record has no digests that can tell.

    A column that has since been dropped has not changed, and then only keys can be compared.
    """
    has_inputs = all(len(f.match(record.inputs)) == len(record.inputs) for f in partition.fragments)
    inputs = record.inputs if has_inputs else {}
    then: Digests
    now: Digests
    if may_fetch and record.digests:
        digester = digest_inputs(partition, record.keys, inputs, record.is_positional)
        rows = digester.rows
        then = record.digests
        now = digester.digests()
    elif record.warehouse_digests and record.warehouse_digests.engine == _engine(partition):
        rows, now = WarehouseRows(partition).digests(record.keys, inputs)
        then = record.warehouse_digests
    else:
        return None
    if rows != record.rows:
        return False
    return now.inputs == then.inputs if has_inputs else now.keys == then.keys


def has_same_scores(
    scores: StoredScores | WarehouseScores, output: Output, stored: Stored
) -> bool | None:
    """None if the record has no digests that can tell."""
    record = stored.record
    assert record is not None
    if scores.rows != record.rows:
        return False
    if isinstance(scores, StoredScores) and record.digests:
        return scores.digests.scores == record.digests.scores
    then = record.warehouse_digests
    if then is None or output.database is None or then.engine != output.database.dialect.name:
        return None
    if isinstance(scores, StoredScores):
        scores = WarehouseScores(output, stored)
    return scores.digests.scores == then.scores


def _engine(partition: Partition) -> str | None:
    """The kind of database that holds a partition, if any does."""
    try:
        return WarehouseRows(partition).dialect.name
    except TanError:
        return None
