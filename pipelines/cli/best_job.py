"""The job file of `tan evaluate --write-best`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import click

from ..report.replacing import refuse_to_replace
from ..runtime.digest import digest
from ..runtime.location import Location
from .job_text import settings_as_job

STANDARD_OUTPUT = "-"


def refuse_other_file(path: str) -> None:
    """Raise if writing here would replace anything but an unedited file of an earlier search."""
    if path != STANDARD_OUTPUT:
        refuse_to_replace(Location.of(path), "an unedited file of --write-best", _is_unedited)


def write_best_job(path: str, settings: Mapping[str, Any]) -> None:
    """Write a job that trains with these settings."""
    job = settings_as_job(settings)
    text = f"{_first_line(job)}\n{job}"
    if path == STANDARD_OUTPUT:
        click.echo(text, nl=False)
        return
    refuse_other_file(path)
    Location.of(path).write_bytes(text.encode())


def _first_line(job: str) -> str:
    """It holds a digest, since a job that the user has gone on to edit is the user's."""
    return f"# By tan evaluate --write-best, which replaces it until edited. {digest(job)[:8]}"


def _is_unedited(head: bytes) -> bool:
    first_line, _, job = head.decode(errors="replace").partition("\n")
    return first_line == _first_line(job)
