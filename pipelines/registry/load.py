"""A trained model from the files of a version."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.conditionals import Conditional, Table
from tan_core.counts import Scope
from tan_core.model import Component, Factor, Member, Model
from tan_core.schema import CLASS, Floats, Schema, Variable
from tan_core.text import TextFactor
from tan_core.text_terms import with_weights
from tan_core.weighted_text import WeightedText

from ..config.commands import FitSettings
from .gaussians import read_gaussians
from .long_form import rows_to_cells, rows_to_counts
from .moments import read_moments, read_normals
from .records import Manifest
from .trained import Evidence, Trained
from .variables import by_variable, read_schema

Read = Callable[[str], pa.Table]  # a file of the version, by name


def from_files(head: Manifest, read: Read) -> Trained:
    """The counts, which can be large, are read only if something asks for them."""
    classes = read("classes").sort_by("class_index").to_pydict()
    schema, level_counts = read_schema(head, read)
    settings = FitSettings.parse(head.settings)
    if settings.chosen_estimator != head.estimator:  # in format 1, alpha with text implied none
        settings = settings.changed(estimator=head.estimator)
    tokens = by_variable(read("tokens"), "token", "class", "n")
    texts = [_text(name, tokens[name], schema.target, head.alpha) for name in settings.text]
    class_counts = np.array(classes["n"])
    for position, stored in enumerate(read("components")[:1].to_pylist()[0].get("texts") or ()):
        texts[position] = WeightedText.of(texts[position], class_counts, stored["unit"])
    members = _members(read, schema)
    has_moments = head.summary.has_moments
    counts = _CountsOnDemand(read, schema, has_moments)
    model = Model(
        schema,
        class_counts,
        members,
        with_weights(texts, members),
        prior=_optional_array(classes["prior"]),
        costs=_optional_array(classes["costs"]),
        level_counts=level_counts,
        counts=counts,
        continuous=read_normals(read("normals"), schema) if has_moments else None,
    )
    return Trained(
        model, settings, level_counts, counts.evidence, head.summary, head.lineage, head.version
    )


class _CountsOnDemand(Mapping[Scope, Floats]):
    """The count tables of all rows, unpacked at the first look."""

    def __init__(self, read: Read, schema: Schema, has_moments: bool) -> None:
        self._has_moments = has_moments
        self._read = read
        self._schema = schema
        self._evidence: Evidence | None = None

    def evidence(self) -> Evidence:
        """All that the model was derived from."""
        if self._evidence is None:
            self._evidence = _evidence(self._read, self._schema, self._has_moments)
        return self._evidence

    def __getitem__(self, scope: Scope) -> Floats:
        return self.evidence().counts[0][scope]

    def __iter__(self) -> Iterator[Scope]:
        return iter(self.evidence().counts[0])

    def __len__(self) -> int:
        return len(self.evidence().counts[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.evidence().counts[0],)


def _optional_array(values: list[Any]) -> Floats | None:
    return None if None in values else np.array(values)


def _nodes(schema: Schema) -> dict[str, int]:
    """The position of each attribute, and CLASS for the target, by name."""
    nodes = {name: position for position, name in enumerate(schema.names)}
    return nodes | {schema.target.name: CLASS}


def _evidence(read: Read, schema: Schema, has_moments: bool) -> Evidence:
    cmi = read("cmi").to_pydict()
    nodes = _nodes(schema)
    pairs: list[Scope] = []
    for first, second in zip(cmi["variable_a"], cmi["variable_b"], strict=True):
        pairs.append((nodes[first], nodes[second]))
    relevance = read("variables").sort_by("variable")["mi"].to_numpy()
    counts = rows_to_counts(schema, read("counts"))
    moments = read_moments(read("moments"), schema) if has_moments else None
    return Evidence(counts, relevance, pairs, np.array(cmi["cmi"]), moments)


def _text(name: str, rows: list[tuple[Any, ...]], target: Variable, alpha: float) -> TextFactor:
    tokens, labels, found = zip(*rows, strict=True)
    ids = {token: position for position, token in enumerate(sorted(set(tokens)))}
    token_ids = [ids[token] for token in tokens]
    class_ids = [target.codes[label] for label in labels]
    counts = np.zeros((len(ids), target.size))
    counts[token_ids, class_ids] = found
    return TextFactor(name, tuple(ids), counts, alpha)


def _tables(read: Read, schema: Schema) -> list[Table]:
    """By `table_id`. A table comes after its base."""
    nodes = _nodes(schema)
    rows = read("tables").sort_by("table_id").to_pylist()
    conditionals = []
    for row in rows:
        given = tuple(nodes[name] for name in row["given"])
        conditionals.append(Conditional(nodes[row["child"]], given, row["only_class"]))
    shapes = [conditional.shape(schema) for conditional in conditionals]
    probabilities = rows_to_cells(read("probabilities"), shapes)
    tables: list[Table] = []
    for row, conditional, cells in zip(rows, conditionals, probabilities, strict=True):
        base = None if row["base_id"] is None else tables[row["base_id"]]
        tables.append(Table(conditional, cells, row["strength"], row["spread"], base))
    return tables


def _factors(read: Read, schema: Schema) -> dict[tuple[int, int], list[Factor]]:
    """By member and component."""
    tables = _tables(read, schema)
    rows = read("factors").sort_by("factor_id").to_pylist()
    shapes = [tables[row["table_id"]].probabilities.shape for row in rows]
    factors = defaultdict(list)
    for row, cells in zip(rows, rows_to_cells(read("log_values"), shapes), strict=True):
        factor = Factor(tables[row["table_id"]], cells, row["weight"], row["is_term"])
        factors[row["member"], row["component"]].append(factor)
    return factors


def _members(read: Read, schema: Schema) -> tuple[Member, ...]:
    nodes = _nodes(schema)
    factors = _factors(read, schema)
    members = defaultdict(list)
    order = [("member", "ascending"), ("component", "ascending")]
    for row in read("components").sort_by(order).to_pylist():
        super_parent = open_levels = None
        if row["gate"] is not None:
            super_parent = nodes[row["gate"]]
            open_levels = np.array(row["open_levels"])
        text_weights = None
        if row.get("texts"):  # format 1 has no such column
            text_weights = np.array([text["weights"] for text in row["texts"]])
        component = Component(
            tuple(factors.pop((row["member"], row["component"]))),
            np.array(row["intercepts"]),
            row["only_class"],
            super_parent,
            open_levels,
            row["is_fallback"],
            text_weights,
            read_gaussians(row.get("gaussians") or (), schema),
        )
        members[row["member"]].append(component)
    if factors:
        raise ValueError("some components are missing")
    return tuple(map(tuple, members.values()))
