"""A trained model from the files of a version."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.conditionals import Conditional, Table
from tan_core.model import Component, Factor, Member, Model
from tan_core.schema import CLASS, Schema, Variable
from tan_core.text import TextFactor

from ..config.commands import FitSettings
from .long_form import rows_to_cells, rows_to_counts
from .records import Manifest
from .trained import Evidence, Trained
from .variables import by_variable, read_schema

Read = Callable[[str], pa.Table]


def from_files(head: Manifest, read: Read) -> Trained:
    """The counts, which can be large, are read only if something asks for the evidence."""
    classes = read("classes").sort_by("class_index").to_pydict()
    schema, level_counts = read_schema(head, read)
    target = schema.target
    settings = FitSettings.parse(head.settings)
    tokens = by_variable(read("tokens"), "token", "class", "n")
    model = Model(
        schema,
        np.array(classes["n"]),
        _members(read, schema),
        tuple(_text(name, tokens[name], target, head.alpha) for name in settings.text),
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
        relevance = read("variables").sort_by("variable")["mi"].to_numpy()
        return Evidence(
            rows_to_counts(schema, read("counts")), relevance, pairs, np.array(cmi["cmi"])
        )

    return Trained(
        model, settings, level_counts, load_evidence, head.summary, head.lineage, head.version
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
