"""The first pass over the rows: classes, levels, number sketches and tokens, all mergeable."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tan_core.errors import TanError
from tan_core.schema import NUMERIC_TYPES, ColumnType, Floats, Ints
from tan_core.sketch import MAX_BUCKETS, Sketch, merge_sketches, sketch_numbers

from ..runtime.progress import advance
from ..runtime.threads import in_order
from ..sources.arrays import DAY, EXACT_FLOATS, count_codes, one_chunk, to_distinct, value_type
from ..sources.request import Batch
from .arrow import read_numbers
from .roles import Labelled, Roles, check_class_count
from .row_weights import WeightProfile

if TYPE_CHECKING:
    import polars as pl

    from .tokens import Tokeniser

# Limits that keep a profile's memory from growing with the rows.
MAX_COLUMN_CLASSES = 250_000
SKETCH_CELLS = 2**23
FEWEST_BUCKETS = 64
MAX_DISTINCT = 1_200_000
MAX_TOKEN_COUNTS = 20_000_000
MAX_HUGE_VALUES = 4096  # a column with more is no list of codes
WEIGHT_DECIMALS = 9  # so that the scale of the weights cannot move an edge by rounding
FIRST_LOOK = 64  # values; among fractions, these few show that a column is not whole
# Values decide, not the storage type: pandas keeps whole numbers as floats, dates as timestamps.
NARROWER: dict[str, tuple[ColumnType, float]] = {
    "number": ("integer", 1),
    "timestamp": ("date", DAY),
}


@dataclass
class ColumnProfile:
    """What one column holds: levels if it was read as text, a sketch if as numbers."""

    types: set[str] = field(default_factory=set)  # of the values met; an Arrow type if unusable
    present: int = 0  # rows that are not null
    levels: Counter[str] = field(default_factory=Counter)
    overflowed: bool = False  # too many distinct values to keep
    sketch: Sketch | None = None
    low: float = math.inf
    high: float = -math.inf  # infinities count here, but not in the sketch
    has_typed_fractions: bool = False  # some of the levels were stored as floats or decimals
    # The whole numbers past EXACT_FLOATS, up to one more than MAX_HUGE_VALUES of them.
    huge: list[int] = field(default_factory=list)
    # Only a profile that was made in a warehouse has these.
    is_padded: bool = False  # some of its texts are blank, or have spaces at their ends
    withheld: str | None = None  # why its values were not fetched

    def add(
        self, other: ColumnProfile, positions: tuple[Ints, Ints], classes: int, buckets: int
    ) -> None:
        """Take in more rows. `positions` places each side's classes among all `classes`."""
        self.types |= other.types
        self.present += other.present
        self.low = min(self.low, other.low)
        self.high = max(self.high, other.high)
        self.has_typed_fractions |= other.has_typed_fractions
        self.is_padded |= other.is_padded
        self.huge = sorted({*self.huge, *other.huge})[: MAX_HUGE_VALUES + 1]
        if not self.overflowed:
            self.levels.update(other.levels)
        if other.overflowed or len(self.levels) > MAX_DISTINCT:
            self.overflowed = True
            self.levels = Counter()
        sketches = zip((self.sketch, other.sketch), positions, strict=True)
        parts = [(sketch, own) for sketch, own in sketches if sketch]
        if parts:
            self.sketch = merge_sketches(parts, classes, buckets)


@dataclass
class Profile:
    """What some labelled rows hold. Profiles add up, in any order."""

    rows: int = 0
    unlabelled: int = 0
    classes: list[str] = field(default_factory=list)  # sorted as text
    class_rows: Counter[str] = field(default_factory=Counter)
    target_types: set[str] = field(default_factory=set)
    columns: dict[str, ColumnProfile] = field(default_factory=dict)
    tokens: dict[str, pl.DataFrame] = field(default_factory=dict)  # token, class, n
    weights: WeightProfile = field(default_factory=WeightProfile)

    def add(self, other: Profile, target: str, decay: float = 1.0) -> None:
        """`decay` scales the token counts, which unlike the rest go straight into the model."""
        classes = sorted({*self.classes, *other.classes})
        check_class_count(target, len(classes))
        places = {label: position for position, label in enumerate(classes)}
        mine = np.array([places[label] for label in self.classes], np.intp)
        theirs = np.array([places[label] for label in other.classes], np.intp)
        buckets = sketch_buckets(len(self.columns | other.columns), len(classes))
        for name in self.columns | other.columns:
            column = self.columns.setdefault(name, ColumnProfile())
            column.add(
                other.columns.get(name, ColumnProfile()), (mine, theirs), len(classes), buckets
            )
        for name, counts in other.tokens.items():
            counts = counts.with_columns(counts["n"] * decay)
            if name in self.tokens:
                counts = self.tokens[name].vstack(counts).group_by("token", "class").sum()
            if len(counts) > MAX_TOKEN_COUNTS:
                raise TanError(
                    f"column {name!r} has over {MAX_TOKEN_COUNTS:,} distinct pairs of token and "
                    "class: strip identifiers from the text, or train on fewer rows"
                )
            self.tokens[name] = counts
        self.rows += other.rows
        self.unlabelled += other.unlabelled
        self.classes = classes
        self.class_rows.update(other.class_rows)
        self.target_types |= other.target_types
        self.weights.add(other.weights)

    def count_in(self, unit: float) -> None:
        """Turn summed weights into rows, of which each weighs `unit`."""
        if unit == 1:
            return
        for column in self.columns.values():
            if column.sketch:
                counts = (column.sketch.counts / unit).round(WEIGHT_DECIMALS)
                column.sketch = replace(column.sketch, counts=counts)
        self.class_rows = Counter({name: n / unit for name, n in self.class_rows.items()})
        for name, tokens in self.tokens.items():
            self.tokens[name] = tokens.with_columns(tokens["n"] / unit)


def sketch_buckets(columns: int, classes: int) -> int:
    """Sketches are coarser where there are many. Classes only grow as profiles merge, so the
    result still does not depend on the order."""
    if columns * classes > MAX_COLUMN_CLASSES:
        raise TanError(
            f"{columns:,} columns times {classes:,} classes is over the limit of "
            f"{MAX_COLUMN_CLASSES:,}: exclude columns, or merge classes"
        )
    return min(max(SKETCH_CELLS // max(columns * classes, 1), FEWEST_BUCKETS), MAX_BUCKETS)


def profile_rows(batches: Iterable[Batch], roles: Roles, tokeniser: Tokeniser | None) -> Profile:
    """The profile of batches that `roles.request` asked for."""
    total = Profile()

    def profile_batch(batch: Batch) -> Profile:
        rows = roles.labelled(batch())
        profile = Profile(rows.table.num_rows, rows.unlabelled)
        if not profile.rows:
            return profile
        class_rows = count_codes(rows.labels, len(rows.classes), rows.weights)
        profile.class_rows = +Counter(dict(zip(rows.classes, class_rows.tolist(), strict=True)))
        weighed = class_rows > 0
        if not weighed.all():  # a class whose rows all weigh nothing
            classes = [label for label, kept in zip(rows.classes, weighed, strict=True) if kept]
            rows = replace(rows, classes=classes, labels=(np.cumsum(weighed) - 1)[rows.labels])
        profile.classes = rows.classes
        if rows.weights is not None:
            profile.weights = WeightProfile.of(rows.weights, rows.labels, rows.classes)
        profile.target_types = {str(value_type(rows.table.column(0).type))}
        buckets = sketch_buckets(len(roles.attributes), len(rows.classes))
        for name in roles.attributes:
            array = one_chunk(rows.table.column(name))
            so_far = total.columns.get(name)
            profile.columns[name] = _profile_column(
                name, array, rows, roles.forced.get(name), so_far, buckets
            )
        for name in roles.texts:
            assert tokeniser is not None
            profile.tokens[name] = _count_tokens(tokeniser(one_chunk(rows.table[name])), rows)
        return profile

    for profile in in_order(profile_batch, batches):
        total.add(profile, roles.target)
        advance(profile.rows)
    return total


def _profile_column(
    name: str,
    array: pa.Array,
    rows: Labelled,
    forced: str | None,
    so_far: ColumnProfile | None,
    buckets: int,
) -> ColumnProfile:
    found = value_type(array.type)
    if array.null_count == len(array):
        return ColumnProfile()
    if found is None:
        return ColumnProfile({str(array.type)})
    if forced == "number" or (found in NUMERIC_TYPES and forced is None):
        shift = so_far.sketch.shift if so_far and so_far.sketch else 0
        return _profile_numbers(name, array, "number" if forced else found, rows, shift, buckets)
    if so_far and so_far.overflowed:
        return ColumnProfile()
    indices, texts = to_distinct(array)
    counts = count_codes(indices, len(texts))
    weights = counts if rows.weights is None else count_codes(indices, len(texts), rows.weights)
    profile = ColumnProfile(has_typed_fractions=found == "number")
    for text, count, weight in zip(texts, counts.tolist(), weights.tolist(), strict=True):
        if count and text is not None:
            profile.present += int(count)
            profile.levels[text] += weight
    if not profile.present:
        return ColumnProfile()
    profile.types.add("boolean" if found == "boolean" else "text")
    return profile


def _profile_numbers(
    name: str, array: pa.Array, kind: ColumnType, rows: Labelled, shift: int, buckets: int
) -> ColumnProfile:
    numbers = read_numbers(array, name, kind)
    labels = rows.labels
    weights = rows.weights
    profile = ColumnProfile(present=len(numbers))
    profile.low = float(np.fmin.reduce(numbers))
    profile.high = float(np.fmax.reduce(numbers))
    if max(-profile.low, profile.high) >= EXACT_FLOATS:
        profile.huge = _huge_values(array, numbers)
    finite = np.isfinite(numbers)
    if not finite.all():
        profile.present -= int(np.count_nonzero(np.isnan(numbers)))
        numbers = numbers[finite]
        labels = labels[finite]
        weights = None if weights is None else weights[finite]
    if not profile.present:
        return ColumnProfile()
    if kind in NARROWER:
        narrower, unit = NARROWER[kind]
        if are_multiples(numbers[:FIRST_LOOK], unit) and are_multiples(numbers, unit):
            kind = narrower
    profile.types = {kind}
    profile.sketch = sketch_numbers(numbers, labels, len(rows.classes), weights, shift, buckets)
    return profile


def are_multiples(numbers: Floats, unit: float) -> bool:
    """Whether every number is a whole number of units."""
    return bool((np.floor(numbers / unit) * unit == numbers).all())


def _huge_values(array: pa.Array, numbers: Floats) -> list[int]:
    """The least of the whole numbers that are stored more exactly than a float could."""
    if not (pa.types.is_integer(array.type) or pa.types.is_decimal(array.type)):
        return []
    distinct = array.filter(np.abs(numbers) >= EXACT_FLOATS).unique()
    least = distinct.take(pc.bottom_k_unstable(distinct, MAX_HUGE_VALUES + 1))
    return sorted({int(value) for value in least.to_pylist()})


def _count_tokens(found: pl.DataFrame, rows: Labelled) -> pl.DataFrame:
    import polars as pl

    owners = found["row"].to_numpy()
    weights = np.ones(len(owners)) if rows.weights is None else rows.weights.take(owners)
    occurrences = pl.DataFrame(
        {"token": found["token"], "class": rows.labels.take(owners), "n": weights}
    )
    counts = occurrences.group_by("token", "class").sum()
    return counts.with_columns(pl.Series("class", rows.classes).gather(counts["class"]))
