"""Which of a time's range and calendar parts help on later rows.

Every future row falls in the range's last bin, so what the range gains on the training rows says
nothing. Instead its bins are joined into periods, and each is predicted from those before it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from .counts import Counts
from .information import entropy, mutual_information
from .schema import TEMPORAL, Floats

PERIODS = 12  # of about equal rows
# The rows that a level's class shares are drawn toward the usual ones with.
STRENGTH = 20.0
# In nats over all later periods. Chance alone seldom gains as much.
LEAST_GAIN = 2.0
STRONG_SHARE = 0.05  # of the class's entropy
FOLLOWING = 0.25  # of a column's entropy that a time's bins remove, if it is a field of that time
_FIELD_NAME = re.compile(r"(?i)(^|[\W_])(year|quarter|month|week|day)$")


def unhelpful(counts: Counts, wanted: Collection[str]) -> dict[int, str]:
    """The attributes to leave out, each with the reason. None of the `wanted` is among them."""
    schema = counts.schema
    parts = defaultdict(list)
    for attribute, variable in enumerate(schema.variables):
        if variable.part:
            parts[schema.node(variable.column)].append(attribute)
    fields = []
    for attribute, variable in enumerate(schema.variables):
        is_field = variable.column == variable.name and variable.type not in TEMPORAL
        if is_field and _FIELD_NAME.search(variable.name) and variable.name not in wanted:
            fields.append(attribute)
    counts.fetch((whole, other) for whole, own in parts.items() for other in (*own, *fields))
    left_out: dict[int, str] = {}
    for whole, own in parts.items():
        left_out |= _of_one_time(counts, whole, own, fields)
    if len(left_out) == len(schema.variables):
        return {part: left_out[part] for own in parts.values() for part in own}
    return left_out


def _of_one_time(
    counts: Counts, whole: int, parts: Sequence[int], fields: Sequence[int]
) -> dict[int, str]:
    time = counts.schema.variables[whole]
    if not counts[(whole,)][: time.bins].any():  # a bag may have drawn only its nulls
        return dict.fromkeys([whole, *parts], "always null")
    left_out = {}
    kept = []
    for part in parts:
        if _part_gain(_by_period(counts[(whole, part)][: time.bins])) < LEAST_GAIN:
            left_out[part] = "does not help on later rows"
        else:
            kept.append(str(counts.schema.variables[part].part))
    periods = _by_period(counts[(whole,)][: time.bins])
    if _range_helps(periods) or (_is_strong(periods) and not kept):
        return left_out
    left_out[whole] = "its range does not help on later rows"
    if kept:
        left_out[whole] += f", unlike its {' and '.join(kept)}"
    # A month and a day in columns of their own would bring the range back.
    for field in fields:
        table = counts[(whole, field)][: time.bins]
        together = table.sum(axis=-1)
        follows_time = mutual_information(together) > FOLLOWING * entropy(together.sum(axis=0))
        if follows_time and _part_gain(_by_period(table)) < LEAST_GAIN:
            left_out[field] = f"follows {time.name}, and does not help on later rows"
    return left_out


def _by_period(table: Floats) -> Floats:
    """Counts shaped (bin, ...) with narrow bins joined. Those were cut where the class changed,
    and that one day is like the next says nothing about the months in which a model serves."""
    rows = table.reshape(len(table), -1).sum(axis=1)
    middles = (np.cumsum(rows) - rows / 2) / rows.sum()
    periods = np.floor(middles * PERIODS)
    return np.add.reduceat(table, np.flatnonzero(np.diff(periods, prepend=-1)), axis=0)


def _part_gain(table: Floats) -> float:
    """From counts shaped (period, level, class). Each period's own class shares are taken as
    known, so that a part cannot gain by standing in for the period."""
    usual = _usual_shares(table.sum(axis=(0, 1)))
    by_period = _shares(table.sum(axis=1), usual)[:, None]
    expected = table.sum(axis=2, keepdims=True) * by_period
    found_before = np.cumsum(table, axis=0)[:-1] + STRENGTH * usual
    expected_before = np.cumsum(expected, axis=0)[:-1] + STRENGTH * usual
    predicted = by_period[1:] * found_before / expected_before
    predicted /= predicted.sum(axis=2, keepdims=True)
    return float((table[1:] * np.log(predicted / by_period[1:])).sum())


def _range_helps(table: Floats) -> bool:
    """From counts shaped (period, class): whether the latest period predicts the next better than
    all periods so far do, by more than the gains of single periods vary."""
    so_far = _shares(np.cumsum(table, axis=0), _usual_shares(table.sum(axis=0)))
    latest = _shares(table, so_far)
    gains = (table[2:] * np.log(latest / so_far)[1:-1]).sum(axis=1)
    return bool(gains.sum() > np.sqrt((gains**2).sum()))


def _is_strong(table: Floats) -> bool:
    """Whether a range says too much to be given up for nothing, as when all changed at its end."""
    rows = table.sum()
    chance = (table.shape[0] - 1) * (table.shape[1] - 1) / rows  # twice what noise gives
    return bool(mutual_information(table) - chance > STRONG_SHARE * entropy(table.sum(axis=0)))


def _usual_shares(class_counts: Floats) -> Floats:
    return np.asarray((class_counts + 1) / (class_counts + 1).sum())


def _shares(counts: Floats, usual: Floats) -> Floats:
    return np.asarray((counts + STRENGTH * usual) / (counts.sum(axis=-1, keepdims=True) + STRENGTH))
