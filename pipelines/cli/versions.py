"""Commands that manage the versions of a model folder."""

from __future__ import annotations

import click

from tan_core.errors import TanError

from ..report.text import counted, each_fact, facts
from . import versions_text
from .options import as_json, show

model_folder = click.option("--model", required=True, help="The folder of model versions.")


@click.command()
@model_folder
@click.option(
    "--compare", nargs=2, metavar="OLD NEW", help="Show what changed between two versions."
)
@click.option(
    "--log", "show_log", is_flag=True, help="Show what was promoted and served, and when."
)
@click.option(
    "--keep", type=click.IntRange(1), help="Delete all but the newest N, and those still needed."
)
@click.option("--force", is_flag=True, help="With --keep: also delete those still needed.")
@as_json
def models(
    model: str,
    compare: tuple[str, str] | None,
    show_log: bool,
    keep: int | None,
    force: bool,
    as_json: bool,
) -> None:
    """List, compare or prune a folder's versions."""
    from ..registry.folder import Registry
    from ..registry.pruning import prune
    from ..report.versions import compare_versions, list_versions

    registry = Registry(model)
    if force and not keep:
        raise TanError("--force goes with --keep")
    if not registry.versions():
        registry.choose()  # raises, saying why
    if keep:
        with registry.writing() as log:
            result = prune(registry, log, keep, force)
        spared = [f"{version}: {why}" for version, why in result.spared.items()]
        pruned = ("Pruned", counted(len(result.deleted), "version"))
        click.echo(facts([pruned, *each_fact("Spared", spared)]), err=True)
    if compare:
        show(compare_versions(registry, *compare), as_json, versions_text.comparison_summary)
    elif show_log:
        events = [event.model_dump() for event in registry.log().events]
        show(events, as_json, versions_text.log_summary)
    else:
        show(list_versions(registry), as_json, versions_text.versions_summary)


@click.command()
@click.argument("version", required=False)
@model_folder
@click.option("--rollback", is_flag=True, help="Go back to the version that was current before.")
@click.option("--force", is_flag=True, help="Promote a version that failed its gates.")
@as_json
def promote(version: str | None, model: str, rollback: bool, force: bool, as_json: bool) -> None:
    """Audit VERSION and make it current, or roll back."""
    from ..registry.folder import Registry
    from ..training.release import promote, roll_back

    if bool(version) == rollback:
        raise TanError("name a version or pass --rollback")
    registry = Registry(model)
    current = promote(registry, version, force) if version else roll_back(registry)
    show({"current": current}, as_json, lambda _: f"Version {current} is now current")
