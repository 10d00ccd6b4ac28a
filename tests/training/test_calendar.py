"""Times give their hour, weekday and month, and keep their range only if it helps later."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.calendar import LEVEL_NAMES, part_levels
from tests.support import assert_close, cli, shared, write_partitions

YEARS = 4 * 365 * 86_400
EFFECTS = {
    "nothing": (lambda at, age: 0 * age, []),
    "trend": (lambda at, age: 2 * age - 1, ["at"]),
    "a change at the very end": (lambda at, age: 6 * (age > 0.95) - 3, ["at"]),
    "night": (lambda at, age: 1.0 * (at.dt.hour() < 6), ["hour of at"]),
    "weekend": (lambda at, age: 1.0 * (at.dt.weekday() > 5), ["weekday of at"]),
    "winter": (lambda at, age: 1.5 * (at.dt.month() < 3), ["month of at"]),
}


def events(effect, rows=12_000, seed=0):
    random = np.random.default_rng(seed)
    seconds = random.integers(0, YEARS, rows)
    at = pl.from_epoch(pl.Series("at", seconds - YEARS // 2), "s")  # on both sides of 1970
    other = random.integers(0, 3, rows)
    odds = np.asarray(effect(at, seconds / YEARS)) + other / 2
    return pl.DataFrame(
        {"id": range(rows), "at": at, "other": other, "y": random.logistic(size=rows) < odds}
    )


def all_parts(rows=6000, seed=0):
    def effect(at, age):
        return sum(2 * EFFECTS[name][0](at, age) for name in ("night", "weekend", "winter")) - 2

    is_known = pl.col("id") % 20 > 0
    return events(effect, rows, seed).with_columns(pl.when(is_known).then("at"))


def test_parts_are_those_of_the_calendar():
    seconds = np.random.default_rng(0).uniform(-5e9, 5e9, 2000).round()
    moments = [datetime.fromtimestamp(each, UTC) for each in seconds]
    for part, form in (("hour", "%H"), ("weekday", "%A"), ("month", "%B")):
        names = [LEVEL_NAMES[part][level].zfill(2) for level in part_levels(part, seconds, -1)]
        assert names == [moment.strftime(form) for moment in moments]
        assert set(part_levels(part, np.array([np.nan, np.inf, -1e15]), -1)) == {-1}


@pytest.mark.parametrize("name", EFFECTS)
def test_only_what_helps_later_is_kept(name):
    effect, expected = EFFECTS[name]
    summary = tan.fit(events(effect), "y", key=["id"]).summary()
    assert summary["columns"] == sorted([*expected, "other"])


def test_a_month_and_a_day_do_not_bring_the_range_back():
    def each_week_its_own(at, age):
        return np.random.default_rng(0).normal(0, 0.4, 60)[(age * 52).astype(int)]

    rows = events(each_week_its_own, 40_000)
    within_a_year = pl.from_epoch(pl.col("at").dt.epoch("s") // 5 + YEARS // 9, "s")
    rows = rows.with_columns(at=within_a_year).with_columns(order_month=pl.col("at").dt.month())
    summary = tan.fit(rows, "y", key=["id"]).summary()
    assert summary["columns"] == ["other"] and "follows at" in summary["dropped"]["order_month"]
    assert "order_month" in tan.fit(rows, "y", include=["order_month"]).summary()["columns"]


def test_retraining_with_parts_counts_only_what_is_new(tmp_path):
    source = write_partitions(tmp_path / "in", {n: all_parts(seed=n) for n in (1, 2)}, "batch")
    settings = {"key": ["id"], "exclude": ["batch"]}
    tan.train(source, "y", tmp_path / "model", **settings)
    write_partitions(source, {3: all_parts(seed=3)}, "batch")
    report = tan.train(source, "y", tmp_path / "model", **settings)
    assert report["partitions_counted"] == ["batch=3"] and "hour of at" in report["columns"]
    assert tan.audit(tmp_path / "model", source)["passed"]


def test_a_time_that_some_bags_never_draw():
    rows = events(EFFECTS["nothing"][0], 200).with_columns(pl.when(pl.col("id") < 2).then("at"))
    assert "other" in tan.fit(rows, "y", key=["id"], bags=30).summary()["columns"]


def test_a_named_time_keeps_its_range_and_so_does_a_true_network():
    rows = all_parts()
    for settings in ({"include": ["at"]}, {"column_bins": {"at": "mdl"}}, {"alpha": 1}):
        assert tan.fit(rows, "y", key=["id"], **settings).summary()["columns"] == ["at", "other"]


@pytest.mark.parametrize("kind", ["nb", "tan", "grown"])
def test_a_models_life(tmp_path, kind):
    rows, later = all_parts(), all_parts(300, seed=1)
    rows.write_parquet(tmp_path / "rows.parquet")
    later.write_csv(tmp_path / "later.csv")
    model = ["--model", tmp_path / "model"]
    settings = ["--target", "y", "--key", "id", "--kind", kind]
    summary = cli("train", tmp_path / "rows.parquet", *settings, *model).stdout
    assert "hour of at" in summary and "range does not help on later rows" in summary
    cli("audit", *model, "--source", tmp_path / "rows.parquet")
    cli("score", tmp_path / "later.csv", *model, "--out", tmp_path / "scores", "--reasons", 1)
    cli("verify", tmp_path / "later.csv", *model, "--out", tmp_path / "scores")
    cli("report", *model, "--out", tmp_path / "report.html")

    loaded = tan.load(tmp_path / "model")
    expected = loaded.predict_proba(later)["p_true"]
    assert_close(pl.read_parquet(tmp_path / "scores")["p_true"], expected)
    one_by_one = [loaded.predict_one(row)[True] for row in later.head(30).to_dicts()]
    assert_close(one_by_one, expected[:30])
    reasons = set(loaded.explain([{"at": date(2027, 1, 2), "other": 1}])["reason"])
    assert reasons >= {"hour of at = 0", "weekday of at = Saturday", "month of at = January"}

    updated = loaded.update(later).update(later.row(1, named=True))
    assert updated.summary()["rows"] == len(rows) + len(later) + 1


def test_every_database_takes_the_same_parts(engine):
    rows = all_parts()
    model = tan.fit(rows, "y", key=["id"])
    assert len(model.summary()["columns"]) == 4
    engine.load("events", rows.head(200))
    dialect = {"mariadb": "mysql"}.get(engine.name, engine.name)
    found = engine.run(model.export("sql", table="events", dialect=dialect)).sort("id")
    assert_close(found["p_true"], model.predict_proba(rows.head(200))["p_true"], 1e-6)


@pytest.mark.parametrize("warehouse", ["duckdb", "postgres", "clickhouse"], indirect=True)
def test_in_the_warehouse(warehouse, tmp_path):
    rows = all_parts()
    warehouse.load("events", rows)
    model = ["--model", tmp_path / "model", "--in-warehouse"]
    cli("train", warehouse.url, "--table", "events", "--target", "y", "--key", "id", *model)
    cli("audit", *model, "--source", warehouse.url)
    cli("score", warehouse.url, "--table", "events", *model, "--out", warehouse.url)
    found = warehouse.run("SELECT * FROM scores").sort("id")["p_true"]
    assert_close(found, tan.fit(rows, "y", key=["id"]).predict_proba(rows)["p_true"], 1e-6)


def test_flights_are_forecast_with_no_settings():
    flights = pl.read_parquet(shared("data/flights.parquet"))
    is_past = pl.col("flight_date") < date(2013, 10, 1)
    model = tan.fit(flights.filter(is_past), "class")
    assert model.evaluate(flights.filter(~is_past))["auc"] >= 0.61
