"""How SQL differs between databases, and the quoting of names and values that they share."""

from __future__ import annotations

import csv
from collections.abc import Callable
from dataclasses import dataclass

# The code points that `str.strip` removes. The last is the ideographic space.
SPACES = [code for code in range(0x3001) if chr(code).isspace()]


def quote(name: str) -> str:
    """A column's or table's name as an identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Text as a standard SQL string."""
    return "'" + text.replace("'", "''") + "'"


def split_table_name(name: str) -> list[str]:
    """The pieces of `schema.table`; a piece that itself holds a dot is in double quotes."""
    return next(csv.reader([name], delimiter="."))


def quote_table(name: str) -> str:
    """A table's name as the user gave it, as an identifier."""
    return ".".join(map(quote, split_table_name(name)))


@dataclass(frozen=True)
class Dialect:
    """Pieces of one database's SQL, in which `{}` stands for an expression."""

    name: str
    real: str  # as a 64-bit float
    trim: str  # as text, without the SPACES at its ends
    or_nan: str = ""  # continues a test for null
    literal: Callable[[str], str] = literal
    date: str = "CAST({} AS DATE)"
    timestamp: str = "CAST({} AS TIMESTAMP)"
    greatest: str = "greatest"
    real_literal: str = "{}"  # a number that must not be taken for a decimal
    max_name_bytes: int | None = None  # longer names would be cut short in silence
    # Set where a query's own named subqueries would otherwise hide a table of the same name.
    table_prefix: str = ""

    def number(self, value: float) -> str:
        """A float as a literal. The exponent keeps DuckDB from reading a DECIMAL."""
        text = repr(float(value)).removesuffix(".0")
        return text if "e" in text else f"{text}e0"

    def is_too_long(self, name: str) -> bool:
        """Whether the database would cut this name short."""
        return self.max_name_bytes is not None and len(name.encode()) > self.max_name_bytes
