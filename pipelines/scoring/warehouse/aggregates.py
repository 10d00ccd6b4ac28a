"""Queries that give one row of aggregates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...databases.base import Database
from ...export.sql_text import select
from ...sources.fragment import naming_errors


def aggregate_query(aggregates: Sequence[str], relation: str) -> str:
    """Each column is named, or a database may send its whole expression back as the name."""
    columns = [f"{sql} AS tan_total_{position}" for position, sql in enumerate(aggregates)]
    return select(columns, relation)


def aggregate(database: Database, aggregates: Sequence[str], relation: str) -> list[Any]:
    """The value of each aggregate over a relation."""
    values = []
    with naming_errors(database):
        for batch in database.stream(aggregate_query(aggregates, relation), 1):
            if batch.num_rows:
                values = [column[0].as_py() for column in batch.columns]
    return values
