"""Synthetic rows from a true network."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from tan_core.drawing import draw_rows
from tan_core.errors import TanError
from tan_core.schema import CLASS, Ints, Variable

from ..registry.trained import Trained
from .level_values import categories, own_values
from .questions import require_true_network

if TYPE_CHECKING:
    import polars as pl


def sample(trained: Trained, rows: int, seed: int | None) -> pl.DataFrame:
    """The model's columns in the order that training met them, and then the target."""
    import polars as pl

    require_true_network(trained, "sample")
    model = trained.model
    if model.prior is not None and model.parents[CLASS]:
        raise TanError("sample cannot follow a prior for a class that has parents: train without")
    _require_whole("rows", rows)
    if seed is not None:
        _require_whole("seed", seed)
    random = np.random.default_rng(seed)
    codes = draw_rows(model, int(rows), random)
    columns = {}
    for node in (*model.used, CLASS):
        variable = model.schema.variable(node)
        columns[variable.name] = _column(trained, variable, codes[node], random)
    as_trained = [name for name in trained.lineage.attributes if name in columns]
    return pl.DataFrame({name: columns[name] for name in (*as_trained, *columns)})


def _require_whole(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or int(value) < 0:
        raise TanError(f"{name} must be a whole number, 0 or more, not {value!r}")


def _column(
    trained: Trained, variable: Variable, codes: Ints, random: np.random.Generator
) -> pl.Series:
    """The pooled level becomes any one of its values, and the null level null."""
    import polars as pl

    if not variable.pooled:
        return pl.Series(own_values(trained, variable)).extend_constant(None, 1).gather(codes)
    values = pl.Series(categories(variable, [*variable.values, *variable.pooled]))
    pooled_level = len(variable.values)
    places = codes.astype(np.intp)
    places[codes > pooled_level] = len(values)
    is_pooled = codes == pooled_level
    places[is_pooled] += random.integers(len(variable.pooled), size=np.count_nonzero(is_pooled))
    return values.extend_constant(None, 1).gather(places)
