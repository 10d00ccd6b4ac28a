"""Explanations of the rows that a user names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tan_core.errors import TanError
from tan_core.schema import Floats

from ..config.source import SourceSettings
from ..registry.trained import Trained
from ..sources.arrays import canonical_text
from ..sources.column_names import match_columns
from ..sources.opening import open_source
from .in_memory import as_frame, as_rows, each_batch
from .predict import Encoded, Predictor
from .reasons import Reasons

if TYPE_CHECKING:
    import polars as pl


def explain_all(
    predictor: Predictor, data: Any, toward: Any, interactions: bool, options: Mapping[str, Any]
) -> pl.DataFrame:
    """Every row's contributions, in long form."""
    reasons = Reasons(predictor, canonical_text(toward), interactions)
    tables = []
    start = 0
    for encoded, probabilities in each_batch(predictor, as_rows(data), options, _both):
        tables.append(reasons.long_form(encoded, probabilities, start))
        start += probabilities.shape[1]
    if not tables:
        raise TanError("there are no rows to explain")
    return as_frame(tables)


def explain_one(predictor: Predictor, row: Any, toward: Any, interactions: bool) -> dict[str, Any]:
    """One row's contributions, with the counts behind them."""
    [(encoded, _)] = each_batch(predictor, as_rows(row), {}, _both)
    return Reasons(predictor, canonical_text(toward), interactions).one_row(encoded, 0)


def explain_rows(
    trained: Trained,
    settings: SourceSettings,
    data: Any,
    rows: Sequence[int],
    toward: str | None,
    interactions: bool = False,
) -> list[dict[str, Any]]:
    """`explain_one` for rows of a source, by position."""
    predictor = Predictor(trained)
    reasons = Reasons(predictor, toward, interactions)
    found = {}
    start = 0
    with open_source(settings, data, predictor.columns) as source:
        keys = list(match_columns(trained.settings.key, source.columns))
        for batch in source.batches(predictor.request(keys)):
            table = batch()
            for row in rows:
                if start <= row < start + len(table):
                    own = table.slice(row - start, 1)
                    (values,) = own.to_pylist()
                    head: dict[str, Any] = {"version": trained.version, "row": row}
                    head["keys"] = {key: values[key] for key in keys}
                    head["values"] = {name: values[name] for name in predictor.columns}
                    found[row] = head | reasons.one_row(predictor.encode(own), 0)
            start += len(table)
            if start > max(rows):
                return [found[row] for row in rows]
    raise TanError(f"there is no row {max(rows)}: {source.name} has {start:,} rows")


def _both(encoded: Encoded, probabilities: Floats) -> tuple[Encoded, Floats]:
    return encoded, probabilities
