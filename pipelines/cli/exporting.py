"""The command that prints a model in another format."""

from __future__ import annotations

from typing import Any

import click

from ..config.commands import ModelChoice
from ..config.export import ExportSettings
from .options import flags, given


@click.command()
@flags(ModelChoice)
@flags(ExportSettings)
def export(model: str, version: str | None, **options: Any) -> None:
    """Print the model as one SQL SELECT, as a scorecard, as XMLBIF or as DOT."""
    from ..export.run import export
    from ..registry.folder import Registry

    settings = ExportSettings.parse(given(options))
    click.echo(export(Registry(model).load(version), settings))
