"""How much each column moves the scores, from the counts alone."""

from __future__ import annotations

import numpy as np

from tan_core.schema import Floats

from ..registry.trained import Trained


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
