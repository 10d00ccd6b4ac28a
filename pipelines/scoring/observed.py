"""What scoring counts in each partition: levels, unseen values and the spread of the scores."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tan_core.inference import Scorer
from tan_core.lookup import softmax
from tan_core.model import Model
from tan_core.sample import Sample, draw
from tan_core.schema import Floats, Ints
from tan_core.text_terms import held_out_terms
from tan_core.weighted_text import WeightedText

from ..registry.records import ScoreReference
from ..registry.trained import Trained
from ..sources.arrays import count_codes
from .drift import drift_index
from .record import ColumnDrift

# Deciles from a few thousand rows are off by less than any drift worth a look.
REFERENCE_PER_CLASS = 2000
REFERENCE_ROWS = 4 * REFERENCE_PER_CLASS
FEWEST_PER_CLASS = 20
RARE_SHARE = 0.01  # levels under this share of training count as one, or noise would swamp PSI


def headline(probabilities: Floats) -> Floats:
    """The one number whose drift is watched: the second class's probability, or the highest."""
    return probabilities[1] if len(probabilities) == 2 else probabilities.max(axis=0)


def decile_edges(trained: Trained) -> list[float]:
    """Where the headline scores of the training rows were cut into tenths, if they were."""
    reference = trained.summary.score_reference
    return reference.edges if reference else []


def score_reference(model: Model, pool: Sample) -> ScoreReference | None:
    """The deciles of the headline score on training rows. Unweighted text gives none."""
    texts = [text for text in model.texts if isinstance(text, WeightedText)]
    if len(texts) < len(model.texts) or not len(pool):
        return None
    per_class = min(REFERENCE_PER_CLASS, REFERENCE_ROWS // len(model.class_counts))
    sample = draw(pool, model.class_counts, max(per_class, FEWEST_PER_CLASS))
    scores = headline(_probabilities(model, texts, sample))
    tenths = np.arange(1, 10) / 10
    deciles = np.quantile(scores, tenths, weights=sample.weights, method="inverted_cdf")
    edges = np.unique(deciles * (1 + 1e-12))  # a score equal to a decile but for rounding is below
    counts = np.bincount(np.searchsorted(edges, scores), sample.weights, len(edges) + 1)
    return ScoreReference(edges=edges.tolist(), shares=(counts / counts.sum()).tolist())


def _probabilities(model: Model, texts: Sequence[WeightedText], sample: Sample) -> Floats:
    """Of sampled rows. Each row's own tokens are left out, so that it scores as a new one would."""
    if not texts:
        return Scorer(model).probabilities(sample.codes)
    scores = np.array(Scorer(replace(model, texts=())).log_scores(sample.codes), order="C")
    weights = np.concatenate([text.weights for text in texts])
    scores[1:] += np.einsum("f,fkn->kn", weights, held_out_terms(texts, sample, model.schema))
    return softmax(scores)


class Observed:
    """Counts of scored rows. They start at zero, and add up over batches."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        sizes = trained.model.schema.sizes
        self._edges = decile_edges(trained)
        self.rows = 0
        self.unseen: Ints = np.zeros(len(sizes), np.int64)  # by attribute
        self._levels = {a: np.zeros(sizes[a] + 1) for a in trained.model.used}  # unobserved last
        self._above = np.zeros(len(self._edges))  # the scores above each decile

    @classmethod
    def of(cls, trained: Trained, codes: Ints, unseen: Ints, probabilities: Floats) -> Observed:
        """The counts of one batch."""
        observed = cls(trained)
        observed.rows = codes.shape[1]
        observed.unseen = unseen
        for attribute, counts in observed._levels.items():
            counts += count_codes(codes[attribute], len(counts))
        scores = headline(probabilities)
        observed._above += [np.count_nonzero(scores > edge) for edge in observed._edges]
        return observed

    @classmethod
    def of_counts(cls, trained: Trained, levels: Sequence[Ints], by_decile: Ints) -> Observed:
        """From counts that a database took. `levels` has an array for each attribute in use: its
        rows by level, then its nulls that have no level, then its unseen values."""
        observed = cls(trained)
        observed.rows = int(by_decile.sum())
        for attribute, counts in zip(trained.model.used, levels, strict=True):
            observed.unseen[attribute] = counts[-1]
            observed._levels[attribute] += counts[:-1]
            observed._levels[attribute][-1] += counts[-1]
        observed._above += observed.rows - np.cumsum(by_decile)[:-1]
        return observed

    def add(self, other: Observed) -> None:
        """Take in another batch's counts."""
        self.rows += other.rows
        self.unseen = self.unseen + other.unseen
        self._above += other._above
        for attribute, counts in other._levels.items():
            self._levels[attribute] += counts

    def nulls(self, attribute: int) -> float:
        """Without a null level, nulls are unobserved just as unseen values are."""
        variable = self._trained.model.schema.variables[attribute]
        at_null_code = float(self._levels[attribute][variable.null_code])
        return at_null_code if variable.has_null else at_null_code - self.unseen[attribute]

    def score_psi(self) -> float | None:
        """The drift of the headline score, if the model has a reference for it."""
        reference = self._trained.summary.score_reference
        if reference is None:
            return None
        by_decile = -np.diff([self.rows, *self._above, 0.0])
        sampled = min(self._trained.summary.rows, REFERENCE_ROWS)
        return drift_index(np.array(reference.shares), sampled, by_decile)

    def columns(self, partition_columns: Collection[str]) -> dict[str, ColumnDrift]:
        """The drift of each column that the model reads."""
        drifts = {}
        for attribute, counts in self._levels.items():
            variable = self._trained.model.schema.variables[attribute]
            expected = np.append(self._trained.level_counts[attribute], 0.0)
            is_rare = expected < RARE_SHARE * expected.sum()
            before = np.append(expected[~is_rare], expected[is_rare].sum())
            now = np.append(counts[~is_rare], counts[is_rare].sum())
            unseen = int(self.unseen[attribute])
            is_date = variable.type in ("date", "timestamp")
            drifts[variable.name] = ColumnDrift(
                unseen=unseen,
                unseen_rate=unseen / self.rows,
                null_rate=self.nulls(attribute) / self.rows,
                psi=drift_index(before, self._trained.summary.rows, now),
                is_calendar=is_date or variable.name in partition_columns,
            )
        return drifts
