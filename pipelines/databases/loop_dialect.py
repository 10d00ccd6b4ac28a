"""Databases that have constant arrays, and loops inside an expression.

They can score each row by itself, in one pass over the source and with no join.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from .dialect import listed
from .glot_dialect import GlotDialect

LOG_OF_ZERO = "-1e300"  # finite, so that differences of such logs are numbers


class LoopDialect(GlotDialect):
    """A loop runs its `body` with `index` at 0, 1... up to `count`. All values are floats."""

    @abstractmethod
    def array(self, values: Sequence[float]) -> str:
        """A constant array."""

    @abstractmethod
    def element(self, array: str, place: str) -> str:
        """What an array holds at a place counted from 0; NULL if the place is."""

    @abstractmethod
    def each(self, index: str, count: str, body: str) -> str:
        """An array of the values of a loop."""

    @abstractmethod
    def fold(self, index: str, count: str, start: str, total: str, body: str) -> str:
        """The last value of a loop whose `body` reads `total`: its last value, or `start`."""

    @abstractmethod
    def log_sum(self, array: str) -> str:
        """ln(sum(exp(array))), without overflow."""

    def extended(self, source: str, columns: Mapping[str, str]) -> str:
        """A query of a relation's rows with more columns, given as SQL by their names."""
        added = [f",\n  {value} AS {name}" for name, value in columns.items()]
        return f"SELECT {source}.*{''.join(added)}\nFROM {source}"

    def sum(self, index: str, count: str, body: str) -> str:
        """The sum of the values of a loop."""
        total = f"{index}_sum"
        return self.fold(index, count, "0e0", total, f"{total} + {body}")

    def quotient(self, dividend: str, divisor: str) -> str:
        """The whole part of a division of integers."""
        return f"(({dividend}) DIV ({divisor}))"

    def _log_add(self, first: str, second: str) -> str:
        smaller = self.exp(f"-abs({first} - {second})")
        return f"greatest({first}, {second}) + log1p({smaller})"


def short_list(values: Sequence[float]) -> str:
    """`listed`, for tables that are mostly zeros."""
    return listed(value or 0 for value in values)
