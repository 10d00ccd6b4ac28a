"""From batches of raw rows to probabilities and predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.inference import Scorer
from tan_core.schema import TEMPORAL, Floats, Ints, Variable
from tan_core.text import Tokens

from ..encoding.arrow import DistinctValues, encode_table
from ..encoding.numbers import encode_numbers
from ..encoding.roles import TEXT_CELLS
from ..export.score_columns import probability_columns
from ..registry.trained import Trained
from ..sources.arrays import one_chunk
from ..sources.request import ReadAs, Request

CLASS_CELLS = 4  # in sizing a batch: the arrays of scores that are alive together, for each class


@dataclass(frozen=True)
class Encoded:
    """A batch of rows as the model sees them."""

    codes: Ints  # (attributes, rows)
    unseen: Ints  # by attribute
    tokens: list[Tokens]
    numbers: Floats | None = None  # (Gaussian attributes, rows)


class Predictor:
    """Scores rows by one model. `drops_unobserved` is as for `Scorer`."""

    def __init__(self, trained: Trained, drops_unobserved: bool = False) -> None:
        self.trained = trained
        self.model = trained.model
        self.scorer = Scorer(trained.model, drops_unobserved)
        self.variables = [self.model.schema.variables[a] for a in self.model.used]
        self.columns = [
            *self.model.schema.columns(self.model.used),
            *(text.name for text in self.model.texts),
        ]
        self.probability_names = probability_columns(self.model.schema.classes)

    def request(self, keys: Sequence[str] = (), width: int = 0) -> Request:
        """The model, not the file, decides how each column is read. A key is read as a key even
        if the model uses it too, since it must reach the scores unchanged."""
        read_as = {variable.column: _read_as(variable) for variable in self.variables}
        read_as.update(dict.fromkeys(keys, "key"))
        for text in self.model.texts:
            read_as[text.name] = "prose"
        class_cells = CLASS_CELLS * len(self.probability_names)
        width = max(width, class_cells, TEXT_CELLS * len(self.model.texts))
        columns = tuple(dict.fromkeys([*self.columns, *keys]))
        return Request(columns, read_as, width=width, positional=not keys)

    def encode(self, table: pa.Table, distinct: DistinctValues | None = None) -> Encoded:
        """The codes and tokens of a batch that `request` asked for."""
        codes, unseen = encode_table(self.model.schema, table, self.model.used, distinct)
        texts = [one_chunk(table.column(text.name)) for text in self.model.texts]
        network = self.model.continuous
        numbers = encode_numbers(self.model.schema, table, network.places) if network else None
        return Encoded(codes, unseen, self.tokens(texts), numbers)

    def tokens(self, texts: Sequence[pa.Array]) -> list[Tokens]:
        """The known tokens in each of the model's text columns."""
        return [self._tokeniser.encode(text, self._vocabularies[i]) for i, text in enumerate(texts)]

    def probabilities(self, encoded: Encoded) -> Floats:
        """Shaped (classes, rows)."""
        return self.scorer.probabilities(encoded.codes, encoded.tokens, encoded.numbers)

    def predict_table(self, table: pa.Table) -> Floats:
        """Probabilities shaped (classes, rows)."""
        return self.probabilities(self.encode(table))

    def predictions(self, probabilities: Floats) -> pa.DictionaryArray:
        """Each row's class, under the model's threshold or costs."""
        chosen = self.scorer.decide(probabilities).astype(np.int32)
        return pa.DictionaryArray.from_arrays(chosen, self.labels, safe=False)

    @cached_property
    def labels(self) -> pa.Array:
        """The classes in the type that the target had."""
        target = self.model.schema.target
        types = {"integer": pa.int64(), "boolean": pa.bool_()}
        return pa.array(target.labels, pa.string()).cast(types.get(target.type, pa.string()))

    @cached_property
    def _tokeniser(self) -> Any:
        from ..encoding.tokens import Tokeniser

        return Tokeniser.of(self.trained.settings)

    @cached_property
    def _vocabularies(self) -> list[Any]:
        import polars as pl

        return [pl.Enum(text.vocabulary) for text in self.model.texts]


def _read_as(variable: Variable) -> ReadAs:
    if variable.edges is None:
        return "verbatim"
    return "date" if variable.type in TEMPORAL else "number"
