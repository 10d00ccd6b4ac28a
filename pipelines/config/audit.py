"""The settings of an audit."""

from __future__ import annotations

from pydantic import Field

from .base import Settings, Text
from .source import SourceSettings


class AuditSettings(SourceSettings):
    """The source that `tan audit` is to recount, and where."""

    in_warehouse: bool = Field(False, description="Recount in the source's database, not here.")


class AuditTables(Settings):
    """Where a job publishes the audit's tables and views."""

    database: Text = Field(description="The database's file or URL.")
    schema_name: Text = Field(
        "tan_published", alias="schema", description="The schema that lists the versions."
    )
