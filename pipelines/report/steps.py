"""One row's score as a waterfall: from the baseline, by each contribution, to the total."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

SHOWN_STEPS = 15  # the weaker contributions share a line


@dataclass(frozen=True)
class Step:
    """A line of the waterfall. Its bar's place is in shares of the full width."""

    name: str
    value: float
    left: float
    width: float


def score_steps(row: Mapping[str, Any]) -> list[Step]:
    """From an explanation of one row. The last step is the score, which the others add up to."""
    steps = [("baseline", row["baseline"])]
    for contribution in row["contributions"][:SHOWN_STEPS]:
        steps.append((contribution["reason"], contribution["value"]))
    rest = row["contributions"][SHOWN_STEPS:]
    if rest:
        steps.append((f"{len(rest)} more", sum(each["value"] for each in rest)))
    totals = list(accumulate((value for _, value in steps), initial=0.0))
    low = min(totals)
    span = (max(totals) - low) or 1.0
    starts = [*totals[:-1], 0.0]
    steps.append(("score", row["score"]))
    placed = []
    for (name, value), start in zip(steps, starts, strict=True):
        left = min(start, start + value) - low
        placed.append(Step(name, value, left / span, abs(value) / span))
    return placed
