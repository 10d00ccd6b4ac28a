"""Tiny classes are noted, and pooled or dropped on request."""

import duckdb
import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import assert_close, churn, cli, read_scores

CLEAN = churn(400).drop("id")
ROWS = CLEAN.with_columns(CLEAN["churned"].scatter([3, 5, 8, 9], ["typo", "Typo", "moved", "x"]))
IS_TINY = ~pl.col("churned").is_in(["yes", "no"])


def test_they_are_noted():
    assert "Tiny        Typo (2), moved (1), x (1)" in repr(tan.fit(ROWS, "churned"))
    assert "Tiny" not in repr(tan.fit(CLEAN, "churned"))


def test_dropping_equals_leaving_their_rows_out(tmp_path):
    ROWS.write_parquet(tmp_path / "t.parquet")
    flags = ["--target", "churned", "--min-class-rows", 5, "--small-classes", "drop"]
    printed = cli("train", tmp_path / "t.parquet", *flags, "--model", tmp_path / "m").output
    assert "Typo, moved, typo, x" in printed
    model = tan.load(tmp_path / "m")
    expected = tan.fit(ROWS.filter(~IS_TINY), "churned")
    assert_close(model.predict_proba(CLEAN), expected.predict_proba(CLEAN))
    assert tan.audit(tmp_path / "m", tmp_path / "t.parquet")["passed"]
    assert model.update(ROWS).classes == ["no", "yes"]


def test_pooling_makes_one_class_on_every_path(tmp_path):
    ROWS.write_parquet(tmp_path / "t.parquet")
    tan.train(tmp_path / "t.parquet", "churned", tmp_path / "m", min_class_rows=5)
    model = tan.load(tmp_path / "m")
    assert model.summary()["classes"]["(other)"] == 4
    assert model.evaluate(ROWS)["classes"] == model.classes == ["no", "yes", "(other)"]
    assert tan.audit(tmp_path / "m", tmp_path / "t.parquet")["passed"]
    tan.score(CLEAN, tmp_path / "m", tmp_path / "s")
    expected = model.predict_proba(CLEAN)
    assert_close(read_scores(tmp_path / "s")[expected.columns], expected)
    connection = duckdb.connect()
    connection.register("rows", CLEAN)
    assert_close(connection.sql(model.export("sql", table="rows")).pl()[expected.columns], expected)
    assert model.update(ROWS).summary()["classes"]["(other)"] == 8
    assert model.explain_one(CLEAN[0], toward="(other)")["toward"] == "(other)"


def test_two_classes_must_be_left():
    with pytest.raises(tan.TanError, match="leaves fewer than two classes"):
        tan.fit(ROWS, "churned", min_class_rows=1000)
