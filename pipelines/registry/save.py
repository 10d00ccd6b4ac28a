"""A trained model as the files of a version."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.conditionals import Table
from tan_core.text import TextFactor

from .layout import FORMAT_VERSION, MANIFEST, SMALL_FILES
from .long_form import cells_to_rows, counts_to_rows
from .trained import Trained
from .variables import variable_rows

Row = tuple[Any, ...]


def to_files(trained: Trained) -> dict[str, pa.Table]:
    model, evidence, schema = trained.model, trained.evidence, trained.model.schema
    names = schema.names
    keys = sorted((bag, scope) for bag, tables in evidence.counts.items() for scope in tables)
    scope_ids = {key: position for position, key in enumerate(keys)}
    placed = [
        (m, c, component)
        for m, member in enumerate(model.members)
        for c, component in enumerate(member)
    ]
    factors = [(m, c, factor) for m, c, component in placed for factor in component.factors]
    bags = {link: trained.bag(m) for m, _, factor in factors for link in factor.table.chain()}
    ids: dict[Table | None, int] = {table: position for position, table in enumerate(bags)}
    cmi = dict(zip(evidence.pairs, evidence.cmi.tolist(), strict=True))
    rows: dict[str, Iterable[Row]] = {
        "classes": (
            (i, label, model.class_counts[i], _item(model.prior, i), _item(model.costs, i))
            for i, label in enumerate(schema.classes)
        ),
        **variable_rows(trained),
        "cmi": ((names[a], names[b], x, (0, (a, b)) in scope_ids) for (a, b), x in cmi.items()),
        "edges": ((names[a], names[b], cmi.get((min(a, b), max(a, b)))) for a, b in model.edges),
        "tables": (
            (
                ids[table],
                scope_ids[bag, tuple(sorted(table.conditional.scope))],
                schema.variable(table.conditional.child).name,
                [schema.variable(node).name for node in table.conditional.given],
                *(table.conditional.label, table.strength, table.spread, ids.get(table.base)),
            )
            for table, bag in bags.items()
        ),
        "components": (
            (
                m,
                c,
                x.label,
                None if x.super_parent is None else names[x.super_parent],
                x.open_levels,
                x.is_fallback,
                x.intercepts,
            )
            for m, c, x in placed
        ),
        "factors": (
            (i, m, c, ids[factor.table], factor.weight, factor.is_term)
            for i, (m, c, factor) in enumerate(factors)
        ),
        "tokens": (row for text in model.texts for row in _tokens(text, schema.classes)),
    }
    return {name: _table(name, each) for name, each in rows.items()} | {
        MANIFEST: manifest_file(trained),
        "counts": counts_to_rows(
            schema, keys, [evidence.counts[bag][scope] for bag, scope in keys]
        ),
        "probabilities": cells_to_rows("table_id", "probability", [t.probabilities for t in bags]),
        "log_values": cells_to_rows("factor_id", "log_value", [f.log_values for *_, f in factors]),
    }


def manifest_file(trained: Trained) -> pa.Table:
    """The file that heads a version."""
    settings = trained.settings
    target = trained.model.schema.target
    stored = settings.model_dump(mode="json", by_alias=True)
    stored |= {"estimator": settings.chosen_estimator, "edges": settings.chosen_edges}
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
    layout = SMALL_FILES[name]
    columns = list(zip(*rows, strict=True)) or [()] * len(layout)
    return pa.table([pa.array(c, f.type) for c, f in zip(columns, layout, strict=True)], layout)


def _item(array: np.ndarray | None, position: int) -> Any:
    return None if array is None else array[position].tolist()


def _tokens(text: TextFactor, classes: tuple[str, ...]) -> Iterator[Row]:
    tokens, labels = np.nonzero(text.counts)
    values = (tokens, labels, text.counts[tokens, labels], text.log_values[labels, tokens])
    for token, label, n, log_value in zip(*(array.tolist() for array in values), strict=True):
        yield text.name, text.vocabulary[token], classes[label], n, log_value
