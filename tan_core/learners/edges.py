"""What the tree learners share: edge weights, pruning, and the choice of a root."""

from __future__ import annotations

import numpy as np

from ..criteria import penalty_per_parameter
from ..dependence import Dependence
from ..errors import TanError
from ..graph import TIE_DECIMALS, maximum_spanning_forest, orient, ranked
from ..information import conditional_mutual_information
from ..options import Options
from ..schema import Floats, Mask


def smoothed_cmi(dependence: Dependence, options: Options) -> Floats:
    """The CMI of each pair, after adding `cmi_smoothing` to every cell of its table."""
    added = options.cmi_smoothing
    if not added:
        return dependence.cmi
    return dependence.measure(lambda tables: conditional_mutual_information(tables + added))


def strong_enough(cmi: Floats, options: Options) -> Mask:
    """Which pairs pass the pruning thresholds, which refer to the CMI of all pairs."""
    thresholds = [options.min_cmi or 0.0]
    if len(cmi) and options.min_cmi_ratio is not None:
        thresholds.append(options.min_cmi_ratio * cmi.mean())
    if len(cmi) and options.min_cmi_sigmas is not None:
        thresholds.append(cmi.mean() + options.min_cmi_sigmas * cmi.std())
    return np.asarray(cmi >= max(thresholds) - 10.0**-TIE_DECIMALS)


def penalised(
    dependence: Dependence, cmi: Floats, criterion: str, rows: float, classes: int
) -> Floats:
    """CMI less the AIC or BIC cost of an edge's parameters, per row."""
    free_levels = np.array(dependence.counts.schema.sizes) - 1
    pairs = np.array(dependence.pairs, np.intp).reshape(-1, 2)
    parameters = classes * free_levels[pairs].prod(axis=1)
    return np.asarray(cmi - penalty_per_parameter(criterion, max(rows, 1)) * parameters / rows)


def roots(dependence: Dependence, options: Options) -> list[int]:
    """All attributes, the preferred root first."""
    order = dependence.by_relevance()
    if options.root is not None:
        root = dependence.counts.schema.node(options.root)
        if root not in order:
            raise TanError(f"the root must be an attribute, and {options.root!r} is the target")
        return [root, *(attribute for attribute in order if attribute != root)]
    if options.root_by == "cmi":
        sums = np.maximum(dependence.matrix(dependence.cmi), 0).sum(axis=1)
        return [dependence.attributes[i] for i in ranked(sums[dependence.attributes])]
    return order


def forest(
    dependence: Dependence, weights: Floats, allowed: Mask, options: Options
) -> dict[int, tuple[int, ...]]:
    """The maximum spanning forest of the allowed pairs, directed away from the roots."""
    pairs = [dependence.pairs[i] for i in np.flatnonzero(allowed)]
    taken = maximum_spanning_forest(pairs, weights[allowed])
    return orient((pairs[i] for i in taken), roots(dependence, options))
