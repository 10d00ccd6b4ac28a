"""The settings of `tan export`."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

from .base import Names, Settings, Text

SCALE = ("base_points", "base_odds", "doubling")


class ExportSettings(Settings):
    """A format, and what it needs to know."""

    format: Literal["sql", "audit-sql", "scorecard", "xmlbif", "bif", "dot"] = Field(
        "sql", description="What to print."
    )
    dialect: Text = Field("duckdb", description="The database that is to run the SQL.")
    table: Text | None = Field(None, description="The table to score, or for audit-sql to recount.")
    schema_name: Text | None = Field(
        None, alias="schema", description="The schema for audit-sql. Default: tan_audit_VERSION."
    )
    key: Names = Field([], description="A column to pass through. Default: the model's keys.")
    base_points: float = Field(600, description="A scorecard's total at the base odds.")
    base_odds: float = Field(50, gt=0, description="Those odds, against the positive class.")
    doubling: float = Field(20, gt=0, description="The points that double the odds.")

    @model_validator(mode="after")
    def _fits_the_format(self) -> Self:
        if self.format == "sql" and not self.table:
            raise ValueError("table: name the table that the SELECT is to score")
        if self.schema_name is not None and self.format != "audit-sql":
            raise ValueError("schema applies only to the format audit-sql")
        for name in SCALE:
            if name in self.model_fields_set and self.format != "scorecard":
                raise ValueError(f"{name} applies only to the format scorecard")
        return self
