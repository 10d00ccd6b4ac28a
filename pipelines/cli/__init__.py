"""The `tan` command. Commands import what they need when they run, to keep start-up short."""

from __future__ import annotations

import atexit
import gc
import sys
from typing import Any

import click

from tan_core.errors import TanError

from ..report.text import printable
from ..runtime.extras import hide_pandas
from ..runtime.secrets import without_password
from . import checking, evaluating, explaining, exporting, networks, reporting, running, versions
from .options import verbose

# Imports make many objects and no garbage, and by default Python looks for some after every 700.
OBJECTS_BETWEEN_COLLECTIONS = 50_000
COMMANDS = [
    running.train,
    running.score,
    evaluating.evaluate,
    running.init,
    running.run,
    running.serve,
    checking.audit,
    checking.verify,
    checking.monitor,
    checking.drift,
    explaining.explain,
    networks.query,
    reporting.report,
    exporting.export,
    networks.import_network,
    versions.models,
    versions.promote,
]


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):  # in working order, and not cut short
            formatter.write_dl([(name, each.help or "") for name, each in self.commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:  # it quotes a stray argument, which may be a URL
            raise click.UsageError(without_password(error.format_message()), error.ctx) from None
        except BrokenPipeError:
            raise
        except (TanError, OSError) as error:
            click.echo(f"error: {printable(without_password(str(error)))}", err=True)
            sys.exit(getattr(error, "exit_status", 2))


def start() -> None:
    """The program, as opposed to the commands, which tests call within their own process."""
    if sys.argv[1:2] not in (["run"], ["serve"]):  # Dask may need it
        hide_pandas()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # the last collection would only delay the exit
    main(prog_name="tan")


@click.group(
    cls=_Commands,
    commands=[verbose(command) for command in COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 done, 2 bad input or settings, 3 a failed check, gate or limit.",
)
@verbose
@click.version_option(package_name="tan-pipelines")
def main() -> None:
    """Bayesian network classifiers as a data pipeline."""
