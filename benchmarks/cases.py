"""tan through its Python interface."""

from __future__ import annotations

import tempfile
from typing import Any

import numpy as np
import polars as pl

import tan_pipelines as tan

from .worker import Steps


def as_factors(path: str) -> pl.DataFrame:
    """Strings as enums: what R's factors and pandas' categoricals are to the peers."""
    frame = pl.read_parquet(path)
    strings = (column for column in frame if column.dtype == pl.String)
    return frame.with_columns(c.cast(pl.Enum(c.drop_nulls().unique().sort())) for c in strings)


def in_memory(
    path: str, options: dict[str, Any], strings: bool = False, unobserved: bool = False
) -> Steps:
    frame, held = (pl.read_parquet if strings else as_factors)(path), {}
    yield "fit", lambda: held.update(model=tan.fit(frame, "y", **options))
    yield "score", lambda: held["model"].predict_proba(frame)
    if unobserved:
        random = np.random.default_rng(0)
        holes = frame.with_columns(
            pl.when(pl.Series(random.random(len(frame)) >= 0.1)).then(name).alias(name)
            for name in frame.columns
        )
        yield "score unobserved", lambda: held["model"].predict_proba(holes)


def from_file(path: str, options: dict[str, Any]) -> Steps:
    yield "fit", lambda: tan.fit(path, "y", **options)


def file_to_file(path: str, model: str) -> Steps:
    with tempfile.TemporaryDirectory() as folder:
        yield "score", lambda: tan.score(path, model, f"{folder}/scores", force=True)


def evaluation(path: str, options: dict[str, Any]) -> Steps:
    frame = as_factors(path)
    yield "fit", lambda: tan.fit(frame, "y", **options)
    yield "evaluate", lambda: tan.evaluate(frame, "y", **options)


def serving(path: str, model: str) -> Steps:
    loaded, frame = tan.load(model), pl.read_parquet(path, n_rows=10_000)
    rows = frame.to_dicts()
    yield "predict_one, 10,000 calls", lambda: [loaded.predict_one(row) for row in rows]
    yield "explain 10,000 rows", lambda: loaded.explain(frame)
    yield "update with 10,000 rows", lambda: loaded.update(frame)


def exported_sql(path: str, model: str) -> Steps:
    from tan_pipelines.runtime.engine import connect

    connection, sql = connect(), tan.load(model).export("sql", table="rows")
    connection.read_parquet(path).create_view("rows")
    yield "score", lambda: connection.sql(sql).to_arrow_table()
