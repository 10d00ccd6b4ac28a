"""How far each column's contribution moves the log odds, from the counts alone.

Importance is the standard deviation of the contribution over the training rows. With more than two
classes, variances are averaged over the pairs of classes.
"""

from __future__ import annotations

import math

import numpy as np

from .additive import Tables
from .model import Model
from .schema import Floats, Ints
from .shares import share_out
from .text import TextFactor
from .weighted_text import WeightedText


def attribute_importance(model: Model) -> dict[int, float]:
    """The importance of each attribute that the model uses."""
    importance = {}
    for (attribute,), tables in share_out(model).groups.items():
        importance[attribute] = math.sqrt(_variance(model, attribute, tables))
    return importance


def text_importance(text: TextFactor, class_counts: Floats) -> float:
    """The importance of a text column, were its tokens to occur independently in each class, and
    a class's texts all of one length."""
    divisors = text.divisors(text.counts.sum(axis=0) / class_counts)
    means = np.zeros((len(class_counts), len(class_counts) - 1))
    within_classes = 0.0
    for label, rows in enumerate(class_counts):
        tokens = np.flatnonzero(text.counts[:, label])
        values = _values_in_class(text, tokens, label) / divisors[label]
        odds = (values[1:] - values[:1]).T  # (tokens, classes - 1)
        means[label] = text.counts[tokens, label] @ odds / rows
        within_classes += text.counts[tokens, label] @ _squares(odds) / class_counts.sum()
    return math.sqrt(within_classes + _spread(means, class_counts / class_counts.sum()))


def _values_in_class(text: TextFactor, tokens: Ints, label: int) -> Floats:
    """What tokens add in a row of this class, shaped (classes, tokens). A weighted text leaves the
    row's own count out, as in fitting, or every rare token would seem to tell its class."""
    if not isinstance(text, WeightedText):
        return text.log_values[:, tokens]
    counts = text.counts[tokens].T.copy()
    counts[label] = np.maximum(counts[label] - text.unit, 0)
    return np.asarray(text.values_of(counts) * (text.frequencies(counts) > 0))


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
