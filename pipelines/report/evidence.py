"""The training rows behind each column: its levels, and their classes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tan_core.schema import Floats

from ..registry.trained import Trained
from .charts import GREY, PALETTE

SHOWN_LEVELS = 20  # of a categorical column; the rarer ones share a line


@dataclass(frozen=True)
class Level:
    """One line of a column's table."""

    name: str
    rows: float
    shown_class: str  # of two classes the positive one, and otherwise the level's commonest
    shown_rows: float
    bars: list[tuple[str, float]]  # the colour of each piece, and its share of the full width


@dataclass(frozen=True)
class ColumnEvidence:
    """A column's table. With two classes, `usual` is where the overall share lies on its bars."""

    name: str
    levels: list[Level]
    usual: float | None


def class_colours(trained: Trained) -> list[str]:
    """A colour for each class. Once the palette is used up, the rarer classes share grey."""
    colours = [GREY] * len(trained.model.class_counts)
    commonest_first = np.argsort(-trained.model.class_counts, kind="stable")
    for label, colour in zip(commonest_first, PALETTE, strict=False):
        colours[label] = colour
    return colours


def column_evidence(trained: Trained, attribute: int) -> ColumnEvidence:
    """The classes of the training rows at each level of an attribute."""
    schema = trained.model.schema
    positive = trained.positive
    names, counts = _levels(trained, attribute)
    shares = counts / counts.sum(axis=1, keepdims=True)
    colours = class_colours(trained)
    usual = None
    if positive is not None:
        longest = shares[:, positive].max() or 1  # fills the width, so a rare class's bars show
        shares /= longest
        usual = counts[:, positive].sum() / counts.sum() / longest
    levels = []
    for name, own, widths in zip(names, counts, shares, strict=True):
        if positive is None:
            shown = int(own.argmax())
            bars = _stacked(colours, widths)
        else:
            shown = positive
            bars = [(PALETTE[0], widths[positive])]
        levels.append(Level(name, own.sum(), schema.classes[shown], own[shown], bars))
    return ColumnEvidence(schema.names[attribute], levels, usual)


def _levels(trained: Trained, attribute: int) -> tuple[list[str], Floats]:
    """Names, and counts shaped (levels, classes): bins in order, or else the commonest first."""
    variable = trained.model.schema.variables[attribute]
    counts = trained.evidence.counts[0][(attribute,)]
    rows = counts.sum(axis=1)
    order = np.arange(variable.size) if variable.bins else np.argsort(-rows, kind="stable")
    order = order[rows[order] > 0]
    names = [variable.labels[level] or "(missing)" for level in order]
    counts = counts[order]
    if variable.bins or len(order) <= SHOWN_LEVELS:
        return names, counts
    apart = SHOWN_LEVELS - 1
    names[apart:] = [f"({len(order) - apart:,} others)"]
    return names, np.vstack([counts[:apart], counts[apart:].sum(axis=0)])


def _stacked(colours: list[str], shares: Floats) -> list[tuple[str, float]]:
    by_colour = dict.fromkeys([*PALETTE, GREY], 0.0)
    for label in np.flatnonzero(shares):
        by_colour[colours[label]] += shares[label]
    return [(colour, share) for colour, share in by_colour.items() if share]
