"""Predictions that go back to the caller, as opposed to an output."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.schema import Floats

from ..config.source import SourceSettings
from ..encoding.arrow import encode_value, read_number
from ..runtime.threads import in_order
from ..sources.arrays import canonical_text
from ..sources.column_names import SHOWN_COLUMNS, match_columns, no_such_column
from ..sources.fragment import MAX_COLUMNS
from ..sources.opening import open_source
from ..sources.python_rows import as_table, is_one_row, is_series, named_values, position_names
from ..sources.request import Batch
from .guard import refuse_mostly_unseen
from .predict import Encoded, Predictor

if TYPE_CHECKING:
    import polars as pl

Result = TypeVar("Result")


def each_batch(
    predictor: Predictor,
    data: Any,
    options: Mapping[str, Any],
    convert: Callable[[Encoded, Floats], Result],
    max_unseen: float = 1.0,
) -> Iterator[Result]:
    """What `convert` makes of each batch's codes and probabilities, on a worker thread."""

    def work(batch: Batch) -> tuple[Encoded, Result]:
        encoded = predictor.encode(batch())
        return encoded, convert(encoded, predictor.probabilities(encoded))

    rows = 0
    unseen = np.zeros(len(predictor.model.schema.variables), np.int64)
    data = _with_names(predictor, as_rows(data, predictor.columns))
    with open_source(SourceSettings.parse(options), data, predictor.columns) as source:
        for encoded, result in in_order(work, source.batches(predictor.request())):
            rows += encoded.codes.shape[1]
            unseen += encoded.unseen
            yield result
    in_paths = {name for fragment in source.fragments for name in fragment.values}
    refuse_mostly_unseen(predictor.trained, unseen, rows, max_unseen, in_paths)


def predict_proba(
    predictor: Predictor, data: Any, options: Mapping[str, Any], max_unseen: float
) -> pl.DataFrame:
    """A column of probabilities for each class."""
    names = predictor.probability_names

    def as_columns(encoded: Encoded, probabilities: Floats) -> pa.Table:
        return pa.table(list(probabilities), names)

    empty = pa.schema(dict.fromkeys(names, pa.float64())).empty_table()
    return as_frame([empty, *each_batch(predictor, data, options, as_columns, max_unseen)])


def predict(
    predictor: Predictor, data: Any, options: Mapping[str, Any], max_unseen: float
) -> pl.Series:
    """The class of each row."""
    import polars as pl

    def decide(encoded: Encoded, probabilities: Floats) -> np.ndarray:
        return predictor.scorer.decide(probabilities)

    chosen = [np.zeros(0, np.uint32), *each_batch(predictor, data, options, decide, max_unseen)]
    return pl.Series("prediction", predictor.labels).gather(np.concatenate(chosen))


def predict_one(predictor: Predictor, row: Any) -> list[float]:
    """One row's probabilities, without the fixed cost of making Arrow arrays."""
    model = predictor.model
    try:
        values = [row[name] for name in predictor.columns]
    except (LookupError, TypeError, ValueError):
        values = _values_by_loose_names(predictor, row)
    else:
        if not isinstance(row, dict) and hasattr(row, "columns"):
            values = _values_by_loose_names(predictor, row)
    codes = [0] * len(model.schema.variables)
    by_column = dict(zip(predictor.columns, values, strict=True))
    for attribute, variable in zip(model.used, predictor.variables, strict=True):
        codes[attribute] = encode_value(variable, by_column[variable.column])
    texts = [pa.array([canonical_text(by_column[text.name])], pa.string()) for text in model.texts]
    column = np.array(codes, predictor.scorer.sizes.dtype)[:, None]
    numbers = None
    if model.continuous:
        gaussian = [model.schema.variables[attribute] for attribute in model.continuous.places]
        numbers = np.array([[read_number(by_column[v.name], v.name, v.type)] for v in gaussian])
    probabilities = predictor.scorer.probabilities(column, predictor.tokens(texts), numbers)
    return list(probabilities[:, 0].tolist())


def as_rows(data: Any, columns: Sequence[str] = ()) -> Any:
    """A single row as a frame of one row; a frame or a location as it is.

    A Series may be either. If its index has the model's `columns`, it is a row.
    """
    if is_series(data):
        is_row = bool(columns) and data.index.is_unique and len(data) <= MAX_COLUMNS
        labels = list(map(str, data.index)) if is_row else []
        return [data] if is_row and len(match_columns(columns, labels)) == len(columns) else data
    return [data] if is_one_row(data) else data


def _values_by_loose_names(predictor: Predictor, row: Any) -> list[Any]:
    """The slower way, for rows that are not plain mappings by the model's own names."""
    named = named_values(row)
    if not isinstance(row, Mapping):
        named = dict(zip(_names_for(predictor, list(named)), named.values(), strict=True))
    matched = match_columns(predictor.columns, list(named))
    for name in predictor.columns:
        if name not in matched:
            raise no_such_column(name, list(named), "the row")
    return [named[matched[name]] for name in predictor.columns]


def _with_names(predictor: Predictor, data: Any) -> Any:
    """Arrays and lists of rows as a table with the model's column names; all else as it is."""
    is_numbered_frame = hasattr(data, "iloc") and data.axes[-1].inferred_type == "integer"
    if not (isinstance(data, np.ndarray | list | tuple) or is_numbered_frame):
        return data
    table = as_table(data)
    if table is None:
        return data
    return table.rename_columns(_names_for(predictor, table.column_names))


def _names_for(predictor: Predictor, names: list[str]) -> list[str]:
    """Values without names stand for the columns that training was given, in their order."""
    is_positional = names and names == position_names(len(names))
    if not is_positional or any(map(str.isdecimal, predictor.columns)):
        return names
    trained_on = predictor.trained.lineage.attributes
    if len(trained_on) == len(names):
        return trained_on
    wanted = ", ".join((trained_on or predictor.columns)[:SHOWN_COLUMNS])
    by_position = f"{len(trained_on)} values in this order, or " if trained_on else ""
    raise TanError(
        f"the {len(names)} values have no column names: give {by_position}a dict, a named tuple "
        f"or a frame with {wanted}"
    )


def as_frame(tables: list[pa.Table]) -> pl.DataFrame:
    """Arrow tables as one Polars frame, without a copy."""
    import polars as pl

    return cast(pl.DataFrame, pl.from_arrow(pa.concat_tables(tables), rechunk=False))
