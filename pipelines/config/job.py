"""Job files."""

from __future__ import annotations

import os
import re
from datetime import date
from pathlib import Path
from typing import Any, Self, TypeVar

import yaml
from pydantic import Field, model_validator

from tan_core.errors import TanError

from ..runtime.paths import anchored
from .audit import AuditTables
from .base import Settings, Text
from .commands import TrainSettings
from .scores import ScoreSettings

_PATHS = ("model", "source", "out", "validation", "report", "database")
Section = TypeVar("Section", bound=Settings)


class Overrides(Settings):
    """What one run of a job may change, for a backfill."""

    as_of: date | None = Field(None, description="Run as on this day, for last_days and label_lag.")
    since: Text | None = Field(None, alias="from", description="The first date or partition.")
    until: Text | None = Field(None, alias="to", description="The last date or partition.")
    force: bool = Field(False, description="Score partitions again even if they are up to date.")

    def applied_to(self, section: Section) -> Section:
        """A range of dates replaces the section's own window."""
        changes: dict[str, Any] = {}
        if self.as_of:
            changes["as_of"] = self.as_of
        if self.since or self.until:
            changes |= {"since": self.since, "until": self.until, "last_days": None}
        if self.until and isinstance(section, TrainSettings):
            changes["label_lag"] = None
        if self.force:
            changes["force"] = True
        return section.changed(**changes)


class Scheduled(Settings):
    """What both sections of a job have."""

    schedule: str | None = Field(None, description="When `tan serve` runs it, in cron syntax.")


class TrainJob(TrainSettings, Scheduled):
    """A job's `train` section."""

    report: Text | None = Field(None, description="Where to write the HTML report.")


class ScoreJob(ScoreSettings, Scheduled):
    """A job's `score` section."""


class Job(Settings):
    """A job file."""

    name: Text = Field(pattern=r"^[^/%&<>]+$", description="Names the flow runs and deployments.")
    model: Text = Field(description="The folder of model versions.")
    train: TrainJob | None = None
    score: ScoreJob | None = None
    audit_tables: AuditTables | None = Field(
        None, description="Where to publish the audit of each promoted version."
    )
    timezone: str = Field("UTC", description="The time zone of the schedules.")
    retries: int = Field(2, ge=0, description="New tries after a disk, server or network failure.")
    retry_delay: float = Field(5.0, ge=0, description="Seconds before each.")
    notify: str | None = Field(
        None,
        pattern=r"^[\w-]+/[\w-]+$",
        description="A Prefect block to tell of failures: TYPE/NAME.",
    )
    dask: int | str | None = Field(None, description="Local workers, or a scheduler's address.")

    @model_validator(mode="before")
    @classmethod
    def _share_model(cls, values: Any) -> Any:
        shared = dict(values)
        for name in ("train", "score"):
            if isinstance(values.get(name), dict) and "model" in values:
                shared[name] = {"model": values["model"], **values[name]}
        return shared

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not (self.train or self.score):
            raise ValueError("the job needs a train or a score section")
        return self


class _Loader(yaml.BaseLoader):
    """Leaves every scalar as text, so that a class named `no` or a code `007` survives; the
    settings convert what they need. A key given twice is an error."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise TanError(f"the key {key!r} is given twice")
        return super().construct_mapping(node, deep)


def load_job(path: str | os.PathLike[str]) -> Job:
    """Read a job file. Relative paths in it start from the file's folder."""
    file = Path(path).absolute()
    try:
        values = yaml.load(file.read_bytes(), _Loader)
        if not isinstance(values, dict):
            raise TanError("expected settings such as `model: ...`; `tan init` writes an example")
        for section in (
            values,
            values.get("train"),
            values.get("score"),
            values.get("audit_tables"),
        ):
            if isinstance(section, dict):
                _anchor_paths(section, file.parent)
        if isinstance(values.get("dask"), str) and values["dask"].isdigit():
            values["dask"] = int(values["dask"])
        return Job.parse({"name": re.sub("[%&<>]", "-", file.stem)} | values)
    except OSError as error:
        raise TanError(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:  # its own text quotes the line, which may hold a password
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        is_escape = "escape" in str(getattr(error, "problem", ""))
        remedy = ": put a path with backslashes in single quotes" if is_escape else ""
        raise TanError(f"{path}: line {line} is not valid YAML{remedy}") from None
    except TanError as error:
        raise TanError(f"{path}: {error}") from None


def _anchor_paths(section: dict[str, Any], folder: Path) -> None:
    for name in _PATHS:
        text = section.get(name)
        if isinstance(text, str):
            section[name] = anchored(text, str(folder))
