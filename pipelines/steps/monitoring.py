"""What scoring records about each partition: unseen values, nulls and drift, all from counts."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from tan_core.errors import TanError
from tan_core.inference import Scorer
from tan_core.information import stability_index
from tan_core.sample import Sample, draw
from tan_core.schema import Floats, Ints

from ..data.columns import count_codes
from ..store.trained import Trained

REFERENCE_PER_CLASS = 2000
GUARDED_ROWS = 50  # among fewer, a high share of unseen values may be chance
RARE_SHARE = 0.01


def headline(probabilities: Floats) -> Floats:
    """The one number whose drift is watched: the second class's probability, or the highest."""
    return probabilities[1] if len(probabilities) == 2 else probabilities.max(axis=0)


def score_reference(trained: Trained, pool: Sample) -> dict[str, list[float]] | None:
    """The deciles of the headline score on training rows. Sampled rows keep no text."""
    model = trained.model
    if model.texts or not len(pool):
        return None
    per_class = max(
        min(REFERENCE_PER_CLASS, 4 * REFERENCE_PER_CLASS // len(model.class_counts)), 20
    )
    sample = draw(pool, model.class_counts, per_class)
    scores = headline(Scorer(model).probabilities(sample.codes))
    deciles = np.quantile(
        scores, np.arange(1, 10) / 10, weights=sample.weights, method="inverted_cdf"
    )
    edges = np.unique(deciles * (1 + 1e-12))
    shares = np.bincount(np.searchsorted(edges, scores), sample.weights, len(edges) + 1)
    return {"edges": edges.tolist(), "shares": (shares / shares.sum()).tolist()}


@dataclass
class Observed:
    """Counts of scored rows. They add up over batches."""

    rows: int
    unseen: Ints  # by attribute
    levels: dict[int, Floats]  # by attribute, with the unobserved last
    scores: Floats  # by decile of the reference

    @classmethod
    def of(cls, trained: Trained, codes: Ints, unseen: Ints, probabilities: Floats) -> Observed:
        sizes, rows = trained.model.schema.sizes, codes.shape[1]
        levels = {a: count_codes(codes[a], sizes[a] + 1) for a in trained.model.used}
        scores, reference = headline(probabilities), trained.summary.get("score_reference")
        above = [np.count_nonzero(scores > edge) for edge in (reference or {}).get("edges", ())]
        return cls(rows, unseen, levels, -np.diff([rows, *above, 0.0]))

    def add(self, other: Observed) -> None:
        self.rows += other.rows
        self.unseen = self.unseen + other.unseen
        self.scores += other.scores
        for attribute, counts in other.levels.items():
            self.levels[attribute] += counts

    def describe(self, trained: Trained, partition_columns: Collection[str]) -> dict[str, Any]:
        """Plain values. A column that must move with time or partition is marked `is_calendar`."""
        features = {}
        for attribute, counts in self.levels.items() if self.rows else ():
            variable, unseen = (
                trained.model.schema.variables[attribute],
                int(self.unseen[attribute]),
            )
            expected = np.append(trained.level_counts[attribute], 0.0)
            nulls = counts[variable.null_code] - (0 if variable.has_null else unseen)
            rare = (
                expected < RARE_SHARE * expected.sum()
            )  # together, or noise would swamp the index
            before, now = (np.append(each[~rare], each[rare].sum()) for each in (expected, counts))
            features[variable.name] = {
                "unseen": unseen,
                "unseen_rate": unseen / self.rows,
                "null_rate": float(nulls / self.rows),
                "psi": stability_index(before, now),
                "is_calendar": variable.name in partition_columns
                or variable.type in ("date", "timestamp"),
            }
        reference = trained.summary.get("score_reference") if self.rows else None
        score_psi = reference and stability_index(np.array(reference["shares"]), self.scores)
        return {"rows": self.rows, "score_psi": score_psi, "features": features}


def refuse_mostly_unseen(
    trained: Trained, unseen: Ints, rows: int, limit: float, exempt: Collection[str] = ()
) -> None:
    """Allows for columns that kept showing new values in training, and ignores constant ones."""
    for attribute in np.flatnonzero(unseen > limit * rows) if rows >= GUARDED_ROWS else ():
        variable, counts = (
            trained.model.schema.variables[attribute],
            trained.level_counts[attribute],
        )
        usual = min((np.count_nonzero(counts == 1) + len(variable.pooled)) / counts.sum(), 1)
        share = unseen[attribute] / rows
        if (
            variable.name not in exempt
            and variable.size > 1
            and share > usual + limit * (1 - usual)
        ):
            known = ", ".join(map(repr, variable.values[:5]))
            raise TanError(
                f"{share:.0%} of column {variable.name!r} is values never seen in training, where "
                f"it held {known}: were its codes renamed, or is this the wrong file? Retrain, or "
                "set max_unseen to 1 to score anyway"
            )
