"""Explanations as columns and in words."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.decision import class_index
from tan_core.explain import Explainer, Explanation
from tan_core.schema import Floats

from .predict import Encoded, Predictor

REMAINDER = "summing out and mixing"


class Reasons:
    """Explains the class named in `toward`, or else each row's prediction."""

    def __init__(self, predictor: Predictor, toward: str | None) -> None:
        self.predictor, self.schema = predictor, predictor.model.schema
        self.explainer = Explainer(predictor.scorer)
        self.toward = None if toward is None else class_index(self.schema.target, toward)

    @property
    def width(self) -> int:
        """The cells that explaining takes for each row, which bounds the size of a batch."""
        return 2 * len(self.explainer.groups)

    @property
    def group_names(self) -> list[str]:
        joined = (
            " & ".join(self.schema.names[a] for a in group) for group in self.explainer.groups
        )
        return [*joined, *(text.name for text in self.predictor.model.texts)]

    def explain(self, encoded: Encoded, probabilities: Floats) -> Explanation:
        toward = self.predictor.scorer.decide(probabilities)
        if self.toward is not None:
            toward = np.full(len(toward), self.toward)
        return self.explainer(encoded.codes, encoded.tokens, toward)

    def strongest(self, encoded: Encoded, probabilities: Floats, count: int) -> list[pa.Array]:
        """The words and value of the contributions that speak most for the class, strongest
        first. Null where a row has no more in its favour."""
        values = np.ascontiguousarray(self.explain(encoded, probabilities).contributions.T)
        rows, columns = np.arange(len(values)), []
        for _ in range(count):
            groups = values.argmax(axis=1) if values.size else rows * 0
            best = values[rows, groups] if values.size else np.zeros(len(rows))
            columns += [self._words(encoded, groups, best > 0), pa.array(best, mask=best <= 0)]
            values[rows[: values.size], groups[: values.size]] = -np.inf
        return columns

    def long_form(self, encoded: Encoded, probabilities: Floats, first_row: int) -> pa.Table:
        """A row for each contribution; those of one input row add up to its `score`."""
        found = self.explain(encoded, probabilities)
        rows, labels = np.arange(len(found.score)), pa.array(self.schema.classes)
        everywhere = np.ones(len(rows), np.bool_)
        parts = [("(baseline)", pa.repeat("baseline", len(rows)), found.baseline)]
        for group, name in enumerate(self.group_names):
            words = self._words(encoded, np.full(len(rows), group), everywhere)
            parts.append((name, words.cast(pa.string()), found.contributions[group]))
        if found.remainder.any():
            parts.append(("(remainder)", pa.repeat(REMAINDER, len(rows)), found.remainder))
        shared = {
            "toward": labels.take(found.toward),
            "against": labels.take(found.against),
            "score": found.score,
        }
        tables = [
            pa.table(
                {
                    "row": rows + first_row,
                    "columns": pa.repeat(name, len(rows)),
                    "reason": words,
                    "contribution": values,
                }
                | shared
            )
            for name, words, values in parts
        ]
        return pa.concat_tables(tables).take(
            np.arange(len(rows) * len(parts)).reshape(len(parts), -1).T.ravel()
        )

    def one_row(self, encoded: Encoded, row: int) -> dict[str, Any]:
        """Plain values, with the training counts behind each contribution."""
        probabilities, classes = self.predictor.probabilities(encoded), self.schema.classes
        found, counts = (
            self.explain(encoded, probabilities),
            self.predictor.trained.evidence.counts[0],
        )
        toward, against = int(found.toward[row]), int(found.against[row])
        items: list[dict[str, Any]] = []
        for group, attributes in enumerate(self.explainer.groups):
            levels = {a: int(encoded.codes[a, row]) for a in attributes}
            scope, behind = tuple(sorted(attributes)), None
            if all(levels[a] < self.schema.sizes[a] for a in scope):
                cell = counts[scope][tuple(levels[a] for a in scope)]
                behind = dict(zip(classes, cell.tolist(), strict=True))
            words = self.explainer.words(group, list(levels.values()))
            items.append(
                {"reason": words, "value": float(found.contributions[group, row]), "counts": behind}
            )
        for text, tokens in zip(self.predictor.model.texts, encoded.tokens, strict=True):
            for token, times in zip(
                *np.unique(tokens.ids[tokens.rows == row], return_counts=True), strict=True
            ):
                ratio = text.log_values[toward, token] - text.log_values[against, token]
                behind = dict(zip(classes, text.counts[token].tolist(), strict=True))
                words = f'{text.name} has "{text.vocabulary[token]}"'
                items.append({"reason": words, "value": float(times * ratio), "counts": behind})
        items = sorted(
            (each for each in items if each["value"]), key=lambda each: -abs(each["value"])
        )
        if found.remainder[row]:
            items.append(
                {"reason": REMAINDER, "value": float(found.remainder[row]), "counts": None}
            )
        return {
            "probabilities": dict(zip(classes, probabilities[:, row].tolist(), strict=True)),
            "prediction": classes[self.predictor.scorer.decide(probabilities)[row]],
            "toward": classes[toward],
            "against": classes[against],
            "score": float(found.score[row]),
            "baseline": float(found.baseline[row]),
            "contributions": items,
        }

    def _words(self, encoded: Encoded, groups: np.ndarray, shown: np.ndarray) -> pa.Array:
        indices, words = np.zeros(len(groups), np.int32), list[str]()
        for group in np.flatnonzero(np.bincount(groups[shown])).tolist():
            rows = np.flatnonzero(shown & (groups == group))
            attributes = self.explainer.groups[group] if group < len(self.explainer.groups) else ()
            shape = [self.schema.sizes[a] + 1 for a in attributes]
            cells = np.zeros(len(rows), np.intp)
            for attribute, size in zip(attributes, shape, strict=True):
                cells = cells * size + encoded.codes[attribute].take(rows)
            met = np.bincount(cells) > 0
            indices[rows] = len(words) + (np.cumsum(met) - 1).take(cells)
            levels = np.array(np.unravel_index(np.flatnonzero(met), shape or [1]))[: len(shape)]
            words += [self.explainer.words(group, own) for own in levels.T.tolist()]
        return pa.DictionaryArray.from_arrays(
            indices, pa.array(words, pa.string()), mask=~shown, safe=False
        )
