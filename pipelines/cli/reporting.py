"""The command `tan report`."""

from __future__ import annotations

from typing import Any

import click

from tan_core.errors import TanError

from ..config.commands import ModelChoice
from ..config.scores import OutputChoice
from ..config.source import SourceSettings
from .options import flags, given


@click.command()
@flags(ModelChoice)
@click.option("--out", required=True, metavar="FILE.html", help="Where to write it.")
@click.option("--scores", metavar="OUT", help="The out of `tan score`: its drift and monitoring.")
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
    """Write an offline HTML report. --source gives labelled rows to measure the model on."""
    from ..registry.folder import Registry
    from ..training.report import write_report

    reading = given(options)
    if reading and "source" not in reading:
        raise TanError(f"{min(reading)} needs a source")
    if scores_table and not scores:
        raise TanError("scores_table needs scores")
    settings = SourceSettings.parse(reading)
    output = None
    if scores is not None:
        output = OutputChoice.parse({"out": scores, "out_table": scores_table})
    registry = Registry(model)
    write_report(registry.load(version), out, settings.source, settings, output, registry)
    click.echo(f"Wrote {out}")
