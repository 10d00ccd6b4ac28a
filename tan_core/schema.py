"""What a model knows about its columns: the one specification of how values become levels."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from . import spellings
from .calendar import Part, part_levels
from .errors import TanError

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

ColumnType = Literal["text", "boolean", "integer", "number", "date", "timestamp"]
NUMERIC_TYPES = ("integer", "number", "date", "timestamp")
EPOCH = datetime(1970, 1, 1)
TEMPORAL = ("date", "timestamp")
NULL_MARK = "?"  # null in a categorical column, unless training met it as a value
# Up to this many edges, summed comparisons beat the unpredictable branches of a binary search.
FEW_EDGES = 48
CACHED_NUMBERS = 2**16  # so many stay in the CPU's cache while they are compared with every edge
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
    # Made by format 1, whose counts rest on narrower matching: by letter case, and by exact floats.
    is_format_1: bool = False
    trend: int = 0  # 1 or -1 if the second of two classes may only rise or only fall along the bins
    source: str = ""  # the column that it is read from, if that has another name
    part: Part | None = None  # of a time: then its bins are the hours, weekdays or months

    @property
    def column(self) -> str:
        """The column that it is read from."""
        return self.source or self.name

    @cached_property
    def bins(self) -> int:
        """The number of levels that have an order: 0 for a categorical column."""
        return 0 if self.edges is None else len(self.edges) + 1

    @cached_property
    def size(self) -> int:
        """The number of levels."""
        return (self.bins or len(self.values)) + bool(self.pooled) + self.has_null

    @cached_property
    def null_code(self) -> int:
        """The null level or, if training met no null, the code for unobserved."""
        return self.size - self.has_null

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest type that holds every code."""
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
        """Codes by match key. A level's own key comes first; one for two levels is left out."""
        own: list[tuple[str, int]] = []
        further: list[tuple[str, int]] = []
        more_keys = spellings.span_keys if self.is_format_1 else spellings.number_keys
        for value, code in self.codes.items():
            key = self.match_key(value)
            own.append((key, code))
            for other in spellings.other_keys(key) + more_keys(key):
                further.append((other, code))
            if key in spellings.TRUTH_DIGITS:
                own.append((spellings.TRUTH_DIGITS[key], code))
            elif key in ("0", "1"):
                own.append(("true" if key == "1" else "false", code))
        aliases = _unambiguous(own + further)
        return aliases if self.is_format_1 else aliases | _unambiguous(own)

    @cached_property
    def float32_codes(self) -> dict[float, int]:
        """The float32 values that lie across an edge from the decimal that they stand for, each
        with that decimal's bin. So 49.9 is `<= 49.9` even when it comes as 49.900001525878906."""
        codes = {}
        edges = self.edges or ()
        if self.is_format_1 or self.type in TEMPORAL:
            return {}
        for edge in edges:
            if abs(edge) >= spellings.FLOAT32_WHOLE:
                continue
            stored = float(np.float32(edge))
            code = bisect_left(edges, spellings.float32_decimal(stored))
            if stored != edge and code != bisect_left(edges, stored):
                codes[stored] = code
        return codes

    def match_key(self, text: str) -> str:
        """What to look a text up by in `aliases`."""
        return text.lower() if self.is_format_1 else spellings.match_key(text)

    def text_code(self, text: str | None) -> int | None:
        """The code of a trimmed value of a categorical column; None if it was never seen."""
        if text is None:
            return self.null_code
        code = self.codes.get(text)
        if code is not None:
            return code
        key = self.match_key(text)
        return self.aliases.get(key, self.null_code if key == NULL_MARK else None)

    def bin_code(self, number: float) -> int:
        """The code of one number of a binned column. NaN stands for null."""
        if self.part:
            return int(self.bin_codes(np.array([number]))[0])
        if number != number:
            return self.null_code
        return self.float32_codes.get(number, bisect_left(self.edges or (), number))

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
        if self.part:
            return self.values[int(edge)]
        if self.type == "date":
            return (EPOCH + timedelta(seconds=edge)).date().isoformat()
        if self.type == "timestamp":
            return (EPOCH + timedelta(seconds=edge)).isoformat(" ")
        return repr(float(edge)).removesuffix(".0")

    def bin_codes(self, numbers: Floats) -> Ints:
        """`bin_code` for a float64 array."""
        if self.part:
            return part_levels(self.part, numbers, self.null_code).astype(self.dtype)
        codes = np.zeros(len(numbers), self.dtype)
        for start in range(0, len(numbers), CACHED_NUMBERS):
            block = slice(start, start + CACHED_NUMBERS)
            self._add_bin_codes(numbers[block], codes[block])
        return codes

    def _add_bin_codes(self, numbers: Floats, codes: Ints) -> None:
        edges = self.edges or ()
        marks = np.empty(len(numbers), np.bool_)
        if len(edges) > FEW_EDGES:
            codes[:] = np.searchsorted(edges, numbers)
        else:
            for edge in edges:
                codes += np.greater(numbers, edge, out=marks).view(np.uint8)
        for stored, code in self.float32_codes.items():
            if np.equal(numbers, stored, out=marks).any():
                codes[marks] = code
        if np.isnan(numbers, out=marks).any():
            codes[marks] = self.null_code

    def _bin_names(self) -> list[str]:
        if self.edges is None:
            return []
        edges = [self.format_edge(edge) for edge in self.edges]
        if not edges:
            return ["any"]
        inner = [f"> {low} to {high}" for low, high in pairwise(edges)]
        if self.type == "integer" and all(edge.is_integer() for edge in self.edges):
            inner = [_span(int(low) + 1, int(high)) for low, high in pairwise(self.edges)]
        return [f"<= {edges[0]}", *inner, f"> {edges[-1]}"]


def _span(first: int, last: int) -> str:
    return f"{first} to {last}" if first < last else str(last)


def _unambiguous(pairs: list[tuple[str, int]]) -> dict[str, int]:
    """The keys that come with one code only."""
    codes = dict(pairs)
    for key in {key for key, code in pairs if codes[key] != code}:
        del codes[key]
    return codes


@dataclass(frozen=True)
class Schema:
    """The class and the attributes. Attributes are sorted by name, so column order is moot."""

    target: Variable
    variables: tuple[Variable, ...]

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes, in the order of their codes."""
        return cast(tuple[str, ...], self.target.labels)  # the target has no null level

    @cached_property
    def monotonic(self) -> tuple[int, ...]:
        """The attributes with a trend. They take no part in any other attribute's tables."""
        return tuple(position for position, each in enumerate(self.variables) if each.trend)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """Each attribute's number of levels."""
        return tuple(variable.size for variable in self.variables)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each attribute's name, which is its column's unless it is a calendar part."""
        return tuple(variable.name for variable in self.variables)

    def columns(self, attributes: Iterable[int] | None = None) -> tuple[str, ...]:
        """The columns that some attributes, by default all, are read from. Each comes once."""
        chosen = range(len(self.variables)) if attributes is None else attributes
        return tuple(dict.fromkeys(self.variables[attribute].column for attribute in chosen))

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
