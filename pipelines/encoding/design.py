"""From a profile to a schema: which columns become attributes, with what levels and bins."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, cast

import numpy as np
from pydantic import BaseModel

from tan_core.binning import bin_edges, bin_shares, keeps_every_value
from tan_core.errors import TanError
from tan_core.information import stability_index
from tan_core.schema import NUMERIC_TYPES, TEMPORAL, ColumnType, Schema, Variable
from tan_core.sketch import Sketch
from tan_core.text import TextFactor

from ..config.learning import LearnSettings
from ..sources.arrays import DAY, EXACT_FLOATS, FIRST_DAY, LAST_DAY, NO_AMOUNT
from .arrow import read_number
from .profile import MAX_DISTINCT, MAX_HUGE_VALUES, ColumnProfile, Profile
from .roles import Roles
from .small_classes import small_classes
from .trends import with_trends

MOVED_PSI = 0.1  # the customary line between a stable and a shifted population
OUTGROWN = 4  # times the rows that bins were fitted on; so many more can support finer ones
FEW_LEVELS = 20  # up to this many numbers written as text may well be codes
MANY_NUMBERS = 100  # so many distinct fractions are amounts, and make no sense as levels
FEW_ROWS = 20  # among fewer rows, distinct values are no sign of an identifier
SERIAL_ROWS = 100  # among fewer rows, an unbroken run of numbers may be a measurement
NEARLY_ALL = 0.9  # of the rows with a value of their own: an identifier, despite some repeats
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|idx|index|no|nr|number|serial)$|^(row|unnamed: 0|column_1)$)|[a-z]I[dD]$"
)
_WHOLE = re.compile(r"-?[0-9]{1,38}")
_INT64 = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")


class BinState(BaseModel, defer_build=True):
    """A column's fitted bins, with what a retraining needs to decide whether to keep them."""

    rule: tuple[ColumnType, str, int]  # the column's type, the method and the number of bins
    edges: tuple[float, ...]
    shares: list[float]  # of the rows in each bin, when they were fitted
    rows: int


@dataclass
class Design:
    """A schema, with what was decided on the way to it."""

    schema: Schema
    texts: tuple[TextFactor, ...]
    dropped: dict[str, str]  # column: why
    earlier: Mapping[str, BinState]  # as given to `design`, and so is the next
    copies: float
    bins: dict[str, BinState] = field(default_factory=dict)
    refitted: dict[str, str] = field(default_factory=dict)  # column: why its old bins went


def retyped(
    profile: Profile, roles: Roles, binned: Collection[str]
) -> dict[str, Literal["text", "number"]]:
    """Columns to profile again: amounts stored as text, codes too long for a float, and those
    whose type differs by file. The user has given bins for those in `binned`."""
    changes: dict[str, Literal["text", "number"]] = {}
    for name, column in profile.columns.items():
        if name in roles.forced:
            continue
        if column.sketch is None:
            has_fractions = len(column.levels) > FEW_LEVELS and "." in "".join(column.levels)
            if column.levels and (has_fractions or name in binned) and _are_amounts(column):
                changes[name] = "number"
        elif name not in binned and _has_long_codes(column):
            changes[name] = "text"
        elif len(column.types) > 1 and column.types not in ({"integer", "number"}, {*TEMPORAL}):
            is_amount = column.types <= {"text", "integer", "number"} and _are_amounts(column)
            has_many = len(column.sketch.keys) > MANY_NUMBERS and "number" in column.types
            if has_many and not is_amount:
                kinds = " and ".join(sorted(column.types))
                raise TanError(f"column {name!r} holds {kinds} values in different files")
            changes[name] = "number" if is_amount else "text"
    return changes


def _has_long_codes(column: ColumnProfile) -> bool:
    """Whether floats would confuse some of a limited number of whole values."""
    huge = set(column.huge)
    for text in column.levels:
        if _WHOLE.fullmatch(text) and abs(int(text)) >= EXACT_FLOATS:
            huge.add(int(text))
    return len(set(map(float, huge))) < len(huge) <= MAX_HUGE_VALUES


def design(
    profile: Profile,
    roles: Roles,
    settings: LearnSettings,
    earlier: Mapping[str, BinState],
    copies: float = 1.0,
) -> Design:
    """`earlier` is the `bins` of a design whose edges are kept while the data still fits them.
    `copies` is how often each independent row was counted."""
    target = _target(profile, roles.target, settings)
    result = Design(Schema(target, ()), (), {}, earlier, copies)
    wanted = {*settings.include, *settings.categorical, *settings.column_bins, settings.root}
    wanted.update(settings.monotonic)
    variables = []
    for name in sorted(roles.attributes):
        column = profile.columns[name]
        is_wanted = name in wanted or (len(roles.attributes) == 1 and column.sketch is not None)
        reason = _unusable(column)
        if not reason and not is_wanted:
            reason = _identifier(name, column)
        if reason:
            result.dropped[name] = reason
        elif column.sketch is None:
            if name in settings.column_bins:
                raise TanError(f"column_bins: {name!r} does not hold numbers or dates")
            variables.append(_categorical(name, column, profile.rows, settings.max_levels))
        else:
            variables.append(_binned(name, column, profile.rows, settings, result))
    result.schema = with_trends(Schema(target, tuple(variables)), settings)
    result.texts = tuple(text_factor(name, profile, target, settings) for name in roles.texts)
    if not variables and not result.texts:
        reasons = "; ".join(f"{name}: {why}" for name, why in result.dropped.items())
        raise TanError(f"no column is left to learn from ({reasons or 'there are no others'})")
    return result


def class_order(labels: list[str]) -> tuple[str, ...]:
    """Numbers by value, so 3 comes before 10; anything else as text."""
    numeric = all(map(_DECIMAL.fullmatch, labels))
    return tuple(sorted(sorted(labels), key=float) if numeric else sorted(labels))


def _target(profile: Profile, name: str, settings: LearnSettings) -> Variable:
    if not profile.rows:
        cause = (
            f"none of its rows has a value for {name!r}" if profile.unlabelled else "it has no rows"
        )
        raise TanError(f"nothing to learn from the source: {cause}")
    if len(profile.classes) < 2:
        raise TanError(f"the target {name!r} has a single class, {profile.classes[0]!r}")
    pooled = small_classes(profile, settings, None)
    return target_variable(name, profile.classes, pooled, profile.target_types)


def target_variable(
    name: str, classes: Collection[str], pooled: Collection[str], stored_types: Collection[str]
) -> Variable:
    """Those of the classes that are `pooled` become one, whose name is text."""
    kind = "text" if pooled else target_type(classes, stored_types)
    values = class_order([label for label in classes if label not in pooled])
    return Variable(name, kind, values, pooled=tuple(sorted(pooled)))


def target_type(classes: Collection[str], stored_types: Collection[str]) -> ColumnType:
    """The type of predictions: one that some of the labels had, and that holds all classes."""
    if "boolean" in stored_types and set(classes) <= {"true", "false"}:
        return "boolean"
    was_numeric = "integer" in stored_types or "number" in stored_types
    if was_numeric and all(map(_INT64.fullmatch, classes)):
        return "integer"
    return "text"


def _are_amounts(column: ColumnProfile) -> bool:
    return all(_DECIMAL.fullmatch(text) or text.lower() in NO_AMOUNT for text in column.levels)


def _unusable(column: ColumnProfile) -> str | None:
    other = column.types - {"text", "boolean", *NUMERIC_TYPES}
    if other:
        return f"type {min(other)}"
    if column.overflowed:
        return f"identifier-like: over {MAX_DISTINCT:,} distinct values"
    return None if column.present else "always null"


def _identifier(name: str, column: ColumnProfile) -> str | None:
    rows = column.present
    sketch = column.sketch
    if sketch is None:
        if rows < FEW_ROWS or len(column.levels) < NEARLY_ALL * rows:
            return None
        is_prose = sum(" " in text for text in column.levels) > rows / 2
        return "identifier-like" + ("; if it is free text, name it in text" if is_prose else "")
    if column.types != {"integer"} or rows < FEW_ROWS:
        return None
    # A bucket of the sketch cannot hold more distinct whole numbers than it is wide.
    totals = sketch.counts.sum(axis=1)
    widths = np.floor(sketch.highs) - np.ceil(sketch.lows) + 1
    distinct = np.minimum(totals * rows / totals.sum(), widths).sum()
    is_serial = rows >= SERIAL_ROWS and column.high - column.low + 1 == rows <= distinct + 0.5
    is_named_so = _ID_NAME.search(name) and distinct > NEARLY_ALL * rows
    return "identifier-like" if is_serial or is_named_so else None


def _categorical(name: str, column: ColumnProfile, rows: int, max_levels: int) -> Variable:
    values = sorted(column.levels)
    pooled = []
    if len(values) > max_levels:
        values.sort(key=column.levels.__getitem__, reverse=True)
        pooled = sorted(values[max_levels:])
        values = sorted(values[:max_levels])
    kind: ColumnType = "boolean" if column.types == {"boolean"} else "text"
    if column.has_typed_fractions and any("." in value for value in column.levels):
        kind = "number"  # so that an update knows 2.50 for 2.5
    return Variable(name, kind, tuple(values), None, tuple(pooled), column.present < rows)


def _binned(
    name: str,
    column: ColumnProfile,
    rows: int,
    settings: LearnSettings,
    result: Design,
) -> Variable:
    kind = cast(ColumnType, max(column.types))  # number over integer, timestamp over date
    has_null = column.present < rows
    sketch = cast(Sketch, column.sketch)
    own = settings.column_bins.get(name)
    if own and own.edges:
        edges = tuple(read_number(edge, name, kind) for edge in own.edges)
        if not all(map(math.isfinite, edges)) or any(a >= b for a, b in pairwise(edges)):
            raise TanError(f"column_bins: the edges of {name!r} must be finite and increasing")
        return Variable(name, kind, tuple(own.labels), edges, (), has_null)
    method, bins = settings.bins_of(name)
    state = result.earlier.get(name) if not keeps_every_value(sketch, method, bins) else None
    if state:
        shares = bin_shares(sketch, state.edges)
        if state.rule != (kind, method, bins):
            result.refitted[name] = "its type or settings changed"
        elif stability_index(np.array(state.shares), shares) > MOVED_PSI:
            result.refitted[name] = "the data moved off them"
        elif column.present > OUTGROWN * state.rows:
            result.refitted[name] = f"there are over {OUTGROWN} times as many rows"
    if not state or name in result.refitted:
        edges = bin_edges(sketch, method, bins, kind != "number", result.copies)
        if kind in TEMPORAL:  # "infinity" in a database is a time that no calendar can name
            unit = DAY if kind == "date" else 1
            edges = tuple(sorted({min(max(e, FIRST_DAY), LAST_DAY) // unit * unit for e in edges}))
        shares = bin_shares(sketch, edges)
        rule = (kind, method, bins)
        state = BinState(rule=rule, edges=edges, shares=shares.tolist(), rows=column.present)
    result.bins[name] = state
    return Variable(name, kind, (), state.edges, (), has_null)


def text_factor(
    name: str, profile: Profile, target: Variable, settings: LearnSettings
) -> TextFactor:
    """The most frequent tokens, in alphabetical order, with their counts."""
    import polars as pl

    found = profile.tokens[name]
    if found.is_empty():
        raise TanError(f"the text column {name!r} has no words")
    totals = found.group_by("token").agg(pl.col("n").sum().round(9))
    frequent = totals.sort(["n", "token"], descending=[True, False]).head(settings.max_tokens)
    vocabulary = frequent.select("token").sort("token").with_row_index("id")
    kept = found.join(vocabulary, on="token")
    labels = kept["class"].replace_strict(target.codes).to_numpy()
    counts = np.zeros((len(vocabulary), target.size))
    np.add.at(counts, (kept["id"].to_numpy(), labels), kept["n"].to_numpy())
    return TextFactor(name, tuple(vocabulary["token"]), counts, settings.alpha)
