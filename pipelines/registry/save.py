"""A trained model as the files of a version."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.conditionals import Table
from tan_core.model import Component, Model
from tan_core.schema import Schema
from tan_core.weighted_text import WeightedText

from .gaussians import stored_gaussians
from .layout import FORMAT_VERSION, MANIFEST, SMALL_FILES
from .long_form import Key, cells_to_rows, counts_to_rows
from .moments import moments_file, normals_file
from .trained import Trained
from .variables import variable_rows

Row = tuple[Any, ...]


def to_files(trained: Trained) -> dict[str, pa.Table]:
    """Every file of a version, by name."""
    model = trained.model
    counts = trained.evidence.counts
    keys = sorted((bag, scope) for bag in counts for scope in counts[bag])
    scope_ids = {key: position for position, key in enumerate(keys)}
    bags: dict[Table, int] = {}  # every table, after its base, with the bag that it counts
    for member, _, component in _components(model):
        for factor in component.factors:
            bags.update(dict.fromkeys(factor.table.chain(), trained.bag(member)))
    table_ids = {table: position for position, table in enumerate(bags)}
    rows: dict[str, Iterable[Row]] = {
        "classes": _class_rows(model),
        **variable_rows(trained),
        **_pair_rows(trained),
        "tables": _table_rows(model.schema, bags, table_ids, scope_ids),
        "components": _component_rows(model),
        "factors": _factor_rows(model, table_ids),
    }
    files = {name: _table(name, own) for name, own in rows.items()}
    files["tokens"] = _tokens_file(model)
    files[MANIFEST] = manifest_file(trained)
    files["counts"] = counts_to_rows(
        model.schema, keys, [counts[bag][scope] for bag, scope in keys]
    )
    probabilities = [table.probabilities for table in bags]
    files["probabilities"] = cells_to_rows("table_id", "probability", probabilities)
    log_values = [factor.log_values for factor in model.factors()]
    files["log_values"] = cells_to_rows("factor_id", "log_value", log_values)
    if trained.evidence.moments:
        files["moments"] = moments_file(trained.evidence.moments, model.schema)
        files["normals"] = normals_file(model.continuous, model.schema)
    return files


def manifest_file(trained: Trained) -> pa.Table:
    """The file that heads a version."""
    settings = trained.settings
    target = trained.model.schema.target
    stored = settings.model_dump(mode="json", by_alias=True)
    stored |= {"estimator": settings.chosen_estimator, "edges": settings.chosen_edges}
    if "network_score" not in settings.unread():
        stored["network_score"] = settings.chosen_score
    row = {
        "format_version": FORMAT_VERSION,
        "version": trained.version,
        "target": target.name,
        "target_type": target.type,
        "kind": settings.kind,
        "estimator": settings.chosen_estimator,
        "rows": trained.model.class_counts.sum(),
        "alpha": settings.alpha,
        "settings": json.dumps(stored, ensure_ascii=False),
        "summary": trained.summary.model_dump_json(),
        "lineage": trained.lineage.model_dump_json(),
    }
    return pa.Table.from_pylist([row], SMALL_FILES[MANIFEST])


def _table(name: str, rows: Iterable[Row]) -> pa.Table:
    """One of the small files, from rows in the order of its columns."""
    layout = SMALL_FILES[name]
    columns = list(zip(*rows, strict=True)) or [()] * len(layout)
    arrays = [pa.array(values, field.type) for values, field in zip(columns, layout, strict=True)]
    return pa.table(arrays, layout)


def _components(model: Model) -> Iterator[tuple[int, int, Component]]:
    """Each component, after its member's position and its own within that."""
    for member, components in enumerate(model.members):
        for position, component in enumerate(components):
            yield member, position, component


def _class_rows(model: Model) -> Iterator[Row]:
    for index, label in enumerate(model.schema.classes):
        prior = None if model.prior is None else model.prior[index]
        costs = None if model.costs is None else model.costs[index].tolist()
        yield index, label, model.class_counts[index], prior, costs


def _pair_rows(trained: Trained) -> dict[str, list[Row]]:
    """The rows of `cmi` and of `edges`."""
    names = trained.model.schema.names
    evidence = trained.evidence
    cmi = dict(zip(evidence.pairs, evidence.cmi.tolist(), strict=True))
    rows: dict[str, list[Row]] = {"cmi": [], "edges": []}
    for (first, second), value in cmi.items():
        has_counts = (first, second) in evidence.counts[0]
        rows["cmi"].append((names[first], names[second], value, has_counts))
    for parent, child in trained.model.edges:
        pair = (min(parent, child), max(parent, child))
        rows["edges"].append((names[parent], names[child], cmi.get(pair)))
    return rows


def _table_rows(
    schema: Schema, bags: dict[Table, int], table_ids: dict[Table, int], scope_ids: dict[Key, int]
) -> Iterator[Row]:
    for table, bag in bags.items():
        conditional = table.conditional
        yield (
            table_ids[table],
            scope_ids[bag, tuple(sorted(conditional.scope))],
            schema.variable(conditional.child).name,
            [schema.variable(node).name for node in conditional.given],
            conditional.label,
            table.strength,
            table.spread,
            None if table.base is None else table_ids[table.base],
        )


def _component_rows(model: Model) -> Iterator[Row]:
    for member, position, component in _components(model):
        super_parent = component.super_parent
        yield (
            member,
            position,
            component.label,
            None if super_parent is None else model.schema.names[super_parent],
            component.open_levels,
            component.is_fallback,
            component.intercepts,
            _text_weights(model, component),
            stored_gaussians(component.gaussians, model.schema),
        )


def _factor_rows(model: Model, table_ids: dict[Table, int]) -> Iterator[Row]:
    factor_ids = count()
    for member, position, component in _components(model):
        for factor in component.factors:
            table_id = table_ids[factor.table]
            yield next(factor_ids), member, position, table_id, factor.weight, factor.is_term


def _text_weights(model: Model, component: Component) -> list[dict[str, Any]] | None:
    if component.text_weights is None:
        return None
    stored = []
    for text, weights in zip(model.texts, component.text_weights, strict=True):
        assert isinstance(text, WeightedText)
        stored.append({"variable": text.name, "unit": text.unit, "weights": weights.tolist()})
    return stored


def _tokens_file(model: Model) -> pa.Table:
    """A row for each token and class that occur together."""
    layout = SMALL_FILES["tokens"]
    tables = [layout.empty_table()]
    for text in model.texts:
        tokens, labels = np.nonzero(text.counts)
        log_values = absent_values = pa.nulls(len(tokens), pa.float64())
        if isinstance(text, WeightedText):
            log_values = text.log_values[labels, tokens]
            is_in_every_class = np.bincount(tokens) == len(model.class_counts)
            absent_values = pa.array(text.absent_values()[tokens], mask=is_in_every_class[tokens])
        columns = {
            "variable": pa.repeat(text.name, len(tokens)),
            "token": pa.array(text.vocabulary).take(tokens),
            "class": pa.array(model.schema.classes).take(labels),
            "n": text.counts[tokens, labels],
            "log_probability": text.log_probabilities[labels, tokens],
            "log_value": log_values,
            "absent_value": absent_values,
        }
        tables.append(pa.table(columns, layout))
    return pa.concat_tables(tables)
