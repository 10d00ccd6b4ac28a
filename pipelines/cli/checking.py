"""Commands that check a model or its scores, and exit 3 if they fail."""

from __future__ import annotations

from typing import Any

import click

from tan_core.errors import CheckFailed, TanError

from ..config.audit import AuditSettings
from ..config.commands import ModelChoice
from ..config.scores import DriftSettings, MonitorSettings, VerifySettings
from . import checks_text
from .options import as_json, flags, given, show


@click.command()
@flags(ModelChoice)
@click.option("--sql", metavar="QUERY", help="Run this on the audit views instead of the checks.")
@flags(AuditSettings, skip=())
@as_json
def audit(model: str, version: str | None, sql: str | None, as_json: bool, **options: Any) -> None:
    """Check a model's counts and probabilities in SQL, and recount its --source."""
    from ..audit.checks import query, require_passed
    from ..audit.run import audit_version
    from ..registry.folder import Registry

    registry = Registry(model)
    if sql and given(options):
        raise TanError("give --sql or --source, not both")
    if sql:
        rows = query(registry.version(registry.choose(version)).files(), sql)
        show(rows.to_pylist() if as_json else rows, as_json, checks_text.rows_summary)
        return
    result = audit_version(registry, version, given(options))
    show(result.model_dump(), as_json, checks_text.audit_summary)
    require_passed(result.checks)


@click.command()
@click.argument("source")
@flags(VerifySettings)
@as_json
def verify(as_json: bool, **options: Any) -> None:
    """Recompute the stored scores of SOURCE with the versions that made them."""
    settings = VerifySettings.parse(given(options))
    from ..scoring.verify import verify

    result = verify(settings)
    show(result.model_dump(), as_json, checks_text.verify_summary)
    result.require_passed()


@click.command()
@click.argument("source", metavar="LABELS")
@flags(MonitorSettings)
@as_json
def monitor(as_json: bool, **options: Any) -> None:
    """Measure served scores against the LABELS that have arrived, by partition and version."""
    settings = MonitorSettings.parse(given(options))
    from ..scoring.monitor import monitor

    result = monitor(settings)
    show(result.model_dump(), as_json, checks_text.monitor_summary)
    result.require_passed()


@click.command()
@flags(DriftSettings)
@click.option("--partition", help="Show every column of this partition.")
@as_json
def drift(partition: str | None, as_json: bool, **options: Any) -> None:
    """Show how scored partitions differ from the training rows."""
    settings = DriftSettings.parse(given(options))
    from ..scoring.drift import breaches, drift_history
    from ..scoring.outputs.opening import open_output

    output = open_output(settings)
    records = [each for each in output.records() if partition in (None, each.source_partition)]
    if not records:
        raise TanError(f"{output}: holds no scores" + (f" of {partition}" if partition else ""))
    show(drift_history(records), as_json, checks_text.drift_summary)
    found = [breach for record in records for breach in breaches(record, settings)]
    if found:
        raise CheckFailed(f"drift in {len(found)} places: {'; '.join(found[:5])}")
