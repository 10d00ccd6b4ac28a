"""Stopping rows that are so unlike the training rows that the feed must be broken."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from tan_core.errors import TanError
from tan_core.schema import Ints

from ..registry.trained import Trained
from .observed import Observed

GUARDED_ROWS = 50  # among fewer, a high share of unseen values or nulls may be chance
SHOWN_VALUES = 5


def refuse_mostly_unseen(
    trained: Trained, unseen: Ints, rows: int, limit: float, exempt: Collection[str] = ()
) -> None:
    """Allows for columns that kept showing new values in training, and ignores constant ones."""
    for attribute in _guarded(trained, rows, exempt):
        if unseen[attribute] <= limit * rows:
            continue
        variable = trained.model.schema.variables[attribute]
        counts = trained.level_counts[attribute]
        # Good and Turing's estimate: values met once are as common as values never met.
        usual = (np.count_nonzero(counts == 1) + len(variable.pooled)) / counts.sum()
        share = unseen[attribute] / rows
        if _is_far_above(share, usual, limit):
            known = ", ".join(map(repr, variable.values[:SHOWN_VALUES]))
            raise TanError(
                f"{share:.0%} of column {variable.name!r} is values never seen in training, where "
                f"it held {known}: were its codes renamed, or is this the wrong file? Retrain, or "
                "set max_unseen to 1 to score anyway"
            )


def refuse_mostly_null(
    trained: Trained, observed: Observed, limit: float, exempt: Collection[str] = ()
) -> None:
    """Allows for the share of each column that was null in training."""
    for attribute in _guarded(trained, observed.rows, exempt):
        variable = trained.model.schema.variables[attribute]
        counts = trained.level_counts[attribute]
        usual = counts[variable.null_code] / counts.sum() if variable.has_null else 0.0
        share = observed.nulls(attribute) / observed.rows
        chance = 2 * math.sqrt(share * (1 - share) / observed.rows)  # two standard errors
        if share - chance > usual + limit:
            raise TanError(
                f"{share:.0%} of column {variable.name!r} is null, against {usual:.0%} in "
                "training: has its feed failed? Set max_unseen to 1 to score anyway"
            )


def _guarded(trained: Trained, rows: int, exempt: Collection[str]) -> list[int]:
    if rows < GUARDED_ROWS:
        return []
    variables = trained.model.schema.variables
    return [
        attribute
        for attribute in trained.model.used
        if variables[attribute].size > 1 and variables[attribute].column not in exempt
    ]


def _is_far_above(share: float, usual: float, limit: float) -> bool:
    """Whether over `limit` of the rows that used to be known are not."""
    usual = min(usual, 1)
    return share > usual + limit * (1 - usual)
