"""Commands that look at models and scores, and manage versions."""

from __future__ import annotations

from typing import Any

import click

from tan_core.errors import CheckFailed, TanError

from ..config.commands import DriftSettings, ModelChoice
from ..config.reading import ReadSettings
from .options import as_json, flags, given, show

model_folder = click.option("--model", required=True, help="The folder of model versions.")


def _registry(folder: str) -> Any:
    from ..store.registry import Registry

    return Registry(folder)


@click.command()
@flags(ModelChoice)
@click.option("--sql", metavar="QUERY", help="Run this on the audit views instead of the checks.")
@flags(ReadSettings, skip=())
@as_json
def audit(model: str, version: str | None, sql: str | None, as_json: bool, **reading: Any) -> None:
    """Check a model's counts and probabilities in SQL, and recount its --source."""
    from ..steps.audit import query, require_passed, stored_tables
    from ..steps.audit_version import audit_version
    from ..steps.summaries import audit_summary
    from .rendering import rows_summary

    registry = _registry(model)
    if sql and given(reading):
        raise TanError("give --sql or --source, not both")
    if sql:
        rows = query(stored_tables(registry, registry.choose(version)), sql)
        show(rows.to_pylist() if as_json else rows, as_json, rows_summary)
        return
    report = audit_version(registry, version, given(reading))
    show(report, as_json, audit_summary)
    require_passed(report["checks"])


@click.command()
@click.argument("source")
@flags(ModelChoice)
@click.option(
    "--row",
    "rows",
    type=click.IntRange(0),
    multiple=True,
    help="A row, from 0. Repeatable. Default: 0.",
)
@click.option("--toward", metavar="CLASS", help="The class to explain. Default: the prediction.")
@click.option(
    "--top", type=click.IntRange(1), default=12, help="Contributions to show. Default: 12."
)
@flags(ReadSettings)
@as_json
def explain(
    model: str,
    version: str | None,
    rows: tuple[int, ...],
    toward: str | None,
    top: int,
    as_json: bool,
    **reading: Any,
) -> None:
    """Show why rows of SOURCE score as they do, with the counts behind each reason."""
    from ..steps.reasons import explain_rows
    from .rendering import explanation_summary

    trained = _registry(model).load(version)
    report = explain_rows(trained, ReadSettings.parse(given(reading)), None, rows or (0,), toward)
    show(report, as_json, lambda each: "\n\n".join(explanation_summary(row, top) for row in each))


@click.command()
@flags(ModelChoice)
@click.option("--out", required=True, metavar="FILE.html", help="Where to write it.")
@click.option("--scores", metavar="OUT", help="The out of `tan score`, to show its drift.")
@click.option("--scores-table", help="Its table, in a database.")
@flags(ReadSettings, skip=())
def report(
    model: str,
    version: str | None,
    out: str,
    scores: str | None,
    scores_table: str | None,
    **reading: Any,
) -> None:
    """Write an offline HTML report. --source gives labelled rows that the model has not seen."""
    from ..steps.report import write_report

    registry, settings = _registry(model), ReadSettings.parse(given(reading))
    history = (scores, scores_table) if scores else None
    write_report(registry.load(version), out, settings.source, settings, history, registry)
    click.echo(f"Wrote {out}")


@click.command()
@flags(ModelChoice)
@click.option(
    "--format", type=click.Choice(["sql", "xmlbif", "dot"]), default="sql", help="Default: sql."
)
@click.option(
    "--dialect",
    type=click.Choice(["duckdb", "postgres", "postgresql", "sqlite"]),
    help="Default: duckdb.",
)
@click.option("--table", help="The table that the SELECT scores.")
@click.option("--key", multiple=True, help="A column to pass through. Default: the model's keys.")
def export(model: str, version: str | None, format: str, **options: Any) -> None:
    """Print the model as one SQL SELECT, as XMLBIF or as DOT."""
    from ..export.formats import export

    click.echo(export(_registry(model).load(version), format, **given(options)))


@click.command()
@model_folder
@click.option(
    "--compare", nargs=2, metavar="OLD NEW", help="Show what changed between two versions."
)
@click.option("--keep", type=click.IntRange(1), help="Delete all but the newest N and the current.")
@as_json
def models(model: str, compare: tuple[str, str] | None, keep: int | None, as_json: bool) -> None:
    """List, compare or prune a folder's versions."""
    from ..steps.versions import compare_versions, list_versions, require_versions
    from .rendering import comparison_summary, versions_summary

    registry = _registry(model)
    if compare:
        show(compare_versions(registry, *compare), as_json, comparison_summary)
        return
    if keep and require_versions(registry):
        with registry.writing():
            click.echo(f"Pruned {len(registry.prune(keep))} versions", err=True)
    show(list_versions(registry), as_json, versions_summary)


@click.command()
@click.argument("version", required=False)
@model_folder
@click.option("--rollback", is_flag=True, help="Go back to the version before the current one.")
@click.option("--force", is_flag=True, help="Promote a version that failed its gates.")
@as_json
def promote(version: str | None, model: str, rollback: bool, force: bool, as_json: bool) -> None:
    """Audit VERSION and make it current, or roll back."""
    from ..steps.versions import promote

    if bool(version) == rollback:
        raise TanError("name a version or pass --rollback")
    current = promote(_registry(model), version, force)
    show({"current": current}, as_json, lambda _: f"Version {current} is now current")


@click.command()
@flags(DriftSettings)
@click.option("--partition", help="Show every column of this partition.")
@as_json
def drift(partition: str | None, as_json: bool, **options: Any) -> None:
    """Show how scored partitions differ from the training rows."""
    from ..steps.drift import breaches, drift_history
    from ..steps.score import open_sink
    from .rendering import drift_summary

    settings = DriftSettings.parse(given(options))
    sink = open_sink(settings.out, settings.out_table)
    history = [
        r for r in drift_history(sink.records().values()) if partition in (None, r["partition"])
    ]
    if not history:
        raise TanError(f"{sink}: holds no scores" + (f" of {partition}" if partition else ""))
    show(history, as_json, drift_summary)
    if found := breaches(history, settings):
        raise CheckFailed(f"drift in {len(found)} places: {'; '.join(found[:5])}")


COMMANDS = [audit, explain, report, export, models, promote, drift]
