"""A model in plain values, for summaries and --json."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tan_core.errors import TanError
from tan_core.joint import Joint
from tan_core.schema import Variable
from tan_core.text import TextFactor

from ..registry.trained import Trained
from .edges import class_edges, edge_strengths, target_edges

TELLING_TOKENS = 10
HEADLINE_METRICS = ("rows", "accuracy", "f1", "auc", "log_loss", "brier", "calibration_error")


def overview(trained: Trained) -> dict[str, Any]:
    """What the model is, what it learned from, and how its release went."""
    model = trained.model
    schema = model.schema
    summary = trained.summary
    lineage = trained.lineage
    terms = [factor for factor in model.factors() if factor.is_term and len(factor.scope) > 1]
    tokens = {text.name: _telling(text, schema.classes) for text in model.texts}
    held_out = None
    if lineage.held_out:
        held_out = {name: lineage.held_out[name] for name in HEADLINE_METRICS}
        # Format 1 kept only the sum of the weights.
        held_out["unweighted_rows"] = lineage.held_out.get("unweighted_rows", held_out["rows"])
    return {
        "version": trained.version,
        "kind": trained.settings.kind,
        "estimator": "imported" if lineage.imported_from else trained.settings.chosen_estimator,
        "bags": len(model.members),
        "target": schema.target.name,
        "imported_from": lineage.imported_from,
        "rows": 0 if lineage.imported_from else summary.rows,
        "weight": trained.settings.weight,
        "weight_unit": trained.lineage.weight_unit,
        "monotonic": trained.settings.monotonic,
        "unlabelled": summary.unlabelled,
        "classes": dict(zip(schema.classes, _class_rows(trained), strict=True)),
        "columns": [schema.names[attribute] for attribute in model.used] + trained.settings.text,
        "gaussian": _gaussian_columns(trained),
        "dropped": summary.dropped,
        "likely_leaks": summary.likely_leaks,
        "edges": [[schema.names[parent], schema.names[child]] for parent, child in model.edges],
        "target_edges": target_edges(model),
        "class_edges": class_edges(model),
        "edge_strengths": edge_strengths(model),
        "interactions": [[schema.names[attribute] for attribute in term.scope] for term in terms],
        "telling_tokens": {name: _tokens_alone(by_class) for name, by_class in tokens.items()},
        "token_evidence": tokens,
        "partitions": len(lineage.partitions),
        "partitions_counted": lineage.counted,
        "bins": lineage.bins_status,
        "gates": [gate.model_dump() for gate in lineage.gates],
        "rejected": lineage.rejected,
        "held_out": held_out,
        "notes": _notes(trained),
    }


def _gaussian_columns(trained: Trained) -> dict[str, dict[str, dict[str, float]]]:
    """The `mean` and standard deviation `sd` of each Gaussian column in each class."""
    model = trained.model
    columns = {}
    for node in model.continuous.nodes if model.continuous else ():
        by_class = {}
        for label, name in enumerate(model.schema.classes):
            spread = math.sqrt(node.alone.variances[0, label])
            by_class[name] = {"mean": float(node.class_means[label]), "sd": spread}
        columns[model.schema.names[node.attribute]] = by_class
    return dict(sorted(columns.items()))


def _class_rows(trained: Trained) -> list[float]:
    """For an imported network, its own shares of the rows drawn from it, free of their chance."""
    rows = trained.model.class_counts
    if trained.lineage.imported_from:
        joint = Joint(trained.model, keeps_zeros=True)
        with suppress(TanError):  # it may be too dense to sum everything out
            rows = rows.sum() * np.exp(joint.logs(joint.unobserved_row())[:, 0])
    return list(rows.tolist())


def _telling(text: TextFactor, classes: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """Each class's most typical tokens. `ratio` says how many times as common one is there as in
    the other classes, and `count` and `other_count` how often training counted it in each."""
    positions = {token: position for position, token in enumerate(text.vocabulary)}
    by_class: dict[str, list[dict[str, Any]]] = {}
    for label, name in enumerate(classes):
        by_class[name] = []
        for token, log_ratio in text.telling(label, TELLING_TOKENS):
            if log_ratio <= 0:  # a small vocabulary runs out of tokens that speak for the class
                break
            counts = text.counts[positions[token]]
            by_class[name].append(
                {
                    "token": token,
                    "ratio": math.exp(log_ratio),
                    "count": float(counts[label]),
                    "other_count": float(counts.sum() - counts[label]),
                }
            )
    return by_class


def _tokens_alone(by_class: dict[str, list[dict[str, Any]]]) -> dict[str, list[str]]:
    return {name: [each["token"] for each in tokens] for name, tokens in by_class.items()}


def _notes(trained: Trained) -> list[str]:
    notes = list(trained.lineage.notes)
    pairs = trained.summary.pairs_too_large
    if pairs:
        notes.append(f"{pairs:,} pairs of columns have too many levels to be joined by an edge")
    arcs = trained.summary.arcs_dropped
    if arcs:
        notes.append(f"{arcs} weak arcs were left out so that unobserved values can be summed out")
    for variable in (trained.model.schema.target, *trained.model.schema.variables):
        twins = _case_twins(variable)
        if twins:
            notes.append(f"{variable.name}: {twins} differ only in letter case, and are kept apart")
        if variable.pooled:
            notes.append(f"{variable.name}: its {len(variable.pooled):,} rarest values are pooled")
    return notes


def _case_twins(variable: Variable) -> str | None:
    """The first two values that differ only in letter case, in words."""
    last_spelling = {value.casefold(): value for value in variable.values}
    for value in variable.values:
        other = last_spelling[value.casefold()]
        if other != value:
            return f"{value!r} and {other!r}"
    return None
