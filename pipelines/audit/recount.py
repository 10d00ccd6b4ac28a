"""Recounting a version's source with plain SQL, and comparing that with the stored counts."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from ..counting.contents import Contents
from ..counting.corpus import decays
from ..counting.sampling import RowHasher
from ..registry.records import TrainedPartition
from ..registry.trained import Trained
from ..runtime.log import logged
from ..runtime.progress import advance, stage
from ..runtime.sql_files import read_sql
from ..sources.source import Source
from .checks import SHOWN_ROWS, Check, run_check
from .partitions import AuditedPartition, Match, match_partitions
from .source_rows import SourceRows

SCOPES_PER_QUERY = 32  # DuckDB holds the hash tables of a query's group-bys together
HASHED_ROWS = 2**17  # at a time
PARTITIONS_RULE = "Every partition that was trained on is still there, with the same rows."


def recount(
    connection: Any, trained: Trained, source: Source
) -> tuple[list[Check], list[AuditedPartition]]:
    """The checks on the source, and what became of each partition.

    Hashes only find the rows that were trained on. The proof is the recount of those rows.
    """
    source = trained.holdout.training_rows(source).by_file()
    names = [partition.name for partition in source.partitions]
    with stage("recounting"):
        rows = SourceRows(connection, trained)
        for position, partition in enumerate(source.partitions):
            for batch in partition.batches(rows.roles.request()):
                advance(rows.add(batch(), position))
        contents = _contents(connection, trained, len(names))

        def first_rows(name: str, count: int) -> Contents:
            position = names.index(name)
            only = f"WHERE partition = {position} AND place < {count}"
            return _contents(connection, trained, len(names), only)[position]

        now = dict(zip(names, contents, strict=True))
        match = match_partitions(_trained_partitions(trained, names), now, first_rows)
        if match.differing:
            return [_differing_partitions(match)], match.partitions
        checks = _compare_counts(connection, trained, match, names)
    partitions = match.partitions
    if not any(check.offending for check in checks):
        partitions = [_confirmed(partition) for partition in partitions]
    return checks, partitions


def _trained_partitions(trained: Trained, names_now: list[str]) -> list[TrainedPartition]:
    """Where a version names none that the source has, all of the source must add up to it."""
    recorded = trained.lineage.partitions
    if recorded and recorded[0].rows is not None:
        return recorded
    names = [partition.name for partition in recorded]
    if not set(names) & set(names_now):
        names = names_now
    weights = decays(len(names), trained.settings.half_life)
    return [TrainedPartition(name=n, decay=w) for n, w in zip(names, weights, strict=True)]


def _contents(connection: Any, trained: Trained, partitions: int, only: str = "") -> list[Contents]:
    """The contents of each partition, from the levels that SQL gave its rows."""
    schema = trained.model.schema
    hasher = RowHasher(schema)
    sizes = np.array([*schema.sizes, schema.target.size])[:, None]
    levels = [f"a{attribute}" for attribute in range(len(schema.variables))]
    columns = ", ".join([*levels, "class_index", "partition", "weight"])
    contents = [Contents() for _ in range(partitions)]
    result = connection.sql(logged(f"SELECT {columns} FROM encoded {only}"))
    for batch in result.to_arrow_reader(HASHED_ROWS):
        *found, owners, weights = (column.to_numpy() for column in batch.columns)
        codes = np.array(found)
        has_unknown = (codes < 0).any(axis=0)
        codes = np.clip(codes, 0, sizes - 1).astype(np.uint16)
        hashes = hasher(codes[:-1]) + has_unknown  # so that such a row matches no trained one
        for position in np.unique(owners).tolist():
            own = owners == position
            contents[position].add(Contents.of(schema, hashes[own], codes[-1, own], weights[own]))
    return contents


def _differing_partitions(match: Match) -> Check:
    examples = [each.model_dump() for each in match.differing[:SHOWN_ROWS]]
    count = len(match.differing)
    return Check(name="source", rule=PARTITIONS_RULE, offending=count, examples=examples)


def _compare_counts(
    connection: Any, trained: Trained, match: Match, names: list[str]
) -> list[Check]:
    chosen = [name for name in names if name in match.to_recount]
    positions = {name: position for position, name in enumerate(names)}
    columns = {
        "partition": pa.array([positions[name] for name in chosen], pa.int32()),
        "decay": pa.array([match.to_recount[name][0] for name in chosen], pa.float64()),
        "first_rows": pa.array([match.to_recount[name][1] for name in chosen], pa.int64()),
    }
    connection.register("trained_partitions", pa.table(columns))
    connection.execute(logged(read_sql("counts/trained_rows")))
    attributes = {name: f"a{place}" for place, name in enumerate(trained.model.schema.names)}
    queries = []
    for scope_id, variables in connection.sql("FROM scopes").fetchall():
        levels = [attributes[name] for name in variables]
        listed = "".join(f"{level}, " for level in levels)
        queries.append(
            read_sql("counts/recount").format(
                scope_id=scope_id, levels=", ".join(levels), columns=listed
            )
        )
    for start in range(0, len(queries), SCOPES_PER_QUERY):
        together = "UNION ALL\n".join(queries[start : start + SCOPES_PER_QUERY])
        connection.execute(logged(f"INSERT INTO recount {together}"))
    checks = [run_check(connection, "source", read_sql("counts/compare"))]
    if trained.settings.text:
        checks.append(run_check(connection, "source_tokens", read_sql("counts/compare_tokens")))
    return checks


def _confirmed(partition: AuditedPartition) -> AuditedPartition:
    """Once the counts agree, they vouch for the partitions that have no hash."""
    return partition.changed(status="verified") if partition.status == "unchecked" else partition
