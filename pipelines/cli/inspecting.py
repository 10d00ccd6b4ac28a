"""Commands that show a model: its reasons, its report and its exports."""

from __future__ import annotations

from typing import Any

import click

from ..config.commands import ModelChoice
from ..config.scores import OutputChoice
from ..config.source import SourceSettings
from .options import as_json, flags, given, show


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
@click.option("--interactions", is_flag=True, help="List what columns add only together by itself.")
@flags(SourceSettings)
@as_json
def explain(
    model: str,
    version: str | None,
    rows: tuple[int, ...],
    toward: str | None,
    top: int,
    interactions: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Show why rows of SOURCE score as they do, with the counts behind each reason."""
    from ..registry.folder import Registry
    from ..scoring.explaining import explain_rows
    from .explanation_text import explanation_summary

    trained = Registry(model).load(version)
    settings = SourceSettings.parse(given(options))
    report = explain_rows(trained, settings, None, rows or (0,), toward, interactions)
    show(report, as_json, lambda each: "\n\n".join(explanation_summary(row, top) for row in each))


@click.command()
@flags(ModelChoice)
@click.option("--out", required=True, metavar="FILE.html", help="Where to write it.")
@click.option("--scores", metavar="OUT", help="The out of `tan score`, to show its drift.")
@click.option("--scores-table", help="Its table, in a database.")
@flags(SourceSettings, skip=())
def report(
    model: str,
    version: str | None,
    out: str,
    scores: str | None,
    scores_table: str | None,
    **options: Any,
) -> None:
    """Write an offline HTML report. --source gives labelled rows that the model has not seen."""
    from ..registry.folder import Registry
    from ..training.report import write_report

    registry = Registry(model)
    settings = SourceSettings.parse(given(options))
    history = OutputChoice(out=scores, out_table=scores_table) if scores else None
    write_report(registry.load(version), out, settings.source, settings, history, registry)
    click.echo(f"Wrote {out}")


@click.command()
@flags(ModelChoice)
@click.option(
    "--format", type=click.Choice(["sql", "xmlbif", "dot"]), default="sql", help="Default: sql."
)
@click.option("--dialect", help="The database that is to run the SQL. Default: duckdb.")
@click.option("--table", help="The table that the SELECT scores.")
@click.option("--key", multiple=True, help="A column to pass through. Default: the model's keys.")
def export(model: str, version: str | None, format: str, **options: Any) -> None:
    """Print the model as one SQL SELECT, as XMLBIF or as DOT."""
    from ..export.run import export
    from ..registry.folder import Registry

    click.echo(export(Registry(model).load(version), format, **given(options)))
