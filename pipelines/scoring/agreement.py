"""When a stored score counts as the one that a version gives now."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..databases.syntax import Syntax
from ..registry.trained import Trained

ACROSS_MACHINES = 1e-9  # another machine's `exp` may round differently
ACROSS_ENGINES = 1e-6  # how closely a model in SQL is promised to agree with tan's own scoring


@dataclass(frozen=True)
class Comparison:
    """How many stored rows were compared, and how many of those the version does not give."""

    rows: int
    differing: int
    examples: list[dict[str, Any]]
    source_rows: int


def same_prediction(
    trained: Trained, syntax: Syntax, stored: str, fresh: str, probabilities: Sequence[str]
) -> str:
    """SQL for whether two predictions, as text, are equal or so close that rounding chose."""
    model = trained.model
    gains = np.eye(len(probabilities)) if model.costs is None else -model.costs
    gains = gains / (np.abs(gains).max() or 1)
    cases = []
    for predicted, label in enumerate(model.schema.classes):
        terms = ["0"]
        for actual in np.flatnonzero(gains[:, predicted]).tolist():
            terms.append(f"{probabilities[actual]} * ({syntax.number(gains[actual, predicted])})")
        cases.append(f"WHEN {syntax.literal(label)} THEN {' + '.join(terms)}")
    merits = " ".join(cases)
    gap = f"abs(CASE {stored} {merits} END - CASE {fresh} {merits} END)"
    return f"({stored} = {fresh} OR {gap} <= {ACROSS_MACHINES})"


def sorting_key(probabilities: Sequence[str], syntax: Syntax) -> str:
    """SQL for a blend of probabilities, by which rows that no key tells apart are paired off.

    Sorting by one probability after another would let rounding in the first decide the order.
    Square roots make it unlikely that two rows with other scores get the same blend.
    """
    terms = []
    for position, probability in enumerate(probabilities):
        terms.append(f"{probability} * {syntax.number(math.sqrt(position))}")
    return " + ".join(terms)
