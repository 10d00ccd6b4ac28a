"""A model in plain values, for summaries and --json."""

from __future__ import annotations

from typing import Any

from ..registry.trained import Trained

TELLING_TOKENS = 10
HEADLINE_METRICS = ("rows", "accuracy", "f1", "auc", "log_loss", "brier", "calibration_error")


def overview(trained: Trained) -> dict[str, Any]:
    model, summary, lineage = trained.model, trained.summary, trained.lineage
    schema, held_out = model.schema, lineage.held_out
    terms = [factor for factor in model.factors() if factor.is_term and len(factor.scope) > 1]
    return {
        "version": trained.version,
        "kind": trained.settings.kind,
        "estimator": trained.settings.chosen_estimator,
        "bags": len(model.members),
        "target": schema.target.name,
        "rows": summary.rows,
        "unlabelled": summary.unlabelled,
        "classes": dict(zip(schema.classes, model.class_counts.tolist(), strict=True)),
        "columns": [schema.names[attribute] for attribute in model.used] + trained.settings.text,
        "dropped": summary.dropped,
        "likely_leaks": summary.likely_leaks,
        "edges": [[schema.names[parent], schema.names[child]] for parent, child in model.edges],
        "interactions": [[schema.names[attribute] for attribute in term.scope] for term in terms],
        "telling_tokens": {
            text.name: {
                label: [token for token, _ in text.telling(position, TELLING_TOKENS)]
                for position, label in enumerate(schema.classes)
            }
            for text in model.texts
        },
        "partitions": len(lineage.partitions),
        "partitions_counted": lineage.counted,
        "bins": lineage.bins_status,
        "gates": [gate.model_dump() for gate in lineage.gates],
        "rejected": lineage.rejected,
        "held_out": held_out and {name: held_out[name] for name in HEADLINE_METRICS},
        "notes": _notes(trained),
    }


def _notes(trained: Trained) -> list[str]:
    notes = list(trained.lineage.notes)
    if pairs := trained.summary.pairs_too_large:
        notes.append(f"{pairs:,} pairs of columns have too many levels to be joined by an edge")
    if arcs := trained.summary.arcs_dropped:
        notes.append(f"{arcs} weak arcs were left out so that unobserved values can be summed out")
    for variable in (trained.model.schema.target, *trained.model.schema.variables):
        spellings = {value.casefold(): value for value in variable.values}
        if twin := next((v for v in variable.values if spellings[v.casefold()] != v), None):
            both = f"{twin!r} and {spellings[twin.casefold()]!r}"
            notes.append(f"{variable.name}: {both} differ only in letter case, and are kept apart")
        if variable.pooled:
            notes.append(f"{variable.name}: its {len(variable.pooled):,} rarest values are pooled")
    return notes
