"""Runs the suites and prints their tables as Markdown."""

from __future__ import annotations

import compileall
import importlib
import tempfile
from pathlib import Path

import click

import tan_core
import tan_pipelines

from .harness import Bench, machine

SUITES = (
    "headline",
    "scale",
    "shapes",
    "features",
    "warehouse",
    "in_warehouse",
    "accuracy",
    "kinds",
    "searches",
)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--rows", default=4_000_000, show_default=True, help="Every size scales with this.")
@click.option(
    "--repeats", default=3, show_default=True, help="Runs of each case; the median counts."
)
@click.option(
    "--data", default="../shared/data", type=Path, show_default=True, help="The real sets."
)
@click.option("--work", type=Path, help="Keep generated tables here, to use them again.")
def main(suites: tuple[str, ...], rows: int, repeats: int, data: Path, work: Path | None) -> None:
    """Run SUITES, or all of them."""
    with tempfile.TemporaryDirectory(prefix="tan-bench-") as scratch:
        bench = Bench(
            rows, repeats, data.absolute(), (work or Path(scratch)).absolute(), Path(scratch)
        )
        for package in (tan_core, tan_pipelines):  # as installing a wheel would
            compileall.compile_dir(package.__path__[0], quiet=1)
        print(machine())
        for name in suites or SUITES:
            importlib.import_module(f".suites.{name}", __package__).run(bench)


if __name__ == "__main__":
    main()
