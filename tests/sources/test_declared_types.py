"""A type that a frame or a database declares wins over a guess from its values."""

import uuid
from collections import namedtuple

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tan_pipelines as tan
from tan_pipelines.sources.frames import frame_fragment
from tan_pipelines.sources.holdout import Holdout
from tan_pipelines.sources.request import Request
from tests.support import assert_close, cli, read_scores


def variables(model):
    return {variable.name: variable for variable in model.trained.model.schema.variables}


def test_categories_are_levels():
    numbers = np.arange(300) % 30
    frame = pd.DataFrame({"code": pd.Categorical(numbers), "band": pd.cut(numbers, [0, 10, 30])})
    frame["month"] = pd.period_range("2024-01", periods=3, freq="M").repeat(100)
    frame["case"] = pd.Categorical(["m", "M"] * 150)
    frame["y"] = numbers % 2
    model = tan.fit(frame, "y")
    found = variables(model)
    assert len(found["code"].values) == 30 and found["case"].values == ("M", "m")
    assert found["band"].labels == ("(0, 10]", "(10, 30]", None)
    assert found["month"].values == ("2024-01", "2024-02", "2024-03")
    single = [model.predict_one(frame.iloc[row])[1] for row in range(40)]
    assert_close(single, model.predict_proba(frame)["p_1"][:40])
    assert variables(tan.fit(frame, "y", column_bins={"code": "14"}))["code"].edges == (14,)


def test_every_null_of_pandas_and_numpy():
    nulls = [None, pd.NA, pd.NaT, np.nan, np.float32("nan"), np.datetime64("NaT")]
    mixed = pd.Series([1, "A", np.int8(1), np.str_("A"), *nulls] * 3, dtype=object)
    numbers = pd.Series([1, 2.5, np.int8(1), np.float32(2.5), *nulls] * 3, dtype=object)
    model = tan.fit(pd.DataFrame({"m": mixed, "n": numbers, "y": [0, 1] * 15}), "y")
    assert variables(model)["m"].labels == ("1", "A", None) and variables(model)["n"].bins == 2
    assert len({model.predict_one({"m": null, "n": null})[1] for null in nulls}) == 1


def test_rows_and_frames_in_every_form():
    values = np.random.default_rng(0).integers(0, 3, (60, 3))
    frame = pd.DataFrame(values, index=np.arange(60) * 7)
    model = tan.fit(frame, "2")
    expected = model.predict_proba(frame)
    columns = {position: values[:, position] for position in range(2)}
    for rows in (
        values,
        values.tolist(),
        list(map(tuple, values)),
        columns,
        frame.to_dict("series"),
    ):
        assert model.predict_proba(rows).equals(expected)
        assert len(model.explain(rows)) == len(model.explain(frame))
    for row in (values[5], list(values[5]), frame.iloc[5], dict(frame.iloc[5]), frame[5:6]):
        assert_close(list(model.predict_one(row).values()), expected.row(5))
        assert_close(model.predict_proba(row), expected[5])
        assert model.explain_one(row) == model.explain_one(frame[5:6])
    indexed = expected.to_pandas().set_axis(frame.index)
    assert indexed.loc[35].tolist() == list(expected.row(5))


def test_values_are_named_or_one_for_each_column():
    frame = pd.DataFrame({"x": ["a", "b"] * 9, "y": [0, 1] * 9})
    model = tan.fit(frame, "y")
    for rows in (frame["x"], pl.Series("x", frame["x"]), frame.to_records()):
        assert model.predict(rows).to_list() == frame["y"].tolist()
    assert model.predict_one(namedtuple("Row", "x")("b")) == model.predict_one({"x": "b"})
    for score in (model.predict_one, model.predict_proba):
        with pytest.raises(tan.TanError, match="no column names"):
            score(["b", "a"])
    with pytest.raises(tan.TanError, match="expected one row"):
        model.predict_one(frame)


def test_money_infinity_and_long_codes_in_postgres(postgres):
    postgres.run(
        """CREATE TABLE t AS SELECT (ARRAY[1000.25, -2.5])[i % 2 + 1]::money AS price,
        (ARRAY['-infinity', '2024-01-01', '2024-06-01', 'infinity'])[i % 4 + 1]::date AS day,
        (ARRAY['-infinity', '2024-01-01', '2024-06-01', 'infinity'])[i % 4 + 1]::timestamptz AS at,
        (18446744073709551600 + i % 3)::numeric(20) AS code, i % 4 AS y
        FROM generate_series(0, 119) AS i"""
    )
    edges = {"price": "2000", "day": "2024-03-01", "at": "2024-03-01"}
    binned = tan.fit(postgres.url, "y", column_bins=edges)
    counts = dict(zip(variables(binned), binned.trained.level_counts, strict=True))
    assert counts["price"].tolist() == [120, 0] and counts["code"].tolist() == [40, 40, 40]
    assert (
        binned.predict_one({"price": 0, "day": "2024-06-01", "at": "infinity", "code": 0})[3] > 0.4
    )
    levels = tan.fit(postgres.url, "y", categorical=list(edges))
    assert variables(levels)["price"].values == ("-2.5", "1000.25")
    for name in ("day", "at"):
        assert variables(levels)[name].values == (
            "-infinity",
            "2024-01-01",
            "2024-06-01",
            "infinity",
        )
    for model in (binned, levels):
        expected = model.predict_proba(postgres.url)
        found = postgres.run(model.export("sql", table="t", dialect="postgres"))
        assert_close(found[expected.columns], expected)


def test_enums_and_wide_integers_in_duckdb(tmp_path):
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.sql(
            "CREATE TABLE t AS SELECT CAST(['m', 'M'][i % 2 + 1] AS ENUM('m', 'M')) AS unit, "
            "(2::HUGEINT << 100) + i % 3 AS code, i % 2 AS y FROM range(60) AS r(i)"
        )
    found = variables(tan.fit(tmp_path / "w.duckdb", "y"))
    assert found["unit"].values == ("M", "m")
    assert found["code"].values == tuple(str(2**101 + i) for i in range(3))


def test_uuid_keys_hold_out_the_rows_that_their_text_does():
    keys = [uuid.UUID(int=i * 7**40) for i in range(2000)]

    def held_out(column, holdout):
        fragment = holdout.held_out_rows(frame_fragment(pa.table({"id": column, "n": range(2000)})))
        return [n for batch in fragment.batches(Request(("n",))) for n in batch()["n"].to_pylist()]

    by_key = Holdout(0.2, ("id",), ())
    rows = held_out(pa.array(keys, pa.uuid()), by_key)
    assert 340 < len(rows) < 460 and rows == held_out(list(map(str, keys)), by_key)
    by_values = Holdout(0.2, (), ("id", "n"))
    rows = held_out(pa.array(keys, pa.uuid()), by_values)
    assert rows == held_out(list(map(str, keys)), by_values)
    # In format 1, a UUID that is no key had no say.
    by_values = Holdout(0.2, (), ("id", "n"), rule=1)
    assert held_out(pa.array(keys, pa.uuid()), by_values) == held_out(pa.nulls(2000), by_values)


def test_a_binned_key_reaches_the_scores_unchanged(tmp_path):
    pq.write_table(pa.table({"zip": [1067, 10115] * 9, "y": [0, 1] * 9}), tmp_path / "t.parquet")
    tan.fit(tmp_path / "t.parquet", "y").save(tmp_path / "m")
    (tmp_path / "new.csv").write_text("zip,other\n01067,a\n10115,b\n")
    flags = ["--model", tmp_path / "m", "--out", tmp_path / "s", "--key", "zip"]
    cli("score", tmp_path / "new.csv", *flags)
    assert read_scores(tmp_path / "s")["zip", "prediction"].rows() == [("01067", 0), ("10115", 1)]
