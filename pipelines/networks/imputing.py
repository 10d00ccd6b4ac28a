"""Filling each missing cell with its likeliest value, given what its row has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.joint import Joint
from tan_core.lookup import softmax
from tan_core.schema import CLASS, Floats, Ints, Variable
from tan_core.text import Tokens

from ..config.source import SourceSettings
from ..encoding.arrow import encode_column
from ..runtime.threads import in_order
from ..scoring.guard import refuse_mostly_unseen
from ..scoring.predict import Predictor
from ..sources.arrays import one_chunk
from ..sources.column_names import match_columns
from ..sources.opening import open_source
from ..sources.request import Batch
from .fillable import Fillable, fillable
from .level_values import own_values, values_as
from .questions import require_true_network

Choices = tuple[Ints, pa.Array]  # the levels that a column can hold, and a value of each


def impute(predictor: Predictor, data: Any, options: Mapping[str, Any], max_unseen: float) -> Any:
    """The data in the form that it came in, with the missing cells of the model's columns filled.

    Apart from the result, one batch is held, and a position and a choice for each missing cell.
    """
    require_true_network(predictor.trained, "impute")
    frame = fillable(data, SourceSettings.parse(options), predictor)
    filled: dict[int, list[tuple[Ints, Ints]]] = {}
    rows = 0
    with open_source(SourceSettings.parse({}), frame.rows) as source:
        imputer = _Imputer(predictor, frame, source.columns)
        unseen = np.zeros(len(imputer.joint.sizes) + 1, np.int64)
        request = predictor.request()
        request = replace(request, columns=tuple(imputer.spellings))
        for length, own_unseen, found in in_order(imputer, source.batches(request)):
            for node, (positions, chosen) in found.items():
                filled.setdefault(node, []).append((positions + rows, chosen))
            rows += length
            unseen += own_unseen
    refuse_mostly_unseen(predictor.trained, unseen, rows, max_unseen)
    for node, batches in filled.items():
        positions, chosen = map(np.concatenate, zip(*batches, strict=True))
        _, values = imputer.choices(node)
        frame.fill(imputer.column(node), positions, values, chosen)
    return frame.result()


class _Imputer:
    """Chooses the values for one batch of a frame at a time."""

    def __init__(self, predictor: Predictor, frame: Fillable, columns: list[str]) -> None:
        self.predictor = predictor
        self.schema = predictor.model.schema
        self.frame = frame
        self.joint = Joint(predictor.model, keeps_zeros=False)
        self.choices = cache(self._choices)
        # The frame's name for each column. One that it lacks is reported when it is read.
        self.spellings = {name: name for name in predictor.columns}
        self.spellings |= match_columns([*predictor.columns, self.schema.target.name], columns)
        self.nodes = list(predictor.model.used)
        if self.schema.target.name in self.spellings:
            self.nodes.append(CLASS)
        # With a null level in every column, a null and a value never seen get different codes.
        self.readers: dict[int, Variable] = {}
        for node in self.nodes:
            self.readers[node] = replace(self.schema.variable(node), has_null=True)

    def column(self, node: int) -> str:
        """The frame's name for a node."""
        return self.spellings[self.schema.variable(node).name]

    def __call__(self, batch: Batch) -> tuple[int, Ints, dict[int, tuple[Ints, Ints]]]:
        """The batch's length, each node's count of unseen values, and for each node with missing
        cells their rows and their places in its `choices`."""
        table = batch()
        codes, unseen, missing = self._encode(table)
        if not missing:
            return len(table), unseen, {}
        texts = [one_chunk(table.column(text.name)) for text in self.predictor.model.texts]
        classes = self._classes(codes, self.predictor.tokens(texts))
        found = {}
        for node, rows in missing.items():
            levels, _ = self.choices(node)
            if node == CLASS:
                chosen = classes[np.ix_(levels, rows)].argmax(axis=0)
            else:
                own_codes = codes[:CLASS].take(rows, axis=1)
                chosen = self.joint.likeliest(node, own_codes, classes.take(rows, axis=1), levels)
            found[node] = (rows, chosen.astype(np.min_scalar_type(len(levels))))
        return len(table), unseen, found

    def _encode(self, table: pa.Table) -> tuple[Ints, Ints, dict[int, Ints]]:
        """Codes with the class last, in which null is unobserved; the counts of unseen values;
        and the rows where each node is null."""
        sizes = [*self.schema.sizes, self.schema.target.size]
        codes = np.zeros((len(sizes), len(table)), np.min_scalar_type(max(sizes) + 1))
        codes[CLASS] = sizes[CLASS]
        unseen = np.zeros(len(sizes), np.int64)
        missing: dict[int, Ints] = {}
        for node, reader in self.readers.items():
            own = codes[node]
            unseen[node] = encode_column(reader, one_chunk(table.column(reader.name)), own)
            rows = np.flatnonzero(own == reader.null_code)
            if unseen[node]:
                own[own == reader.size] = sizes[node]
            if len(rows):
                own[rows] = sizes[node]
                missing[node] = rows
        return codes, unseen, missing

    def _classes(self, codes: Ints, tokens: list[Tokens]) -> Floats:
        """P(class | row), shaped (classes, rows): certain where the row has its label."""
        labels = codes[CLASS]
        size = self.schema.target.size
        classes = np.equal(np.arange(size)[:, None], labels).astype(np.float64)
        unlabelled = labels == size
        if tokens and unlabelled.any():  # tokens are numbered by their row in the whole batch
            classes[:, unlabelled] = softmax(self.joint.logs(codes[:CLASS], tokens))[:, unlabelled]
        elif unlabelled.any():
            own_codes = codes[:CLASS].compress(unlabelled, axis=1)
            classes[:, unlabelled] = softmax(self.joint.logs(own_codes))
        return classes

    def _choices(self, node: int) -> Choices:
        variable = self.schema.variable(node)
        trained = self.predictor.trained
        name = self.column(node)
        wanted = self.frame.value_type(name)
        levels, values = values_as(trained, variable, wanted)
        is_unsuited = len(levels) < (len(variable.values) if variable.edges is None else 1)
        if is_unsuited and self.frame.is_all_null(name):  # so its type was only a guess
            values = own_values(trained, variable)
            return np.arange(len(values)), values
        is_allowed = self.frame.allows(name, values)
        if not is_allowed.any():
            raise TanError(f"the type of column {name!r} can hold none of the model's values")
        return levels[is_allowed], values.filter(is_allowed)
