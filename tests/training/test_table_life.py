"""Retraining on a table whose labels arrive late and whose columns come and go."""

from datetime import date

import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.config.job import load_job
from tests.scoring.outputs import DuckDB
from tests.support import churn, cli, contents, refused, write_partitions

DAYS = {f"2024-03-0{day}": churn(600, day) for day in range(1, 6)}


def immature(rows):
    """Most of those who will churn have not done so yet."""
    return rows.with_columns(
        churned=pl.when(pl.col("id") % 4 == 0).then("churned").otherwise(pl.lit("no"))
    )


def test_immature_labels_fail_the_gate_until_a_lag_leaves_them_out(tmp_path):
    source = write_partitions(
        tmp_path / "in", DAYS | {"2024-03-06": immature(churn(600, 6))}, "day"
    )
    options = {"key": "id", "exclude": "day", "min_auc": 0.6, "max_class_shift": 0.25}
    with pytest.raises(tan.CheckFailed, match=r"max_class_shift: yes is .* of day=2024-03-06"):
        tan.train(source, "churned", tmp_path / "m", **options)
    lag = {"label_lag": 2, "as_of": date(2024, 3, 7)}
    assert tan.train(source, "churned", tmp_path / "m", **options, **lag)["partitions"] == 5
    assert tan.fit(source, "churned", last_days=3, **lag).summary()["rows"] == 1800
    assert tan.audit(tmp_path / "m", source)["passed"]


@pytest.mark.parametrize(("as_of", "months"), [("2024-03-30", 1), ("2024-03-31", 2)])
def test_a_lag_takes_only_months_that_have_ended(as_of, months, tmp_path):
    source = write_partitions(tmp_path, {f"2024-0{month}": churn(99, month) for month in (1, 2, 3)})
    assert tan.fit(source, "churned", label_lag=31, as_of=as_of).summary()["rows"] == 99 * months


def test_small_partitions_pass_the_gate_on_class_shares(tmp_path):
    source = write_partitions(tmp_path / "in", {day: churn(15, day) for day in range(60)}, "day")
    (gate,) = tan.train(source, "churned", tmp_path / "m", max_class_shift=0.25)["gates"]
    assert gate["passed"]


@pytest.mark.parametrize("keys", [[], ["id"]], ids=str)
@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda rows: rows.with_columns(extra=pl.col("id") % 3), {}),
        (lambda rows: rows.drop("region"), {}),
        (lambda rows: rows.rename({"region": "area"}), {}),
        (lambda rows: rows.rename({"region": "area"}), {"rename": {"region": "area"}}),
    ],
    ids=["added", "dropped", "renamed", "renamed, and said so"],
)
def test_gated_retraining_survives_a_change_of_columns(change, options, keys, tmp_path):
    source = write_partitions(tmp_path / "in", DAYS, "day")
    gated = {"key": keys, "exclude": "day", "min_auc": 0.6, "max_regression": 0.05}
    first = tan.train(source, "churned", tmp_path / "m", **gated)["version"]
    write_partitions(source, {"2024-03-06": change(churn(600, 6))}, "day")
    report = tan.train(source, "churned", tmp_path / "m", **gated, **options)
    assert [gate["passed"] for gate in report["gates"]] == [True, True]
    assert tan.audit(tmp_path / "m", source)["passed"]
    assert tan.audit(tmp_path / "m", source, first)["passed"]


def test_a_rename_joins_rows_and_models_from_before_and_after(tmp_path):
    old, new = churn(600, 1), churn(600, 2)
    source = write_partitions(tmp_path / "in", {1: old, 2: new.rename({"region": "area"})})
    rename = {"rename": {"region": "area"}}
    whole = pl.concat([old, new]).rename({"region": "area"})
    assert contents(tan.fit(source, "churned", exclude="month", **rename)) == contents(
        tan.fit(whole, "churned")
    )
    before = tan.fit(old, "churned")
    assert before.predict_proba(source, **rename).equals(
        before.predict_proba(pl.concat([old, new]))
    )


def test_another_target_gets_bins_of_its_own(tmp_path):
    rows = churn(3000).with_columns(big=pl.col("spend") > 61.3)
    rows.write_parquet(tmp_path / "t.parquet")
    tan.train(tmp_path / "t.parquet", "churned", tmp_path / "m", exclude="big")
    report = tan.train(tmp_path / "t.parquet", "big", tmp_path / "m", exclude="churned")
    assert report["bins"] == "refitted: the target changed"
    assert contents(tan.load(tmp_path / "m")) == contents(tan.fit(rows, "big", exclude="churned"))


def test_rows_that_are_trained_on_cannot_validate(tmp_path):
    source = write_partitions(tmp_path / "in", DAYS, "day")
    flags = [
        "--target",
        "churned",
        "--model",
        tmp_path / "m",
        "--validation",
        source / "day=2024-03-05",
    ]
    assert "is also trained on" in refused("train", source, *flags)
    cli("train", source, *flags, "--to", "2024-03-04", "--exclude", "day")


def test_init_proposes_the_column_that_a_table_is_loaded_by(tmp_path):
    database = DuckDB(tmp_path)
    days = [rows.with_columns(loaded=date.fromisoformat(day)) for day, rows in DAYS.items()]
    for rows, expected in ((pl.concat(days), ["loaded"]), (churn(3000), [])):
        database.load("rows", rows)
        (tmp_path / "job.yaml").write_text(cli("init", database.out, "--target", "churned").stdout)
        job = load_job(tmp_path / "job.yaml")
        assert job.train.partition_by == job.score.partition_by == expected
