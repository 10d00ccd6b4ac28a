"""The command `tan explain`."""

from __future__ import annotations

from typing import Any

import click

from ..config.commands import ModelChoice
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
