"""Settling a run's settings against its source, once, before anything is counted."""

from __future__ import annotations

from tan_core.errors import TanError

from ..config.commands import FitSettings
from ..encoding.roles import Roles, declared_categorical, resolve_names
from ..runtime.location import portable
from ..sources.in_warehouse import require_warehouse
from ..sources.source import Source
from ..sources.window import Window


def resolve(settings: FitSettings, source: Source) -> tuple[FitSettings, Roles]:
    """The settings as a model records them (real column names, fixed dates, no password), and
    the role of each column."""
    if not source.partitions:
        cause = "the filter leaves no rows" if source.unselected else "it has no rows"
        raise TanError(f"{source.name}: {cause}")
    if settings.in_warehouse:
        require_warehouse(source)
    changes = resolve_names(settings, source)
    if settings.source:
        changes["source"] = portable(settings.source)
    window = Window.of(settings)
    if window:
        changes |= {"since": window.since, "until": window.until}
        changes |= dict.fromkeys(["last_days", "as_of", "label_lag"])
    resolved = settings.only(FitSettings, **changes)
    if resolved.half_life and not source.by_file().partitions[0].name:
        raise TanError("half_life counts partitions, and the source has none")
    return resolved, Roles.of(resolved, source.columns, declared_categorical(source))
