"""Recounting a version's source with plain SQL, and comparing that with the stored counts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from ..counting.contents import Contents
from ..counting.corpus import decays
from ..registry.records import TrainedPartition
from ..registry.trained import Trained
from ..runtime.log import logged
from ..runtime.sql_files import read_sql
from .blocks import Block, plan_blocks, slots_of, stored_scopes
from .checks import SHOWN_ROWS, Check, run_check
from .moments import NumberRows, check_moments, gaussian_attributes
from .partitions import AuditedPartition, Match, Share, match_partitions

PARTITIONS_RULE = "Every partition that was trained on is still there, with the same rows."
RECOUNTED_TABLE = (
    "CREATE TABLE recounted_counts (scope_id INTEGER, cell BIGINT, class_index INTEGER, n DOUBLE)"
)


class Rows(Protocol):
    """A source's rows that have a label and were not held out, wherever SQL works on them."""

    def contents(self) -> dict[str, Contents]:
        """Of each partition, by its name."""

    def first_contents(self, partition: str, rows: int) -> Contents:
        """Of so many of a partition's first rows."""

    def count(self, shares: Mapping[str, Share], blocks: Sequence[Block]) -> None:
        """Fill the audit's table `recounted_counts` from these shares of the partitions."""

    def numbers(self, shares: Mapping[str, Share]) -> NumberRows:
        """The rows that `count` counted, with the numbers of their Gaussian attributes."""


def recount(
    connection: Any, trained: Trained, rows: Rows
) -> tuple[list[Check], list[AuditedPartition]]:
    """The checks on the source, and what became of each partition.

    Hashes only find the rows that were trained on. The proof is the recount of those rows.
    """
    now = rows.contents()
    match = match_partitions(trained_partitions(trained, list(now)), now, rows.first_contents)
    if match.differing:
        return [_differing_partitions(match)], match.partitions
    connection.execute(logged(RECOUNTED_TABLE))
    rows.count(match.to_recount, blocks_of(connection, trained))
    checks = [run_check(connection, "source", read_sql("recount/source"))]
    if trained.settings.text:
        checks.append(run_check(connection, "source_tokens", read_sql("recount/source_tokens")))
    if gaussian_attributes(trained) and not checks[0].offending:
        checks.append(check_moments(connection, trained, rows.numbers(match.to_recount)))
    if any(check.offending for check in checks):
        return checks, match.partitions
    return checks, [_confirmed(partition) for partition in match.partitions]


def blocks_of(connection: Any, trained: Trained) -> list[Block]:
    """The plan for recounting every table in an `audit_database`."""
    schema = trained.model.schema
    rows_per_class = trained.summary.rows // schema.target.size
    return plan_blocks(stored_scopes(connection, schema), slots_of(schema), rows_per_class)


def trained_partitions(trained: Trained, names_now: list[str] | None) -> list[TrainedPartition]:
    """Where a version names none that the source has, all of the source must add up to it."""
    recorded = trained.lineage.partitions
    if recorded and recorded[0].rows is not None:
        return recorded
    names = [partition.name for partition in recorded]
    if names_now is not None and not set(names) & set(names_now):
        names = names_now
    partitions = []
    for name, decay in zip(names, decays(len(names), trained.settings.half_life), strict=True):
        partitions.append(TrainedPartition(name=name, decay=decay))
    return partitions


def _differing_partitions(match: Match) -> Check:
    examples = [each.model_dump() for each in match.differing[:SHOWN_ROWS]]
    count = len(match.differing)
    return Check(name="source", rule=PARTITIONS_RULE, offending=count, examples=examples)


def _confirmed(partition: AuditedPartition) -> AuditedPartition:
    """Once the counts agree, they vouch for the partitions that have no hash."""
    return partition.changed(status="verified") if partition.status == "unchecked" else partition
