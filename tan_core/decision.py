"""Class priors, thresholds and costs, from names to arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from .errors import TanError
from .schema import Floats, Variable

_NEGATIVE_WORDS = ("no", "not", "non", "negative", "false", "ok", "good", "ham", "normal", "benign")


def class_index(target: Variable, name: str) -> int:
    """The code of the class that a user's text means."""
    classes = list(map(str, target.labels))
    code = classes.index(name) if name in classes else target.text_code(name.strip())
    if code is None or code >= target.size:
        raise TanError(f"{name!r} is not a class of {target.name!r}: {', '.join(classes[:30])}")
    return code


def positive_class(target: Variable, named: str | None) -> int | None:
    """Of two classes: the one named, else the later one, unless that says `no` or the like."""
    if target.size != 2:
        return None
    if named is not None:
        return class_index(target, named)
    first, second = map(str, target.labels)
    return 0 if _is_negative(second) and not _is_negative(first) else 1


def _is_negative(label: str) -> bool:
    words = label.lower().replace("_", " ").split()
    return bool(words) and words[0] in _NEGATIVE_WORDS


def class_prior(target: Variable, counts: Floats, shares: Mapping[str, float]) -> Floats | None:
    """Classes that are not named divide what is left as they do in the training rows."""
    if not shares:
        return None
    prior = np.zeros(target.size)
    for name, share in shares.items():
        code = class_index(target, name)
        if prior[code] not in (0, share):
            raise TanError(f"prior: the class {target.labels[code]!r} is given two shares")
        prior[code] = share
    rest = prior == 0
    if rest.any():
        if prior.sum() >= 1:
            raise TanError("prior: the shares given leave nothing for the other classes")
        prior[rest] = (1 - prior.sum()) * counts[rest] / counts[rest].sum()
    return np.asarray(prior / prior.sum())


def cost_matrix(
    target: Variable,
    costs: Sequence[tuple[str, str, float]],
    threshold: float | None,
    positive: str | None,
) -> Floats | None:
    """Shaped (actual, predicted). A threshold is the pair of costs that breaks even there."""
    matrix = 1 - np.eye(target.size)
    if threshold is not None:
        wanted = positive_class(target, positive)
        if wanted is None:
            raise TanError(f"threshold needs two classes, not {target.size}: use cost")
        matrix[wanted, 1 - wanted] = 1 - threshold
        matrix[1 - wanted, wanted] = threshold
    for actual, predicted, cost in costs:
        matrix[class_index(target, actual), class_index(target, predicted)] = cost
    return matrix if costs or threshold is not None else None
