"""How much each column moves the scores, from the counts alone."""

from __future__ import annotations

import numpy as np

from tan_core.importance import attribute_importance, text_importance
from tan_core.schema import Floats

from ..registry.trained import Trained


def column_importance(trained: Trained) -> dict[str, float]:
    """For each column that the model reads, text included, the standard deviation of its
    contribution to the log odds over the training rows. The most important comes first."""
    model = trained.model
    found = {}
    for attribute, value in attribute_importance(model).items():
        found[model.schema.names[attribute]] = value
    for text in model.texts:
        found[text.name] = text_importance(text, model.class_counts)
    return {name: found[name] for name in sorted(found, key=found.__getitem__, reverse=True)}


def importance(trained: Trained) -> Floats:
    """For each attribute, how far its tables move a training row's log odds on average.

    A term over several attributes is shared between them; a plain table belongs to its child. A
    multinet's tables hold one class each, so there it is the information about the class.
    """
    model, counts = trained.model, trained.evidence.counts[0]
    if model.members[0][0].label is not None:
        return trained.evidence.relevance
    totals = np.zeros(len(model.schema.variables))
    for member in model.members:
        for factor in (factor for part in member for factor in part.factors if factor.scope):
            scope, child = factor.scope, factor.table.conditional.child
            rows = (
                counts[tuple(sorted(scope))].sum(axis=-1).transpose(np.argsort(np.argsort(scope)))
            )
            shares = (rows / rows.sum()).ravel()
            values = factor.by_class.reshape(len(shares), -1)
            moved = 2 * (values - shares @ values).std(axis=1) @ shares
            owners = [child] if child in scope else list(scope)
            totals[owners] += moved / len(owners) / len(member) / len(model.members)
    return totals
