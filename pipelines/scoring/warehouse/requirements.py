"""What cannot be scored in a warehouse, refused by name before anything is written."""

from __future__ import annotations

from typing import Any

from tan_core.errors import TanError

from ...databases.base import Database
from ...databases.dialect import Dialect
from ...databases.schemes import find_database
from ...sources.opening import is_location
from ..outputs.base import Output
from ..score_rows import RowScorer


class CannotRunInWarehouse(TanError):
    """It says nothing about a partition's rows or scores, so it is never taken for a change."""


def require_one_database(data: Any, output: Output) -> None:
    """One statement reads the source and writes the scores, so both must be reached in one way.

    Under another login or other options, a table's name could mean another table.
    """
    database = find_database(data) if is_location(data) else None
    if database is None:
        raise CannotRunInWarehouse(
            "in_warehouse needs a database as the source, not files or a frame"
        )
    if output.database is None or not _is_same(database, output.database):
        raise CannotRunInWarehouse(
            f"in_warehouse keeps the scores in the source's database: give {database} as out too, "
            "with the same login, and name the table in out_table"
        )


def require_sql_scorer(scorer: RowScorer, dialect: Dialect) -> None:
    """Raise unless SQL can give this scorer's scores."""
    trained = scorer.trained
    if trained.model.texts:
        names = ", ".join(repr(text.name) for text in trained.model.texts)
        raise CannotRunInWarehouse(
            f"version {trained.version} reads the text in {names}, which cannot be done "
            "in_warehouse: run without it"
        )
    if scorer.scores_format == 1:
        raise CannotRunInWarehouse(
            f"version {trained.version} made these scores with tan 0.1.0, whose scores cannot be "
            "made again in_warehouse: run without it"
        )
    spellings = {name.encode().lower() for name in scorer.columns}  # only ASCII loses its case
    if dialect.ignores_name_case and len(spellings) < len(scorer.columns):
        raise CannotRunInWarehouse(
            f"{dialect.name} cannot hold columns that differ only in letter case"
        )


def _is_same(source: Database, out: Database) -> bool:
    if source.identity != out.identity:
        return False
    return out.stands_in_for(source) or source.address.resolved == out.address.resolved
