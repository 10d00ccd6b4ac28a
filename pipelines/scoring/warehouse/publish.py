"""Computing a partition's scores in its database, which also publishes them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...runtime.progress import advance
from ...sources.source import Partition
from ..measured import MakeRecord, Measured
from ..observed import Observed, decile_edges
from ..outputs.base import Output
from ..outputs.one_type import partition_values
from ..outputs.table import ScoreTable, SmallQuery
from ..record import PartitionRecord, WarehouseDigests
from ..score_rows import RowScorer
from .rows import WarehouseRows
from .statements import Statements


def publish_in_warehouse(
    partition: Partition, scorer: RowScorer, output: Output, make_record: MakeRecord
) -> PartitionRecord | None:
    """The record of the published scores; None if the partition has no rows."""
    assert isinstance(output, ScoreTable)
    source = WarehouseRows(partition)
    statements = Statements(source, scorer)

    def measure(run: SmallQuery, staged: str) -> PartitionRecord:
        [(rows, distinct_keys, row_sum, *sums)] = run(statements.totals(staged))
        source.require_as_stamped(rows, row_sum)
        advance(rows)
        measured = Measured(
            observed=_observed(scorer, run(statements.histograms(staged))),
            repeated_keys=rows - distinct_keys if scorer.keys else None,
            warehouse_digests=WarehouseDigests.of(source.dialect.name, *sums),
        )
        return make_record(measured)

    values = partition_values(partition)
    record = output.replace_from(
        partition.name, values, statements.select, measure, statements.unpublished
    )
    if record is None:
        source.require_as_stamped(0, "0")
    return record


def describe_statements(partition: Partition, scorer: RowScorer) -> list[str]:
    """The queries that scoring a partition would run, each under a comment, for a dry run."""
    statements = Statements(WarehouseRows(partition), scorer)
    staging = (
        "-- The scores, from one scan of the partition. They are staged, and inserted into the\n"
        "-- score table without the last columns once the next two queries have passed the guards."
    )
    return [
        f"{staging}\n{statements.select}",
        f"-- Rows, distinct keys and digests.\n{statements.totals('staged')}",
        f"-- Rows by level of each column, and by score decile.\n{statements.histograms('staged')}",
    ]


def _observed(scorer: RowScorer, cells: list[tuple[Any, ...]]) -> Observed:
    """From the result of `Statements.histograms`."""
    trained = scorer.trained
    sizes = trained.model.schema.sizes
    # After its levels, an attribute has one cell for nulls without a level and one for the unseen.
    histograms = [np.zeros(sizes[attribute] + 2, np.int64) for attribute in trained.model.used]
    histograms.append(np.zeros(len(decile_edges(trained)) + 1, np.int64))
    for term, cell, count in cells:
        histograms[int(term)][int(cell)] = count
    return Observed.of_counts(trained, histograms[:-1], histograms[-1])
