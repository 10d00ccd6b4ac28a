"""Gaussian terms as the `gaussians` column of the `components` file, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.gaussian import Gaussian
from tan_core.schema import Schema

_VECTOR = pa.list_(pa.float64())
GAUSSIAN = pa.struct(
    {
        "weight": pa.float64(),
        "unit": pa.float64(),
        "variables": pa.list_(pa.string()),
        "scores": pa.list_(_VECTOR),  # by variable and level
        "means": pa.list_(_VECTOR),  # by class and variable
        "roots": pa.list_(pa.list_(_VECTOR)),  # a matrix for each class, or one for all
    }
)


def stored_gaussians(gaussians: Sequence[Gaussian], schema: Schema) -> list[dict[str, Any]]:
    """One component's entry in the column."""
    stored = []
    for gaussian in gaussians:
        entry = {
            "weight": gaussian.weight,
            "unit": gaussian.unit,
            "variables": [schema.names[attribute] for attribute in gaussian.attributes],
            "scores": [scores.tolist() for scores in gaussian.scores],
            "means": gaussian.means.tolist(),
            "roots": gaussian.roots.tolist(),
        }
        stored.append(entry)
    return stored


def read_gaussians(stored: Sequence[dict[str, Any]], schema: Schema) -> tuple[Gaussian, ...]:
    """The terms that `stored_gaussians` wrote, which must be whole."""
    gaussians = []
    for entry in stored:
        gaussian = Gaussian(
            tuple(schema.names.index(name) for name in entry["variables"]),
            tuple(np.array(scores, np.float64) for scores in entry["scores"]),
            np.array(entry["means"], np.float64),
            np.array(entry["roots"], np.float64),
            float(entry["unit"]),
            float(entry["weight"]),
        )
        if not _is_whole(gaussian, schema):
            raise ValueError("a Gaussian term is not whole")
        gaussians.append(gaussian)
    return tuple(gaussians)


def _is_whole(gaussian: Gaussian, schema: Schema) -> bool:
    width = len(gaussian.attributes)
    classes = schema.target.size
    sizes = [schema.sizes[attribute] for attribute in gaussian.attributes]
    return (
        [len(scores) for scores in gaussian.scores] == sizes
        and gaussian.means.shape == (classes, width)
        and gaussian.roots.shape in ((1, width, width), (classes, width, width))
        and all(np.isfinite(each).all() for each in (*gaussian.scores, gaussian.means))
        and bool(np.isfinite(gaussian.roots).all())
        and bool((np.einsum("caa->ca", gaussian.roots) > 0).all())
    )
