"""How far each column's contribution moves the log odds, from the counts alone.

Importance is the standard deviation of the contribution over the training rows. With more than two
classes, variances are averaged over the pairs of classes.
"""

from __future__ import annotations

import math

import numpy as np

from .additive import Tables
from .model import Model
from .schema import Floats
from .shares import share_out
from .text import TextFactor


def attribute_importance(model: Model) -> dict[int, float]:
    """The importance of each attribute that the model uses."""
    importance = {}
    for (attribute,), tables in share_out(model).groups.items():
        importance[attribute] = math.sqrt(_variance(model, attribute, tables))
    return importance


def text_importance(text: TextFactor, class_counts: Floats) -> float:
    """The importance of a text column, were its tokens to occur independently in each class."""
    ratios = (text.log_values[1:] - text.log_values[:1]).T  # (tokens, classes - 1)
    rows = class_counts.sum()
    within_classes = text.counts.sum(axis=1) @ _squares(ratios) / rows
    means = text.counts.T @ ratios / class_counts[:, None]
    between_classes = _spread(means, class_counts / rows)
    return math.sqrt(within_classes + between_classes)


def _variance(model: Model, attribute: int, tables: Tables) -> float:
    """The variance between the attribute's levels is exact. Within a level, the tables are taken
    to vary independently, because no count table joins them all."""
    level_rows = model.level_counts[attribute]
    level_means = np.zeros((len(level_rows), len(model.class_counts) - 1))
    within_levels = 0.0
    for scope, table in tables.items():
        axis = scope.index(attribute)
        rows = np.moveaxis(model.counts[scope].sum(axis=-1), axis, 0).reshape(len(level_rows), -1)
        values = np.moveaxis(table, axis, 0).reshape(*rows.shape, -1)
        totals = np.einsum("lc,lck->lk", rows, values)
        means = totals / np.where(level_rows > 0, level_rows, 1)[:, None]
        level_means += means
        within_levels += (rows * _squares(values - means[:, None])).sum() / rows.sum()
    return _spread(level_means, level_rows / level_rows.sum()) + within_levels


def _spread(odds: Floats, shares: Floats) -> float:
    """The variance of log odds shaped (cases, classes - 1), where cases have these shares."""
    return float(shares @ _squares(odds - shares @ odds))


def _squares(odds: Floats) -> Floats:
    """From log odds against class 0, the mean square of the log odds of every pair of classes."""
    first_class = np.zeros((*odds.shape[:-1], 1))
    logs = np.concatenate([first_class, odds], axis=-1)
    return np.asarray(2 * logs.var(axis=-1, ddof=1))
