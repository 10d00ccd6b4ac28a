"""Telling rows that were copied or weighted from rows that are equal by chance.

A copy is no further evidence. Were it taken for that, each row would vouch for itself when the
weights are fitted, and the finest tables would win.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .sample import Sample, draw, patterns_per_class
from .schema import Floats, Schema

RESAMPLED_UNIT = 2.0  # how often a bootstrap replicate holds a row, as seen from one of its copies
HEAVIEST_RESAMPLED_ROW = 4.0  # few rows are drawn more often
# Up to this many times its class's usual count, a pattern is taken for one row that weighs more.
HEAVIEST_ROW = 8
DECIMALS = 9  # a count that is 1 but for rounding is 1

# A text column of up to this many distinct texts is one more attribute in which rows can differ.
# One with more is free text, and counts as enough attributes to make a repeat unlikely.
FEW_TEXTS = 25
ATTRIBUTES_OF_FREE_TEXT = 5


@dataclass(frozen=True)
class Independence:
    """What the counts of a sample are worth."""

    unit: float  # the count that one independent row adds
    own: Floats  # for each pattern, the count that one of its rows adds


def independence(sample: Sample, schema: Schema, resampled: bool = False) -> Independence:
    """Every row adds 1, unless rows were copied or weighted. `resampled` is as for `learn`."""
    if resampled:
        return Independence(RESAMPLED_UNIT, np.minimum(sample.copies, HEAVIEST_RESAMPLED_ROW))
    usual = np.ones(schema.target.size)
    for label in np.unique(sample.labels):
        usual[label] = np.median(sample.copies[sample.labels == label]).round(DECIMALS)
    if (usual == 1).all():
        return Independence(1.0, np.minimum(sample.copies, 1))
    heaviest = np.where(usual == 1, 1, HEAVIEST_ROW * usual)
    if not _are_single_rows(sample, schema):
        usual = np.minimum(usual, 1)
        heaviest = np.minimum(heaviest, 1)
    # Each class counts by its weight, so a rare class that was copied up to balance sets the unit.
    unit = np.average(usual[sample.labels], weights=sample.weights)
    return Independence(float(unit), np.minimum(sample.copies, heaviest[sample.labels]))


def usual_copies(pool: Sample, class_counts: Floats, schema: Schema) -> float:
    """How often the rows repeat, as seen from one of their copies; 1 if they are independent."""
    if pool.copies.max(initial=0) <= 1:
        return 1.0
    sample = draw(pool, class_counts, patterns_per_class(schema))
    own = independence(sample, schema).own
    return max(float(np.average(own, weights=sample.weights).round(DECIMALS)), 1.0)


def _are_single_rows(sample: Sample, schema: Schema) -> bool:
    """Whether each pattern is likely one row: far more patterns were possible, no single attribute
    explains them, and they seldom occur in two classes."""
    distinct = len(np.unique(sample.hashes))
    sizes = [*schema.sizes, *_text_sizes(sample)]
    # Each test has a margin, because taking real repeats for copies would waste their evidence.
    could_differ = distinct < math.prod(sizes) // 4
    beyond_one_attribute = distinct > 2 * max(sizes, default=1)
    agree_on_class = len(sample) < 1.25 * distinct
    return could_differ and beyond_one_attribute and agree_on_class


def _text_sizes(sample: Sample) -> list[int]:
    """The numbers of levels of attributes that would tell rows apart as well as their texts do."""
    if sample.texts is None:
        return []
    sizes = []
    for texts in sample.texts:
        distinct = len(set(texts))
        if distinct <= FEW_TEXTS:
            sizes.append(distinct)
        else:
            sizes += [FEW_TEXTS] * ATTRIBUTES_OF_FREE_TEXT
    return sizes
