from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tan_pipelines as tan
from tests.support import assert_close, chained, churn, contents


def every_type(rows=300):
    random = np.random.default_rng(0)
    n = random.integers(0, 40, rows).tolist()
    columns = {
        "flag": [None if i == 3 else i % 2 == 0 for i in n],
        "small": pl.Series(n, dtype=pl.Int8),
        "single": pl.Series([i / 10 for i in n], dtype=pl.Float32),
        "wild": [{0: np.inf, 1: -np.inf, 2: np.nan, 3: None}.get(i, i / 3) for i in n],
        "money": [Decimal(i) / 4 for i in n],
        "day": [date(2024, 1, 1) + timedelta(i) for i in n],
        "moment": [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=7 * i, seconds=i) for i in n],
        "span": [timedelta(minutes=i) for i in n],
        "kind": pl.Series([f"k{i % 3}" for i in n], dtype=pl.Categorical),
        "constant": ["same"] * rows,
        "nothing": [None] * rows,
        "nested": [[i] for i in n],
    }
    return pl.DataFrame(columns | {"y": [3 if i < 20 else 10 for i in n]})


def test_every_type_trains_scores_and_recounts(tmp_path):
    frame = every_type()
    frame.write_parquet(tmp_path / "t.parquet")
    model = tan.fit(frame, "y")
    assert set(model.summary()["dropped"]) == {"nothing", "nested"}
    assert model.predict_proba(frame).columns == ["p_3", "p_10"]
    assert model.predict(frame).equals(frame["y"])
    assert_close(
        [list(model.predict_one(r).values()) for r in frame.to_dicts()], model.predict_proba(frame)
    )
    model.save(tmp_path / "m")
    assert tan.audit(tmp_path / "m", tmp_path / "t.parquet")["passed"]


def test_every_source_gives_the_same_model(tmp_path):
    frame = churn()
    frame.write_parquet(tmp_path / "whole.parquet", row_group_size=200)
    frame.write_csv(tmp_path / "whole.csv")
    frame.write_parquet(tmp_path / "hive", partition_by="plan")
    (tmp_path / "hive" / "_SUCCESS").touch()
    (tmp_path / "hive" / "notes.json").write_text("{}")
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.sql('CREATE TABLE "my table" AS FROM frame')
    sources = [
        *(
            frame.lazy(),
            frame.to_pandas(),
            frame.to_arrow(),
            frame.to_dicts(),
            frame.to_arrow().to_reader(100),
        ),
        *(
            tmp_path / name
            for name in (
                "whole.parquet",
                "whole.csv",
                "hive",
                "hive/*/*.parquet",
                "hi*",
                "w.duckdb",
            )
        ),
    ]
    expected = contents(tan.fit(frame, "churned"))
    for source in sources:
        assert contents(tan.fit(source, "churned")) == expected, source
    for options in (
        {"query": 'SELECT * FROM "my table"; '},
        {"table": "my table", "partition_by": "region"},
    ):
        assert contents(tan.fit(tmp_path / "w.duckdb", "churned", **options)) == expected


def test_the_thread_count_changes_nothing():
    frame, threads, found = churn(120_000), pa.cpu_count(), []
    for count in (1, 5):
        pa.set_cpu_count(count)
        found.append(contents(tan.fit(frame, "churned", kind="grown")))
    pa.set_cpu_count(threads)
    assert found[0] == found[1]


def test_identifiers_are_left_out_unless_included():
    frame = churn().with_columns(
        token=pl.format("u{}", "id"), order_no=pl.col("id") * 7919, price=pl.col("id") * 31
    )
    frame = frame.drop("joined")
    assert set(tan.fit(frame, "churned").summary()["dropped"]) == {"id", "token", "order_no"}
    assert (
        tan.fit(frame, "churned", include="id", key="token", exclude="order_no").summary()[
            "dropped"
        ]
        == {}
    )


def test_rows_without_a_label_are_skipped_and_counted():
    frame = churn()
    extra = frame[:30].with_columns(
        plan=pl.lit("only here"), churned=pl.Series([None, " ", ""] * 10)
    )
    model = tan.fit(pl.concat([frame, extra]), "churned")
    assert model.summary()["unlabelled"] == 30
    assert contents(model) == contents(tan.fit(frame, "churned"))


def test_null_rare_and_unseen_values_differ():
    values = ["a"] * 40 + ["(other)"] * 40 + [None] * 20 + ["r1", "r2", "r3"] * 5
    model = tan.fit({"x": values, "y": [0] * 80 + [1] * 35}, "y", max_levels=2, estimator="laplace")
    assert model.trained.model.schema.variables[0].labels == ("(other)", "a", "((other))", None)
    p = {value: model.predict_one({"x": value})[1] for value in (None, "r1", "r2", "never")}
    assert p["r1"] == p["r2"] != p[None] and p["never"] == pytest.approx(36 / 117)


@pytest.mark.parametrize("trained_as", [pl.Int64, pl.Float64, pl.String])
def test_one_one_point_zero_and_the_text_agree(trained_as):
    frame = pl.DataFrame({"x": [1, 2, 3, 1, 2, 1] * 5, "y": list("abbabb") * 5})
    model = tan.fit(frame.cast({"x": trained_as}), "y", estimator="laplace")
    expected = model.predict_proba(frame.cast({"x": trained_as}))
    for x in (
        frame["x"],
        frame["x"].cast(pl.Float32),
        frame["x"].cast(str),
        frame["x"].cast(float).cast(str) + " ",
    ):
        assert model.predict_proba(x.to_frame()).equals(expected)


def test_letter_case_matches_only_when_it_is_clear():
    model = tan.fit({"x": ["Paris", "us", "US"] * 9, "y": list("abc") * 9}, "y", categorical="x")
    p = {
        value: model.predict_one({" X": value})
        for value in ("Paris", "PARIS", "us", "US", "Us", "never")
    }
    assert "'US' and 'us' differ only in letter case" in repr(model)
    assert p["PARIS"] == p["Paris"] and p["Us"] == p["never"] != p["us"] != p["US"]


def test_amounts_stored_as_text_in_a_frame_are_numbers():
    frame = churn()
    spelled = frame.with_columns(pl.col("spend").cast(str).fill_null(" ")).to_pandas()
    assert contents(tan.fit(spelled, "churned")) == contents(tan.fit(frame, "churned"))


def test_mixed_objects_and_extension_types_of_pandas():
    frame = pd.DataFrame(
        {
            "x": [1, "a", 1.0, None] * 9,
            0: pd.array([1, None, 3, 4] * 9, "Int64"),
            "y": [True, False] * 18,
        }
    )
    model = tan.fit(frame, "y")
    assert model.trained.model.schema.variables[1].labels == ("1", "a", None)
    assert model.predict(frame).to_list() == frame["y"].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.exclude("tenure"), "no column 'tenure'"),
        ((pl.exclude("tenure"), pl.col("plan").alias("tenure")), "'tenure': '.*' is not a number"),
        ((pl.exclude("tenure"), pl.col("joined").alias("tenure")), "'tenure' has the type date32"),
        ((pl.exclude("joined"), pl.col("tenure").alias("joined")), "'joined' has the type int64"),
        ((pl.exclude("plan"), pl.col("spend").alias("plan")), "'plan' has the type double"),
        ((pl.exclude("plan"), pl.col("plan") + "2"), "100% of column 'plan' is values never seen"),
    ],
)
def test_unusable_columns_are_named(change, message):
    with pytest.raises(tan.TanError, match=message):
        tan.fit(churn(), "churned", include="joined").predict_proba(churn().select(change))


@pytest.mark.parametrize("null_type", [pl.Null, pl.String, pl.Float64, pl.Int32])
def test_an_all_null_column_of_any_type_scores(null_type):
    model, frame = tan.fit(churn(), "churned"), churn(100)
    for name in ("plan", "region", "spend", "joined"):
        own, other = (
            frame.with_columns(pl.lit(None, t).alias(name)) for t in (frame[name].dtype, null_type)
        )
        assert model.predict_proba(other).equals(model.predict_proba(own))


@pytest.mark.parametrize("estimator", ["laplace", "backoff", "weighted"])
def test_degenerate_tables(estimator, tmp_path):
    frame = chained(200).with_columns(same=pl.lit("k"), empty_of_news=pl.int_range(200) % 2)
    lone = frame.with_columns(
        pl.when(pl.int_range(200) == 0).then(pl.lit("lone")).otherwise("y").alias("y")
    )
    for table in (
        frame,
        lone,
        frame.select("a0", "y"),
        frame.select("same", "y"),
        frame.unique("y"),
    ):
        model = tan.fit(table, "y", estimator=estimator)
        assert_close(model.predict_proba(table).sum_horizontal(), np.ones(len(table)))
        model.save(tmp_path)
    assert model.predict_proba(frame[:0]).shape == (0, 3) and len(model.predict(frame[:0])) == 0


def test_six_hundred_features_do_not_underflow():
    random = np.random.default_rng(0)
    label = random.integers(0, 2, 300)
    frame = pl.DataFrame(
        {f"x{i}": label ^ (random.random(300) < 0.3) for i in range(600)} | {"y": label}
    )
    model = tan.fit(frame, "y", estimator="laplace")
    hidden = frame.with_columns(pl.lit(None).alias(f"x{i}") for i in range(0, 600, 2))
    assert len(model.edges) == 599 and model.predict(hidden).equals(frame["y"])


def test_infinite_times_and_columns_of_only_infinities(tmp_path):
    sql = """SELECT if(i % 2, 'infinity'::TIMESTAMP, '2024-01-01 10:00'::TIMESTAMP) AS ends,
        'inf'::DOUBLE AS huge, i % 2 AS y FROM range(40) AS t(i)"""
    rows = duckdb.sql(sql).to_arrow_table()
    model = tan.fit(rows, "y")
    assert model.predict(rows).to_list() == rows["y"].to_pylist()
    model.save(tmp_path)


def test_values_without_names_are_read_in_the_order_of_training(tmp_path):
    frame = churn(300).select("tenure", "id", "plan", "churned", "spend")
    tan.fit(frame, "churned", key="id").save(tmp_path)
    model = tan.load(tmp_path)
    rows = frame.select("tenure", "plan", "spend")
    expected = model.predict_proba(rows)
    for unnamed in (rows.rows(), rows.to_numpy(), pd.DataFrame(rows.rows())):
        assert_close(model.predict_proba(unnamed), expected)
    assert_close(model.predict_one(rows.row(0))["yes"], expected["p_yes"][0])
    assert model.explain_one(rows.row(0)) == model.explain_one(rows.row(0, named=True))
    with pytest.raises(tan.TanError, match=r"3 values in this order.*tenure, plan, spend"):
        model.predict_one((1, "pro"))
