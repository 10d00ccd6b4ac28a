"""What a model knows about its columns: the one specification of how values become levels."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .errors import TanError

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

ColumnType = Literal["text", "boolean", "integer", "number", "date", "timestamp"]
NUMERIC_TYPES = ("integer", "number", "date", "timestamp")
EPOCH = datetime(1970, 1, 1)
_TRUTH = {"true": ("1", "1.0"), "false": ("0", "0.0"), "1": ("true",), "0": ("false",)}
CLASS = -1  # the class, where attributes are numbered from 0


@dataclass(frozen=True)
class Variable:
    """A column cut into levels.

    Codes run over the values (or bins), then the pooled level, then the null level. One more
    code, `size`, means unobserved. Bin i holds edges[i-1] < x <= edges[i]; the outer bins are
    open. Dates and timestamps count seconds from 1970 UTC.
    """

    name: str
    type: ColumnType
    values: tuple[str, ...] = ()  # the categories, or the user's names for the bins
    edges: tuple[float, ...] | None = None  # None for a categorical column
    pooled: tuple[str, ...] = ()
    has_null: bool = False

    @cached_property
    def bins(self) -> int:
        """The number of levels that have an order: 0 for a categorical column."""
        return 0 if self.edges is None else len(self.edges) + 1

    @cached_property
    def size(self) -> int:
        return (self.bins or len(self.values)) + bool(self.pooled) + self.has_null

    @cached_property
    def null_code(self) -> int:
        return self.size - self.has_null

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.min_scalar_type(self.size)

    @cached_property
    def labels(self) -> tuple[str | None, ...]:
        """A distinct name for each level; None names the null level."""
        labels: list[str | None] = list(self.values or self._bin_names())
        if self.pooled:
            other = "(other)"
            while other in self.values:
                other = f"({other})"
            labels.append(other)
        return (*labels, *[None] * self.has_null)

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each known value of a categorical column."""
        codes = dict.fromkeys(self.pooled, len(self.values))
        codes.update(zip(self.values, range(len(self.values)), strict=True))
        return codes

    @cached_property
    def aliases(self) -> dict[str, int]:
        """Codes by other spellings, in lower case: `1.0` or `true` for 1, `7` for 007.

        A spelling that could mean two levels is left out.
        """
        aliases: dict[str, int] = {}
        ambiguous = set()
        for value, code in self.codes.items():
            lower = value.lower()
            spellings = [lower, *_TRUTH.get(lower, ())]
            if not lower.isascii():
                spellings += [unicodedata.normalize(form, lower) for form in ("NFC", "NFD")]
            if (digits := lower.removesuffix(".0")).removeprefix("-").isdecimal():
                number = digits.lstrip("0") or "0"
                spellings += [number, f"{number}.0"]
            for spelling in spellings:
                if aliases.setdefault(spelling, code) != code:
                    ambiguous.add(spelling)
        return {text: code for text, code in aliases.items() if text not in ambiguous}

    def text_code(self, text: str | None) -> int | None:
        """The code of a trimmed value of a categorical column; None if it was never seen."""
        if text is None:
            return self.null_code
        if (code := self.codes.get(text)) is not None:
            return code
        return self.null_code if text == "?" else self.aliases.get(text.lower())

    def describe(self, code: int) -> str:
        """The level as a condition in words, such as `tenure <= 6`."""
        if code >= self.size:
            return f"{self.name} is unobserved"
        label = self.labels[code]
        if label is None:
            return f"{self.name} is missing"
        if self.values or not label.startswith(("<=", ">", "any")):
            return f"{self.name} = {label}"
        low, between, high = label.partition(" to ")
        if between:
            return f"{low.removeprefix('> ')} < {self.name} <= {high}"
        return f"{self.name} {label}" if self.edges else f"{self.name} is present"

    def format_edge(self, edge: float) -> str:
        """An edge in the column's own terms."""
        if self.type == "date":
            return (EPOCH + timedelta(seconds=edge)).date().isoformat()
        if self.type == "timestamp":
            return (EPOCH + timedelta(seconds=edge)).isoformat(" ")
        return repr(float(edge)).removesuffix(".0")

    def bin_codes(self, numbers: Floats) -> Ints:
        """The codes of a float64 array in which NaN stands for null."""
        edges = self.edges or ()
        codes: Ints
        if len(edges) > 48:
            codes = np.searchsorted(edges, numbers).astype(self.dtype)
        else:  # summed comparisons beat a binary search, whose branches cannot be predicted
            codes = np.zeros(len(numbers), self.dtype)
            above = np.empty(len(numbers), np.bool_)
            for edge in edges:
                codes += np.greater(numbers, edge, out=above).view(np.uint8)
        missing = np.isnan(numbers)
        if missing.any():
            codes[missing] = self.null_code
        return codes

    def _bin_names(self) -> list[str]:
        if self.edges is None:
            return []
        edges = [self.format_edge(edge) for edge in self.edges]
        if not edges:
            return ["any"]
        inner = [f"> {low} to {high}" for low, high in pairwise(edges)]
        if self.type == "integer" and all(edge.is_integer() for edge in self.edges):
            spans = ((int(low) + 1, int(high)) for low, high in pairwise(self.edges))
            inner = [f"{low} to {high}" if low < high else str(high) for low, high in spans]
        return [f"<= {edges[0]}", *inner, f"> {edges[-1]}"]


@dataclass(frozen=True)
class Schema:
    """The class and the attributes. Attributes are sorted by name, so column order is moot."""

    target: Variable
    variables: tuple[Variable, ...]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.values

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(variable.size for variable in self.variables)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    def variable(self, node: int) -> Variable:
        """An attribute by position, or the class for `CLASS`."""
        return self.target if node == CLASS else self.variables[node]

    def node(self, name: str) -> int:
        """The position of a named attribute, or `CLASS` for the target."""
        if name == self.target.name:
            return CLASS
        if name not in self.names:
            raise TanError(f"{name!r} is not a column of the model: {', '.join(self.names[:30])}")
        return self.names.index(name)
