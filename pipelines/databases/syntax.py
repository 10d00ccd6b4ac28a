"""How a database writes names, values and expressions."""

from __future__ import annotations

import csv
import re
from functools import cache

_PART = re.compile(r"tan_part_([0-9]+)_")


def quote(name: str) -> str:
    """A column's or table's name as a standard SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Text as a standard SQL string."""
    return "'" + text.replace("'", "''") + "'"


def split_table_name(name: str) -> list[str]:
    """The pieces of `schema.table`; a piece that itself holds a dot is in double quotes."""
    return next(csv.reader([name], delimiter="."))


def quote_table(name: str) -> str:
    """A table's name as the user gave it, as a standard SQL identifier."""
    return ".".join(map(quote, split_table_name(name)))


class Syntax:
    """Standard SQL, as DuckDB, PostgreSQL and SQLite read it."""

    name: str  # as SQLGlot names the dialect
    double = "DOUBLE PRECISION"
    max_name_bytes: int | None = None  # longer names would be cut short in silence
    ignores_name_case = False  # even in quotes

    def quote(self, name: str) -> str:
        """A column's or table's name as an identifier."""
        return quote(name)

    def quote_table(self, name: str) -> str:
        """A table's name as the user gave it, as an identifier."""
        return ".".join(map(self.quote, split_table_name(name)))

    def column(self, relation: str, name: str) -> str:
        """A column by its name, in a relation whose name is SQL already."""
        return f"{relation}.{self.quote(name)}"

    def literal(self, text: str) -> str:
        """Text as a string."""
        return literal(text)

    def number(self, value: float) -> str:
        """A float as a literal. The exponent keeps DuckDB from reading a DECIMAL."""
        text = repr(float(value)).removesuffix(".0")
        return text if "e" in text else f"{text}e0"

    def text(self, value: str) -> str:
        """A value in the database's own spelling."""
        return f"CAST({value} AS TEXT)"

    def is_too_long(self, name: str) -> bool:
        """Whether the database would cut this name short."""
        return self.max_name_bytes is not None and len(name.encode()) > self.max_name_bytes

    def written(self, template: str, *parts: str) -> str:
        """A template in DuckDB's SQL, as SQLGlot writes it for this database.

        `{0}`, `{1}`... stand for `parts`, which are in this database's SQL already. They are put
        in afterwards, so a user's query or value is never parsed or rewritten.
        """
        translated = _translated(template, len(parts), self.name)
        return _PART.sub(lambda found: parts[int(found[1])], translated)


class GlotSyntax(Syntax):
    """A database whose names and strings are escaped by SQLGlot's rules for it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def quote(self, name: str) -> str:
        from sqlglot import exp

        return exp.to_identifier(name, quoted=True).sql(self.name)

    def literal(self, text: str) -> str:
        from sqlglot import exp

        return exp.Literal.string(text).sql(self.name)

    def text(self, value: str) -> str:
        return self.written("CAST({0} AS TEXT)", value)


@cache
def _translated(template: str, parts: int, dialect: str) -> str:
    import sqlglot  # slow to import, and most runs do without it

    marked = template.format(*(f"tan_part_{position}_" for position in range(parts)))
    return sqlglot.transpile(marked, "duckdb", dialect)[0]
