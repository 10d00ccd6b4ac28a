"""From a profile to a schema: which columns become attributes, with what levels and bins."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import cast

import numpy as np
from pydantic import BaseModel

from tan_core.binning import bin_edges, bin_shares, keeps_every_value, number_of_bins
from tan_core.errors import TanError
from tan_core.information import stability_index
from tan_core.options import BinCount
from tan_core.schema import TEMPORAL, ColumnType, Schema, Variable
from tan_core.sketch import Sketch
from tan_core.text import TextFactor

from ..config.learning import LearnSettings
from ..sources.arrays import DAY, FIRST_DAY, LAST_DAY
from .arrow import read_number
from .calendar_parts import calendar_parts
from .identifiers import why_an_identifier, why_unusable
from .profile import ColumnProfile, Profile
from .roles import Roles
from .target import design_target
from .trends import with_trends

MOVED_PSI = 0.1  # the customary line between a stable and a shifted population
OUTGROWN = 4  # times the rows that bins were fitted on; so many more can support finer ones

# A column's type, the method and the number of bins. `sqrt` stays a word, so that a few more rows
# are no reason to cut again.
BinRule = tuple[ColumnType, str, BinCount]


class BinState(BaseModel, defer_build=True):
    """A column's fitted bins, with what a retraining needs to decide whether to keep them."""

    rule: BinRule
    edges: tuple[float, ...]
    shares: list[float]  # of the rows in each bin, when they were fitted
    rows: int


@dataclass
class Design:
    """A schema, with what was decided on the way to it."""

    schema: Schema
    texts: tuple[TextFactor, ...]
    dropped: dict[str, str]  # column: why
    earlier: Mapping[str, BinState]  # the bins that it was asked to keep
    copies: float  # of each independent row
    bins: dict[str, BinState] = field(default_factory=dict)
    refitted: dict[str, str] = field(default_factory=dict)  # column: why its old bins went


def design(
    profile: Profile,
    roles: Roles,
    settings: LearnSettings,
    earlier: Mapping[str, BinState],
    copies: float = 1.0,
) -> Design:
    """`earlier` is the `bins` of a design whose edges are kept while the data still fits them.
    `copies` is how often each independent row was counted."""
    target = design_target(profile, roles.target, settings)
    result = Design(Schema(target, ()), (), {}, earlier, copies)
    wanted = settings.wanted_columns
    variables = []
    for name in sorted(roles.attributes):
        column = profile.columns[name]
        is_wanted = name in wanted or (len(roles.attributes) == 1 and column.sketch is not None)
        reason = why_unusable(column)
        if not reason and not is_wanted:
            reason = why_an_identifier(name, column)
        if reason:
            result.dropped[name] = reason
        elif column.sketch is None:
            if name in settings.column_bins:
                raise TanError(f"column_bins: {name!r} does not hold numbers or dates")
            variables.append(_categorical(name, column, profile.rows, settings.max_levels))
        else:
            variables.append(_binned(name, column, profile.rows, settings, result))
    if settings.chosen_estimator == "weighted":  # a true network has a node for each column
        variables += _calendar_parts(variables, profile, settings)
        variables.sort(key=lambda variable: variable.name)
    result.schema = with_trends(Schema(target, tuple(variables)), settings)
    result.texts = tuple(text_factor(name, profile, target, settings) for name in roles.texts)
    if not variables and not result.texts:
        reasons = "; ".join(f"{name}: {why}" for name, why in result.dropped.items())
        raise TanError(f"no column is left to learn from ({reasons or 'there are no others'})")
    return result


def _calendar_parts(
    variables: Sequence[Variable], profile: Profile, settings: LearnSettings
) -> list[Variable]:
    """A time that a setting names is taken as the setting says, and gets no parts."""
    named = settings.wanted_columns.union(*settings.forbid_edge)
    taken = {settings.target, *profile.columns, *settings.text}
    parts = []
    for variable in variables:
        if variable.name not in named:
            parts += calendar_parts(variable, profile.columns[variable.name], taken)
    return parts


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
    own = settings.column_bins.get(name)
    if own and own.edges:
        edges = tuple(read_number(edge, name, kind) for edge in own.edges)
        if not all(map(math.isfinite, edges)) or any(a >= b for a, b in pairwise(edges)):
            raise TanError(f"column_bins: the edges of {name!r} must be finite and increasing")
        return Variable(name, kind, tuple(own.labels), edges, (), has_null)
    sketch = cast(Sketch, column.sketch)
    method, asked = settings.bins_of(name)
    rule = (kind, method, asked)
    bins = number_of_bins(sketch, asked)
    state = None
    if name in result.earlier and not keeps_every_value(sketch, method, bins):
        reason = _why_refit(result.earlier[name], rule, sketch, column.present)
        if reason:
            result.refitted[name] = reason
        else:
            state = result.earlier[name]
    if state is None:
        edges = bin_edges(sketch, method, bins, kind != "number", result.copies)
        if kind in TEMPORAL:
            edges = _on_the_calendar(edges, kind)
        shares = bin_shares(sketch, edges)
        state = BinState(rule=rule, edges=edges, shares=shares.tolist(), rows=column.present)
    result.bins[name] = state
    return Variable(name, kind, (), state.edges, (), has_null)


def _why_refit(state: BinState, rule: BinRule, sketch: Sketch, rows: int) -> str | None:
    if state.rule != rule:
        return "its type or settings changed"
    if stability_index(np.array(state.shares), bin_shares(sketch, state.edges)) > MOVED_PSI:
        return "the data moved off them"
    if rows > OUTGROWN * state.rows:
        return f"there are over {OUTGROWN} times as many rows"
    return None


def _on_the_calendar(edges: tuple[float, ...], kind: ColumnType) -> tuple[float, ...]:
    """A database's "infinity" is a time that no calendar can name, and a date has no hours."""
    unit = DAY if kind == "date" else 1
    named = set()
    for edge in edges:
        within = min(max(edge, FIRST_DAY), LAST_DAY)
        named.add(within // unit * unit)
    return tuple(sorted(named))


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
