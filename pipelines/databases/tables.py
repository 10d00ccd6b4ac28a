"""The name of a table, as a database knows it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..runtime.digest import digest
from .syntax import Syntax

# Where a database has no transactions, the column by which tan partitions its tables.
SLOT = "tan_slot"
# Hexadecimal digits that stand for a table's name within another name.
DIGEST_LENGTH = 8


@dataclass(frozen=True)
class Table:
    """A table that need not exist. It prints as SQL."""

    syntax: Syntax = field(compare=False, repr=False)
    name: str
    places: tuple[str, ...] = ()  # its schema and catalog, outermost first, as far as given

    def __str__(self) -> str:
        return ".".join(map(self.syntax.quote, [*self.places, self.name]))

    @property
    def place(self) -> str:
        """Its schema as SQL; empty for the default one."""
        return ".".join(map(self.syntax.quote, self.places))

    def beside(self, name: str) -> Table:
        """Another table of the same schema."""
        return replace(self, name=name)

    def with_ending(self, ending: str) -> Table:
        """A companion. A name that would be cut short gives up its end for a digest of it all."""
        name = self.name + ending
        stem = self.name
        while self.syntax.is_too_long(name):
            stem = stem[:-1]
            name = f"{stem}_{digest(self.name)[:DIGEST_LENGTH]}{ending}"
        return self.beside(name)

    def prefix(self, purpose: str) -> str:
        """How the names begin of the short-lived tables that tan makes while writing this one."""
        name = self.name.lower() if self.syntax.ignores_name_case else self.name
        return f"tan_{digest(name)[:DIGEST_LENGTH]}_{purpose}_"
