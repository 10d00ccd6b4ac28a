"""Taking over scores, without rescoring, whose record has no digests that can be taken again:
those of format 1, and those made in a warehouse that no longer holds the source."""

from __future__ import annotations

from ..runtime.digest import digest
from ..sources.source import Partition
from .compare import StoredScores
from .digests import digest_inputs
from .outputs.base import Output, Stored
from .record import PartitionRecord
from .score_rows import RowScorer
from .versions import Versions

FORMAT_1_CACHE_LAYOUT = 1  # which went into its digests


def adopt(
    partition: Partition, stored: Stored, output: Output, versions: Versions
) -> PartitionRecord | None:
    """The record with all that it lacked; None if the partition has changed since.

    It is unchanged if its bytes are, or if the version that scored it still gives those scores.
    Where that version has been pruned, the same keys have to do.
    """
    record = stored.record
    assert record is not None
    trained = versions.load(record.model_version)
    chosen = versions.chosen
    scores = StoredScores(output, stored, partition, [*chosen.keys, *chosen.trained.settings.key])
    scorer = RowScorer(trained or chosen.trained, scores.keys, scores_format=record.format_version)
    inputs = scorer.inputs
    if trained is None:
        present = partition.fragments[0].match(record.features)
        inputs = {name: how for name, how in inputs.items() if name in present}
    now = digest_inputs(partition, scores.keys, inputs, scores.is_positional)
    if not _has_same_bytes(partition, record):
        if (now.rows, now.digests().keys) != (record.rows, scores.digests.keys):
            return None
        if trained is not None and scores.compare(scorer, partition).differing:
            return None
    return record.changed(
        keys=scores.keys,
        is_positional=scores.is_positional,
        reasons=scores.reasons,
        inputs=inputs,
        digests=now.digests().changed(scores=scores.digests.scores),
        file_digest=None,
    )


def _has_same_bytes(partition: Partition, record: PartitionRecord) -> bool:
    if record.file_digest is None:
        return False
    digests = [fragment.digest() for fragment in partition.fragments]
    return record.file_digest == digest(FORMAT_1_CACHE_LAYOUT, (digests,))
