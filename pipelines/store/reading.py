"""A trained model from the tables of a version."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.model import Component, Factor, Member, Model
from tan_core.schema import CLASS, Schema, Variable
from tan_core.tables import Conditional, Table
from tan_core.text import TextFactor

from ..config.commands import FitSettings
from .layout import MANIFEST
from .long_form import rows_to_cells, rows_to_counts
from .trained import Evidence, Trained

Read = Callable[[str], pa.Table]


def from_tables(read: Read) -> Trained:
    """The counts, which can be large, are read only if something asks for the evidence."""
    (head,) = read(MANIFEST).to_pylist()
    classes = read("classes").sort_by("class_index").to_pydict()
    variables = read("variables").sort_by("variable").to_pylist()
    levels = _by_variable(read("levels").sort_by("level"), "value", "role", "n")
    pooled = _by_variable(read("pooled"), "value")
    target = Variable(head["target"], head["target_type"], tuple(classes["class"]))
    schema = Schema(target, tuple(_variable(row, levels, pooled) for row in variables))
    if schema.sizes != tuple(row["size"] for row in variables):
        raise ValueError("its levels do not match its variables")
    settings = FitSettings.parse(json.loads(head["settings"]))
    tokens = _by_variable(read("tokens"), "token", "class", "n")
    model = Model(
        schema,
        np.array(classes["n"]),
        _members(read, schema),
        tuple(_text(name, tokens[name], target, head["alpha"]) for name in settings.text),
        *(
            None if None in classes[name] else np.array(classes[name])
            for name in ("prior", "costs")
        ),
    )

    def load_evidence() -> Evidence:
        cmi = read("cmi").to_pydict()
        place = {name: position for position, name in enumerate(schema.names)}
        pairs: list[tuple[int, ...]] = [
            (place[a], place[b]) for a, b in zip(cmi["variable_a"], cmi["variable_b"], strict=True)
        ]
        relevance = np.array([row["mi"] for row in variables])
        return Evidence(
            rows_to_counts(schema, read("counts")), relevance, pairs, np.array(cmi["cmi"])
        )

    level_counts = [np.array([n for *_, n in levels[name]]) for name in schema.names]
    summary, lineage = json.loads(head["summary"]), json.loads(head["lineage"])
    return Trained(model, settings, level_counts, load_evidence, summary, lineage, head["version"])


def _by_variable(table: pa.Table, *columns: str) -> dict[str, list[tuple[Any, ...]]]:
    groups = defaultdict(list)
    arrays = (table[name].to_numpy().tolist() for name in ("variable", *columns))
    for name, *row in zip(*arrays, strict=True):
        groups[name].append(tuple(row))
    return groups


def _variable(row: dict[str, Any], levels: dict[str, Any], pooled: dict[str, Any]) -> Variable:
    name = row["variable"]
    return Variable(
        name,
        row["type"],
        tuple(value for value, role, _ in levels[name] if role in ("value", "named bin")),
        None if row["edges"] is None else tuple(row["edges"]),
        tuple(value for (value,) in pooled[name]),
        any(role == "null" for _, role, _ in levels[name]),
    )


def _text(name: str, rows: list[tuple[Any, ...]], target: Variable, alpha: float) -> TextFactor:
    tokens, labels, found = zip(*rows, strict=True)
    ids = {token: position for position, token in enumerate(sorted(set(tokens)))}
    counts = np.zeros((len(ids), target.size))
    counts[[ids[token] for token in tokens], [target.codes[label] for label in labels]] = found
    return TextFactor(name, tuple(ids), counts, alpha)


def _members(read: Read, schema: Schema) -> tuple[Member, ...]:
    nodes = {name: node for node, name in enumerate((schema.target.name, *schema.names), CLASS)}
    described = read("tables").sort_by("table_id").to_pylist()
    conditionals = [
        Conditional(nodes[row["child"]], tuple(nodes[n] for n in row["given"]), row["only_class"])
        for row in described
    ]
    shapes = [conditional.shape(schema) for conditional in conditionals]
    tables: list[Table] = []
    for row, conditional, cells in zip(
        described, conditionals, rows_to_cells(read("probabilities"), shapes), strict=True
    ):
        base = None if row["base_id"] is None else tables[row["base_id"]]
        tables.append(Table(conditional, cells, row["strength"], row["spread"], base))
    listed = read("factors").sort_by("factor_id").to_pylist()
    values = rows_to_cells(read("log_values"), [shapes[row["table_id"]] for row in listed])
    factors = defaultdict(list)
    for row, cells in zip(listed, values, strict=True):
        factor = Factor(tables[row["table_id"]], cells, row["weight"], row["is_term"])
        factors[row["member"], row["component"]].append(factor)
    members = defaultdict(list)
    order = [("member", "ascending"), ("component", "ascending")]
    for row in read("components").sort_by(order).to_pylist():
        gated = row["gate"] is not None
        members[row["member"]].append(
            Component(
                tuple(factors.pop((row["member"], row["component"]))),
                np.array(row["intercepts"]),
                row["only_class"],
                nodes[row["gate"]] if gated else None,
                np.array(row["open_levels"]) if gated else None,
                row["is_fallback"],
            )
        )
    if factors:
        raise ValueError("some components are missing")
    return tuple(map(tuple, members.values()))
