"""What a scoring run would do, told from its plan."""

from __future__ import annotations

from ..config.scores import ScoreSettings
from ..registry.records import Record
from ..runtime.secrets import without_password
from .plan import Plan
from .record import Cause
from .warehouse.publish import describe_statements


class DryRun(Record):
    """Guards and limits on drift need the scores, so a dry run cannot say what they would stop."""

    to_score: dict[str, Cause]  # by partition, why
    to_prune: list[str]
    # In a warehouse, the SQL for the first partition. That of the others differs in the condition
    # that chooses their rows, or in the version, and a model's SQL may run to megabytes.
    statements: list[str]


def dry_run(plan: Plan, settings: ScoreSettings) -> DryRun:
    """Reads and writes nothing."""
    statements = []
    if settings.in_warehouse and plan.tasks:
        first = plan.tasks[0]
        statements = describe_statements(first.partition, first.scorer)
    return DryRun(
        to_score={task.partition.name: task.cause for task in plan.tasks},
        to_prune=plan.gone if settings.prune else [],
        statements=list(map(without_password, statements)),
    )
