"""How much each column moves the scores, from the counts alone."""

from __future__ import annotations

import math

from tan_core.continuous.importance import gaussian_variances
from tan_core.importance import attribute_importance, text_importance

from ..registry.trained import Trained


def column_importance(trained: Trained) -> dict[str, float]:
    """For each column that the model reads, text included, the standard deviation of its
    contribution to the log odds over the training rows. The most important comes first."""
    model = trained.model
    found = {}
    gaussian = gaussian_variances(model)
    for attribute, value in attribute_importance(model).items():
        found[model.schema.names[attribute]] = math.hypot(
            value, math.sqrt(gaussian.get(attribute, 0))
        )
    for text in model.texts:
        found[text.name] = text_importance(text, model.class_counts)
    return {name: found[name] for name in sorted(found, key=found.__getitem__, reverse=True)}
