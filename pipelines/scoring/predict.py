"""From batches of raw rows to probabilities and predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.inference import Scorer
from tan_core.schema import Floats, Ints
from tan_core.text import Tokens

from ..encoding.arrow import TEMPORAL, encode_table
from ..export.score_columns import probability_columns
from ..registry.trained import Trained
from ..sources.arrays import one_chunk
from ..sources.request import ReadAs, Request


@dataclass(frozen=True)
class Encoded:
    codes: Ints
    unseen: Ints  # by attribute
    tokens: list[Tokens]


class Predictor:
    def __init__(self, trained: Trained) -> None:
        self.trained, self.model = trained, trained.model
        self.scorer = Scorer(trained.model)
        self.variables = [self.model.schema.variables[a] for a in self.model.used]
        self.columns = [v.name for v in self.variables] + [text.name for text in self.model.texts]
        self.probability_names = probability_columns(self.model.schema.classes)

    def request(self, keys: Sequence[str] = (), width: int = 0) -> Request:
        """The model, not the file, decides how each column is read."""
        read_as: dict[str, ReadAs] = dict.fromkeys(keys, "key")
        for variable in self.variables:
            amount: ReadAs = "date" if variable.type in TEMPORAL else "number"
            if variable.edges is not None or variable.name not in keys:
                read_as[variable.name] = "verbatim" if variable.edges is None else amount
        read_as |= {text.name: "prose" for text in self.model.texts}
        width = max(width, 4 * len(self.probability_names), 128 * len(self.model.texts))
        columns = tuple(dict.fromkeys([*self.columns, *keys]))
        return Request(columns, read_as, width=width, positional=not keys)

    def encode(self, table: pa.Table) -> Encoded:
        codes, unseen = encode_table(self.model.schema, table, self.model.used)
        texts = [one_chunk(table.column(text.name)) for text in self.model.texts]
        return Encoded(codes, unseen, self.tokens(texts))

    def tokens(self, texts: Sequence[pa.Array]) -> list[Tokens]:
        return [self._tokeniser.encode(text, self._vocabularies[i]) for i, text in enumerate(texts)]

    def probabilities(self, encoded: Encoded) -> Floats:
        return self.scorer.probabilities(encoded.codes, encoded.tokens)

    def predict_table(self, table: pa.Table) -> Floats:
        """Probabilities shaped (classes, rows)."""
        return self.probabilities(self.encode(table))

    def predictions(self, probabilities: Floats) -> pa.DictionaryArray:
        chosen = self.scorer.decide(probabilities).astype(np.int32)
        return pa.DictionaryArray.from_arrays(chosen, self.labels, safe=False)

    @cached_property
    def labels(self) -> pa.Array:
        """The classes in the type that the target had."""
        target = self.model.schema.target
        types = {"integer": pa.int64(), "boolean": pa.bool_()}
        return pa.array(target.values, pa.string()).cast(types.get(target.type, pa.string()))

    @cached_property
    def _tokeniser(self) -> Any:
        from ..encoding.tokens import Tokeniser

        return Tokeniser.of(self.trained.settings)

    @cached_property
    def _vocabularies(self) -> list[Any]:
        import polars as pl

        return [pl.Enum(text.vocabulary) for text in self.model.texts]
