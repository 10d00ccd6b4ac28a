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
    """Print the model as one SQL SELECT, an audit in SQL, a scorecard or a network file."""
    from ..export.run import export
    from ..registry.folder import Registry

    settings = ExportSettings.parse(given(options))
    registry = Registry(model)
    stored = registry.version(registry.choose(version))
    click.echo(export(stored.load(), settings, stored), color=True)  # or it strips some values
