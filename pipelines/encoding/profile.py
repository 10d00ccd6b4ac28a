"""The first pass over the rows: classes, levels, number sketches and tokens, all mergeable."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.schema import NUMERIC_TYPES, ColumnType, Ints
from tan_core.sketch import MAX_BUCKETS, Sketch, merge_sketches, sketch_numbers

from ..runtime.progress import advance
from ..runtime.threads import in_order
from ..sources.arrays import DAY, column_type, count_codes, one_chunk, to_distinct
from ..sources.request import Batch
from .arrow import read_numbers
from .roles import Labelled, Roles, check_class_count

if TYPE_CHECKING:
    import polars as pl

    from .tokens import Tokeniser

MAX_COLUMN_CLASSES, SKETCH_CELLS = 250_000, 2**23
MAX_DISTINCT = 1_200_000
MAX_TOKEN_COUNTS = 20_000_000
# Values decide, not the storage type: pandas keeps whole numbers as floats, dates as timestamps.
_NARROWER: dict[str, tuple[ColumnType, float]] = {
    "number": ("integer", 1),
    "timestamp": ("date", DAY),
}


@dataclass
class ColumnProfile:
    types: set[str] = field(default_factory=set)  # of the values met; an Arrow type if unusable
    present: int = 0  # rows that are not null
    levels: Counter[str] = field(default_factory=Counter)
    overflowed: bool = False  # too many distinct values to keep
    sketch: Sketch | None = None
    low: float = math.inf
    high: float = -math.inf  # infinities count here, but not in the sketch

    def add(
        self, other: ColumnProfile, positions: tuple[Ints, Ints], classes: int, buckets: int
    ) -> None:
        self.types |= other.types
        self.present += other.present
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        if not self.overflowed:
            self.levels.update(other.levels)
        if other.overflowed or len(self.levels) > MAX_DISTINCT:
            self.overflowed, self.levels = True, Counter()
        sketches = zip((self.sketch, other.sketch), positions, strict=True)
        if parts := [(sketch, own) for sketch, own in sketches if sketch]:
            self.sketch = merge_sketches(parts, classes, buckets)


@dataclass
class Profile:
    rows: int = 0
    unlabelled: int = 0
    classes: list[str] = field(default_factory=list)  # sorted as text
    target_types: set[str] = field(default_factory=set)
    columns: dict[str, ColumnProfile] = field(default_factory=dict)
    tokens: dict[str, pl.DataFrame] = field(default_factory=dict)  # token, class, n

    def add(self, other: Profile, target: str, decay: float = 1.0) -> None:
        """`decay` scales the token counts, which unlike the rest go straight into the model."""
        classes = sorted({*self.classes, *other.classes})
        check_class_count(target, len(classes))
        places = {label: position for position, label in enumerate(classes)}
        mine, theirs = (np.array([places[c] for c in p.classes], np.intp) for p in (self, other))
        buckets = _buckets(len(self.columns | other.columns), len(classes))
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
        self.target_types |= other.target_types


def _buckets(columns: int, classes: int) -> int:
    """Sketches are coarser where there are many. Classes only grow as profiles merge, so the
    result still does not depend on the order."""
    if columns * classes > MAX_COLUMN_CLASSES:
        raise TanError(
            f"{columns:,} columns times {classes:,} classes is over the limit of "
            f"{MAX_COLUMN_CLASSES:,}: exclude columns, or merge classes"
        )
    return min(max(SKETCH_CELLS // max(columns * classes, 1), 64), MAX_BUCKETS)


def profile_rows(batches: Iterable[Batch], roles: Roles, tokeniser: Tokeniser | None) -> Profile:
    """The profile of batches that `roles.request` asked for."""
    total = Profile()

    def profile_batch(batch: Batch) -> Profile:
        rows = roles.labelled(batch())
        profile = Profile(rows.table.num_rows, rows.unlabelled)
        if not profile.rows:
            return profile
        weighed = count_codes(rows.labels, len(rows.classes)) > 0
        if not weighed.all():  # a class whose rows all weigh nothing
            classes = [label for label, kept in zip(rows.classes, weighed, strict=True) if kept]
            rows = replace(rows, classes=classes, labels=(np.cumsum(weighed) - 1)[rows.labels])
        profile.classes = rows.classes
        profile.target_types = {str(column_type(rows.table.column(0).type))}
        buckets = _buckets(len(roles.attributes), len(rows.classes))
        for name in roles.attributes:
            array, so_far = one_chunk(rows.table.column(name)), total.columns.get(name)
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
    found = column_type(array.type)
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
    profile = ColumnProfile()
    for text, count, weight in zip(texts, counts.tolist(), weights.tolist(), strict=True):
        if count and text is not None:
            profile.present += int(count)
            profile.levels[text] += weight
    if profile.present:
        profile.types.add("boolean" if found == "boolean" else "text")
    return profile


def _profile_numbers(
    name: str, array: pa.Array, kind: ColumnType, rows: Labelled, shift: int, buckets: int
) -> ColumnProfile:
    numbers, labels, weights = read_numbers(array, name, kind), rows.labels, rows.weights
    low, high, present = (
        float(np.fmin.reduce(numbers)),
        float(np.fmax.reduce(numbers)),
        len(numbers),
    )
    if not (finite := np.isfinite(numbers)).all():
        present -= int(np.count_nonzero(np.isnan(numbers)))
        numbers, labels = numbers[finite], labels[finite]
        weights = None if weights is None else weights[finite]
    if not present:
        return ColumnProfile()
    if kind in _NARROWER:
        narrower, unit = _NARROWER[kind]
        if all((np.floor(part / unit) * unit == part).all() for part in (numbers[:64], numbers)):
            kind = narrower
    sketch = sketch_numbers(numbers, labels, len(rows.classes), weights, shift, buckets)
    return ColumnProfile({kind}, present, sketch=sketch, low=low, high=high)


def _count_tokens(found: pl.DataFrame, rows: Labelled) -> pl.DataFrame:
    import polars as pl

    owners = found["row"].to_numpy()
    n = pl.len().cast(pl.Float64) if rows.weights is None else pl.col("weight").sum()
    extra = {} if rows.weights is None else {"weight": rows.weights.take(owners)}
    occurrences = pl.DataFrame(
        {"token": found["token"], "class": rows.labels.take(owners), **extra}
    )
    counts = occurrences.group_by("token", "class").agg(n.alias("n"))
    return counts.with_columns(pl.Series("class", rows.classes).gather(counts["class"]))
