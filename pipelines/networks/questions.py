"""Exact probabilities from a model that is a true network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.joint import Joint
from tan_core.kinds import KINDS
from tan_core.lookup import softmax
from tan_core.schema import CLASS, Floats, Ints, Variable
from tan_core.text import Tokens

from ..config.base import suggest
from ..encoding.arrow import encode_value
from ..registry.trained import Trained
from ..report.text import some
from ..scoring.in_memory import as_frame, each_batch
from ..scoring.predict import Encoded, Predictor
from ..sources.arrays import canonical_text
from ..sources.column_names import match_columns, no_such_column
from ..sources.python_rows import named_values
from .level_values import categories

if TYPE_CHECKING:
    import polars as pl


def require_true_network(trained: Trained, action: str) -> None:
    """Raise unless the model is one joint distribution. `action` is what needs it to be."""
    settings = trained.settings
    model = trained.model
    if model.continuous:
        raise TanError(f"{action} does not work with gaussian columns: train with bins")
    needs = f"{action} needs a true network"
    if settings.chosen_estimator == "weighted":
        remedy = "estimator backoff (or laplace)"
        if "backoff" not in KINDS[settings.kind].estimators:
            remedy = f"a kind such as tan or bn, and {remedy}"
        raise TanError(f"{needs}, and a weighted model knows only the class: train with {remedy}")
    if len(model.members) > 1:
        raise TanError(f"{needs}, and bags average the logs of several: train without bags")
    if len(model.members[0]) > 1 and not model.is_multinet:
        raise TanError(
            f"{needs}, and {settings.kind} chooses its networks row by row: "
            "train with a kind such as tan or bn"
        )


class Questions:
    """Answers for one model, which must pass `require_true_network`."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.model = predictor.model
        self.schema = predictor.model.schema
        self.joint = Joint(predictor.model, keeps_zeros=True)
        self.columns = [self.schema.target.name, *predictor.columns]
        self.text_names = [text.name for text in self.model.texts]

    def query(self, column: str, evidence: Any) -> dict[Any, float]:
        """P(column | evidence), by value."""
        column = self._column(column)
        if column in self.text_names:
            raise TanError(f"{column!r} is free text, which can be evidence but has no values")
        known = self._by_column(evidence)
        if canonical_text(known.pop(column, None)) is not None:
            raise TanError(f"{column!r} is both asked about and given as evidence")
        codes, tokens = self._encode(known)
        logs = self.joint.logs(codes, tokens)
        label = self._class_code(known)
        if label is not None:
            logs[np.arange(len(logs)) != label] = -np.inf
        if logs.max() == -np.inf:
            given = some(f"{name}={value}" for name, value in known.items())
            raise TanError(f"the evidence is impossible in this network: {given}")
        chances = softmax(logs)
        node = self.schema.node(column)
        if node != CLASS:
            chances = self.joint.distribution(node, codes, chances)
        return dict(zip(self._values(node), chances[:, 0].tolist(), strict=True))

    def with_log_joints(
        self, data: Any, options: Mapping[str, Any], max_unseen: float
    ) -> pl.DataFrame:
        """Each class's probability, and then ln P(class, row)."""
        names = list(self.predictor.probability_names)
        names += [f"log_joint_{name.removeprefix('p_')}" for name in names]

        def as_columns(encoded: Encoded, probabilities: Floats) -> pa.Table:
            logs = self.joint.logs(encoded.codes, encoded.tokens)
            return pa.table([*probabilities, *logs], names)

        empty = pa.schema(dict.fromkeys(names, pa.float64())).empty_table()
        return as_frame([empty, *each_batch(self.predictor, data, options, as_columns, max_unseen)])

    def _column(self, name: Any) -> str:
        """The model's own spelling of a column."""
        name = str(name)
        matched = match_columns([name], self.columns)
        if matched:
            return matched[name]
        why = self.predictor.trained.summary.dropped.get(name)
        if why:
            raise TanError(f"the column {name!r} was left out of the model ({why})")
        raise no_such_column(name, self.columns, "the model")

    def _by_column(self, evidence: Any) -> dict[str, Any]:
        known: dict[str, Any] = {}
        for name, value in named_values({} if evidence is None else evidence).items():
            column = self._column(name)
            if column in known:
                raise TanError(f"the evidence gives {column!r} twice")
            if isinstance(value, list | tuple | set | dict):
                raise TanError(f"the evidence must give one value for {column!r}, not several")
            known[column] = value
        return known

    def _encode(self, known: Mapping[str, Any]) -> tuple[Ints, list[Tokens]]:
        codes = self.joint.unobserved_row()
        for attribute, variable in zip(self.model.used, self.predictor.variables, strict=True):
            if variable.name in known:
                codes[attribute] = _evidence_code(variable, known[variable.name])
        texts = []
        for name in self.text_names:
            texts.append(pa.array([canonical_text(known.get(name))], pa.string()))
        return codes, self.predictor.tokens(texts)

    def _class_code(self, known: Mapping[str, Any]) -> int | None:
        target = self.schema.target
        code = _evidence_code(target, known.get(target.name))
        return code if code < target.size else None

    def _values(self, node: int) -> list[Any]:
        """What names each level in an answer: its value, its bin in words, or None for null."""
        variable = self.schema.variable(node)
        if variable.edges is not None:
            return list(variable.labels)
        own = categories(variable, variable.values).to_pylist()
        return [*own, *variable.labels[len(own) :]]


def _evidence_code(variable: Variable, value: Any) -> int:
    """Unlike scoring, a question takes no value that the model does not know. It does take the
    names that answers use."""
    text = canonical_text(value)
    if isinstance(value, str) and text in variable.labels:
        return variable.labels.index(text)
    if variable.edges is not None:
        return encode_value(variable, value)
    code = variable.text_code(text)
    if code is None:
        hint = suggest(str(text), variable.values)
        raise TanError(
            f"{text!r} is not a value of {variable.name!r}{hint}; it has: {some(variable.values)}"
        )
    return code
