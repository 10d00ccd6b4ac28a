"""Settings that say which rows to read, and how."""

from __future__ import annotations

from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from .base import Names, Settings, Text


class TextFileSettings(Settings):
    """How a text file is spelled. Each is worked out from the file unless given."""

    encoding: str | None = Field(None, description="Text encoding, such as cp1252 or gbk.")
    delimiter: str | None = Field(None, description="The character between fields, or 'tab'.")
    header: bool = Field(True, description="Without a header, columns are column_1, column_2...")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="How to read 01/02/2024.")
    missing: Names = Field([], description="Another spelling of a missing value.")

    @property
    def header_is_assumed(self) -> bool:
        """Whether the user left the header unsaid, so that a file may cast doubt on it."""
        return self.header and "header" not in self.model_fields_set


class SourceSettings(TextFileSettings):
    """The source, and the filters on it."""

    source: Text | None = Field(None, description="A file, glob, folder, database or URL.")
    table: Text | None = Field(None, description="The table of a database, or sheet of a workbook.")
    query: str | None = Field(None, description="A SELECT to run on a database instead.")
    partition_by: Names = Field([], description="A column that splits a database table.")
    rename: dict[Text, Text] = Field(
        {}, description="A column's old and new name, which then mean the same: old=new."
    )
    where: str | None = Field(None, description="Read only rows that meet this SQL condition.")
    date_column: Text | None = Field(
        None, description="The column that from, to and last_days refer to. Default: partitions."
    )
    since: Text | None = Field(None, alias="from", description="The first date or partition.")
    until: Text | None = Field(None, alias="to", description="The last date or partition.")
    last_days: int | None = Field(None, gt=0, description="Read only this many days, up to as_of.")
    as_of: date | None = Field(None, description="The last day of last_days. Default: today.")

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if self.table and self.query:
            raise ValueError("give table or query, not both")
        if self.last_days and (self.since or self.until):
            raise ValueError("give last_days or from and to, not both")
        return self

    @property
    def days_left_out(self) -> int | None:
        """How many days, up to `as_of`, are too recent to be read."""
        return None
