"""Taking over scores that were computed locally, without rescoring them or fetching a row."""

from __future__ import annotations

from ...sources.source import Partition
from ..outputs.base import Output, Stored
from ..record import PartitionRecord
from ..score_rows import RowScorer
from ..versions import Versions
from .compare import WarehouseScores
from .requirements import CannotRunInWarehouse
from .rows import WarehouseRows


def adopt_in_warehouse(
    partition: Partition, stored: Stored, output: Output, versions: Versions
) -> PartitionRecord | None:
    """The record with the database's digests added; None if the partition has changed since.

    It is unchanged if the version that scored it still gives those scores, as far as they are
    still there. Where that version or one of its columns is gone, the same keys have to do.
    """
    record = stored.record
    assert record is not None
    source = WarehouseRows(partition)
    scores = WarehouseScores(output, stored)
    trained = versions.load(record.model_version)
    has_inputs = len(partition.fragments[0].match(record.inputs)) == len(record.inputs)
    rows, now = source.digests(record.keys, record.inputs if has_inputs else {})
    if rows != record.rows or (stored.is_intact and now.keys != scores.digests.keys):
        return None
    if trained is None or not has_inputs:
        return record
    if not scores.compare(RowScorer(trained, record.keys), partition).differing:
        return record.changed(warehouse_digests=now.changed(scores=scores.digests.scores))
    if record.format_version == 1:  # it scored unobserved values in a way that SQL does not follow
        raise CannotRunInWarehouse(
            f"{partition}: was scored by tan 0.1.0, and whether it has changed since cannot be "
            "told in_warehouse: run once without it, or set force"
        )
    return None
