"""An unobserved attribute in a weighted model is averaged out, given the observed ones."""

import duckdb
import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core import averaging, guessing
from tests.support import assert_close, chained, split, with_unseen


def twins(rows, seed=0, fillers=1):
    """`a` decides the label, `twin` is `a` by other names, and the fillers are noise."""
    random = np.random.default_rng(seed)
    a = random.integers(0, 5, rows)
    columns = {f"x{i}": random.choice(list("pqr"), rows) for i in range(fillers)}
    label = random.random(rows) < np.array([0.03, 0.2, 0.5, 0.8, 0.97])[a]
    frame = pl.DataFrame(columns | {"a": a, "twin": (a * 2) % 5, "y": label})
    return frame.cast({"a": pl.String, "twin": pl.String})


def blank(frame, column, where=True):
    return frame.with_columns(pl.when(where).then(None).otherwise(column).alias(column))


@pytest.mark.parametrize("fillers", [1, 12], ids=["narrow", "wide"])
@pytest.mark.parametrize("options", [{}, {"kind": "nb"}, {"kind": "grown"}, {"bags": 2}], ids=str)
def test_a_twin_stands_in_for_a_blank(options, fillers, tmp_path):
    tan.fit(twins(3000, 0, fillers), "y", **options).save(tmp_path)
    model, test = tan.load(tmp_path), twins(200, 1, fillers)
    assert_close(model.predict_proba(blank(test, "a")), model.predict_proba(test), 0.01)


@pytest.mark.parametrize("nulls", [1, 200])
def test_a_few_random_nulls_do_not_decide_later_ones(nulls):
    model = tan.fit(blank(twins(24_000), "a", pl.int_range(pl.len()) < nulls), "y")
    test = twins(200, 1)
    found = model.predict_proba(blank(test, "a"))
    assert_close(found, model.predict_proba(test), 0.02)
    assert_close(model.predict_one(blank(test, "a").row(0, named=True))[True], found[0, "p_true"])


def test_rare_nulls_that_say_something_stay_a_level():
    train = blank(twins(5000), "x0", pl.col("y") & (pl.int_range(pl.len()) < 200))
    model = tan.fit(train, "y")
    row = {"a": "2", "twin": "4"}
    assert model.predict_one(row | {"x0": None})[True] > 0.85
    assert model.predict_one(row | {"x0": "new"})[True] == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("kind", ["tan", "grown", "aode"])
def test_a_new_value_in_a_constant_column_moves_nothing(kind):
    rows = twins(600)
    model = tan.fit(rows.with_columns(month=pl.lit("jan")), "y", kind=kind)
    same, new = (model.predict_proba(rows.with_columns(month=pl.lit(m))) for m in ("jan", "feb"))
    assert_close(same, new, 1e-12)


def test_rare_levels_are_tried_as_one_without_moving_the_mean(monkeypatch):
    train = twins(2000).select("a", "y")
    every = tan.fit(train, "y").predict_one({"a": "new"})
    monkeypatch.setattr(guessing, "MAX_CANDIDATES", 3)
    assert tan.fit(train, "y").predict_one({"a": "new"}) == pytest.approx(every, abs=1e-12)


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    model = tan.fit(chained(), "y", kind="grown")
    test = with_unseen(chained(40, seed=1), [f"a{i}" for i in range(5)], 0.5)
    whole = model.predict_proba(test)
    monkeypatch.setattr(averaging, "WORKING_CELLS", 500)
    assert_close(model.predict_proba(test), whole, 1e-12)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("adult", "education-num"),
        ("adult", "marital-status"),
        ("adult", "occupation"),
        ("bank_marketing", "euribor3m"),
    ],
)
def test_a_blank_column_costs_about_what_a_refit_does(name, column):
    train, test = split(name)
    blanked = tan.fit(train, "class").evaluate(blank(test, column))["log_loss"]
    assert blanked < tan.fit(train.drop(column), "class").evaluate(test)["log_loss"] + 0.005


def test_nulls_that_give_the_label_away_are_a_leak():
    rows = twins(2000).with_columns(refund="x0", cleared="x0")
    half = pl.int_range(pl.len()) % 2 == 0
    rows = blank(rows, "refund", ~(pl.col("y") & half))
    rows = blank(rows, "cleared", pl.col("y") & half)
    assert tan.fit(blank(rows, "x0", half), "y").summary()["likely_leaks"] == ["cleared", "refund"]


def test_a_null_that_the_row_contradicts_is_unobserved():
    random = np.random.default_rng(0)
    late = random.choice(["never", "once", "often"], 3000)
    months = pl.Series(random.integers(1, 30, 3000)).scatter(np.flatnonzero(late == "never"), None)
    is_bad = random.random(3000) < np.where(late == "never", 0.05, 0.5)
    model = tan.fit({"late": late, "months": months, "bad": is_bad}, "bad")
    rows = pl.DataFrame({"late": ["never", "often"], "months": pl.Series([None, None], dtype=int)})
    found = model.predict_proba(rows)["p_true"]
    assert_close(found, [0.05, 0.5], 0.04)
    connection = duckdb.connect()
    connection.register("rows", rows)
    assert_close(connection.sql(model.export("sql", table="rows")).pl()["p_true"], found)
