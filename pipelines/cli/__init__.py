"""The `tan` command. Commands import what they need when they run, to keep start-up short."""

from __future__ import annotations

import sys
from typing import Any

import click

from tan_core.errors import TanError

from . import inspecting, running


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TanError, OSError) as error:
            from ..steps.summaries import printable

            click.echo(f"error: {printable(str(error))}", err=True)
            sys.exit(getattr(error, "exit_status", 2))


@click.group(
    cls=_Commands,
    commands=[*running.COMMANDS, *inspecting.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 done, 2 bad input or settings, 3 a failed audit, gate or drift limit.",
)
@click.version_option(package_name="tan")
def main() -> None:
    """Bayesian network classifiers as a data pipeline."""
