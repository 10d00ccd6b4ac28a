"""Explanations as columns and in words."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.counts import Scope
from tan_core.decision import class_index
from tan_core.explain import Explainer, Explanation
from tan_core.schema import Floats, Ints, Mask
from tan_core.text import TextFactor

from .predict import Encoded, Predictor


class Reasons:
    """Explains the class named in `toward`, or else each row's prediction.

    There is one contribution for each column. With `interactions`, what columns add only together
    is taken out of theirs and listed by itself.
    """

    def __init__(
        self, predictor: Predictor, toward: str | None, interactions: bool = False
    ) -> None:
        self.predictor = predictor
        self.model = predictor.model
        self.schema = predictor.model.schema
        self.explainer = Explainer(predictor.scorer, interactions)
        self.toward = None if toward is None else class_index(self.schema.target, toward)
        self.names = []  # of each contribution
        for group in self.explainer.groups:
            self.names.append(" & ".join(self.schema.names[attribute] for attribute in group))
        self.names += [text.name for text in self.model.texts]

    @property
    def width(self) -> int:
        """The cells that explaining takes for each row, which bounds the size of a batch."""
        return 2 * len(self.names)

    def explain(self, encoded: Encoded, probabilities: Floats) -> Explanation:
        """The contributions of a batch, as arrays."""
        toward = self.predictor.scorer.decide(probabilities)
        if self.toward is not None:
            toward = np.full(len(toward), self.toward)
        return self.explainer(encoded.codes, encoded.tokens, toward, encoded.numbers)

    def strongest(self, encoded: Encoded, probabilities: Floats, count: int) -> list[pa.Array]:
        """The words and value of the contributions that speak most for the class, strongest
        first. Null where a row has no more in its favour."""
        contributions = self.explain(encoded, probabilities).contributions
        rows = np.arange(contributions.shape[1])
        values = np.zeros((len(rows), max(len(contributions), 1)))  # a model may use no column
        values[:, : len(contributions)] = contributions.T
        columns = []
        for _ in range(count):
            groups = values.argmax(axis=1)
            best = values[rows, groups]
            columns.append(self._words(encoded, groups, best > 0))
            columns.append(pa.array(best, mask=best <= 0))
            values[rows, groups] = -np.inf
        return columns

    def long_form(self, encoded: Encoded, probabilities: Floats, first_row: int) -> pa.Table:
        """A row for each contribution; those of one input row add up to its `score`."""
        found = self.explain(encoded, probabilities)
        rows = len(found.score)
        labels = pa.array(self.schema.classes)
        parts = [("(baseline)", pa.repeat("baseline", rows), found.baseline)]
        for group, name in enumerate(self.names):
            words = self._words(encoded, np.full(rows, group), np.ones(rows, np.bool_))
            parts.append((name, words.cast(pa.string()), found.contributions[group]))
        tables = []
        for name, words, values in parts:
            columns = {
                "row": first_row + np.arange(rows),
                "columns": pa.repeat(name, rows),
                "reason": words,
                "contribution": values,
                "toward": labels.take(found.toward),
                "against": labels.take(found.against),
                "score": found.score,
            }
            tables.append(pa.table(columns))
        row_by_row = np.arange(rows * len(parts)).reshape(len(parts), rows).T.ravel()
        return pa.concat_tables(tables).take(row_by_row)

    def one_row(self, encoded: Encoded, row: int) -> dict[str, Any]:
        """Plain values, with the training counts behind each contribution, strongest first.

        The contribution of a text column has no counts, but lists the `tokens` that it adds up.
        """
        probabilities = self.predictor.probabilities(encoded)
        found = self.explain(encoded, probabilities)
        toward = int(found.toward[row])
        against = int(found.against[row])
        items: list[dict[str, Any]] = []
        for group, name in enumerate(self.names):
            levels = [int(encoded.codes[attribute, row]) for attribute in self._attributes(group)]
            item = {
                "column": name,
                "reason": self.explainer.words(group, levels),
                "value": float(found.contributions[group, row]),
                "counts": self._counts(self._attributes(group), levels),
            }
            items.append(item)
        text_items = items[len(self.explainer.groups) :]
        for item, text, tokens in zip(text_items, self.model.texts, encoded.tokens, strict=True):
            item["tokens"] = self._tokens(text, tokens.ids[tokens.rows == row], toward, against)
        classes = self.schema.classes
        return {
            "probabilities": self._by_class(probabilities[:, row]),
            "prediction": classes[self.predictor.scorer.decide(probabilities)[row]],
            "toward": classes[toward],
            "against": classes[against],
            "score": float(found.score[row]),
            "baseline": float(found.baseline[row]),
            "counts_are_weights": self.predictor.trained.counts_are_weights,
            "contributions": sorted(items, key=_size, reverse=True),
        }

    def _attributes(self, group: int) -> Scope:
        """Those that a contribution speaks of; none for a text column."""
        groups = self.explainer.groups
        return groups[group] if group < len(groups) else ()

    def _by_class(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.schema.classes, values.tolist(), strict=True))

    def _counts(self, attributes: Scope, levels: list[int]) -> dict[str, float] | None:
        """The training rows of each class at these levels, if all are observed. An imported
        network had none."""
        if not attributes or self.predictor.trained.lineage.imported_from:
            return None
        if attributes not in self.model.counts:  # an arc into a Gaussian attribute
            return None
        for attribute, level in zip(attributes, levels, strict=True):
            if level == self.schema.sizes[attribute]:
                return None
        return self._by_class(self.model.counts[attributes][tuple(levels)])

    def _tokens(
        self, text: TextFactor, ids: Ints, toward: int, against: int
    ) -> list[dict[str, Any]]:
        """Each known token's part of a text's contribution, strongest first."""
        (divisor,) = text.divisors(np.array([len(ids)]))
        items = []
        for token, times in zip(*np.unique(ids, return_counts=True), strict=True):
            ratio = text.log_values[toward, token] - text.log_values[against, token]
            item = {
                "reason": f'{text.name} has "{text.vocabulary[token]}"',
                "value": float(times * ratio / divisor),
                "counts": self._by_class(text.counts[token]),
            }
            items.append(item)
        return sorted(items, key=_size, reverse=True)

    def _words(self, encoded: Encoded, groups: Ints, shown: Mask) -> pa.Array:
        """For each row, its group's subject in words. Each distinct phrase is written once."""
        indices = np.zeros(len(groups), np.int32)
        phrases: list[str] = []
        for group in np.flatnonzero(np.bincount(groups[shown])).tolist():
            rows = np.flatnonzero(shown & (groups == group))
            attributes = self._attributes(group)
            shape = [self.schema.sizes[attribute] + 1 for attribute in attributes]
            cells = np.zeros(len(rows), np.intp)
            for attribute, size in zip(attributes, shape, strict=True):
                cells = cells * size + encoded.codes[attribute].take(rows)
            is_met = np.bincount(cells) > 0
            indices[rows] = len(phrases) + (np.cumsum(is_met) - 1).take(cells)
            for cell in np.flatnonzero(is_met).tolist():
                levels = [int(level) for level in np.unravel_index(cell, shape)]
                phrases.append(self.explainer.words(group, levels))
        dictionary = pa.array(phrases, pa.string())
        return pa.DictionaryArray.from_arrays(indices, dictionary, mask=~shown, safe=False)


def _size(item: dict[str, Any]) -> float:
    return float(abs(item["value"]))
