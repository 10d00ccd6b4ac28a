"""The `tan` command. Commands import what they need when they run, to keep start-up short."""

from __future__ import annotations

import sys
from importlib.abc import MetaPathFinder
from typing import Any

import click

from tan_core.errors import TanError

from . import inspecting, running


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):  # in working order, and not cut short
            formatter.write_dl([(name, each.help or "") for name, each in self.commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TanError, OSError) as error:
            from ..steps.summaries import printable

            click.echo(f"error: {printable(str(error))}", err=True)
            sys.exit(getattr(error, "exit_status", 2))


class _WithoutPandas(MetaPathFinder):
    """Arrow imports pandas wherever it is installed, which takes longer than a small job."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def start() -> None:
    """The program, as opposed to the commands, which tests call within their own process."""
    if sys.argv[1:2] not in (["run"], ["serve"]):  # Dask may need it
        sys.meta_path.insert(0, _WithoutPandas())
    main(prog_name="tan")


@click.group(
    cls=_Commands,
    commands=[*running.COMMANDS, *inspecting.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 done, 2 bad input or settings, 3 a failed audit, gate or drift limit.",
)
@click.version_option(package_name="tan")
def main() -> None:
    """Bayesian network classifiers as a data pipeline."""
