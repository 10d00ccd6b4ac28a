"""Which of a time's range and calendar parts help on later rows.

Every future row falls in the range's last bin, so what the range gains on the training rows says
nothing. Instead its bins are taken for periods, and each is predicted from those before it.
"""

from __future__ import annotations

import numpy as np

from .counts import Counts
from .information import entropy, mutual_information
from .schema import Floats

# The rows that a level's class shares are drawn toward the usual ones with.
STRENGTH = 20.0
# In nats over all later periods. Chance alone seldom gains as much.
LEAST_GAIN = 2.0
STRONG_SHARE = 0.05  # of the class's entropy


def unhelpful(counts: Counts) -> dict[int, str]:
    """The ranges and parts to leave out, each with the reason."""
    schema = counts.schema
    ranges = {}
    for attribute, variable in enumerate(schema.variables):
        if variable.part:
            ranges[attribute] = schema.node(variable.column)
    counts.fetch((whole, part) for part, whole in ranges.items())
    left_out = {}
    for part, whole in ranges.items():
        periods = schema.variables[whole].bins
        table = counts[(whole, part)][:periods, : schema.variables[part].bins]
        if _part_gain(table) < LEAST_GAIN:
            left_out[part] = "does not help on later rows"
    for whole in set(ranges.values()):
        kept = [part for part in ranges if ranges[part] == whole and part not in left_out]
        table = counts[(whole,)][: schema.variables[whole].bins]
        if not _range_helps(table) and (kept or not _is_strong(table)):
            left_out[whole] = "its range does not help on later rows"
            if kept:
                parts = [str(schema.variables[part].part) for part in kept]
                left_out[whole] += f", unlike its {' and '.join(parts)}"
    if len(left_out) == len(schema.variables):
        return {part: left_out[part] for part in ranges}
    return left_out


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
