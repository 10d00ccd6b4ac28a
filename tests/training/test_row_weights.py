"""Counts equal the rows that they stand for, and importance weights have no scale."""

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import assert_close, churn, cli, split, write_partitions

ROWS = churn(600).drop("id")
RANDOM = np.random.default_rng(5)
WEIGHTS = {
    "constant": np.ones(len(ROWS)),
    "balanced": ROWS.select(1 / pl.len().over("churned")).to_series().to_numpy(),
    "survey": RANDOM.lognormal(0, 1, len(ROWS)),
    "grades": RANDOM.integers(1, 6, len(ROWS)),
}


def fit(weights, rows=ROWS, target="churned", **options):
    return tan.fit(rows.with_columns(w=weights), target, weight="w", **options)


def scores(model):
    return model.predict_proba(ROWS).to_numpy()


def expanded(counts):
    return ROWS[np.repeat(np.arange(len(ROWS)), counts)]


@pytest.mark.parametrize("options", [{}, {"kind": "grown"}, {"estimator": "backoff"}], ids=str)
@pytest.mark.parametrize("name", WEIGHTS)
def test_the_scale_of_weights_changes_nothing(name, options):
    expected = scores(fit(WEIGHTS[name], **options))
    for scale in (100, 0.037):
        assert_close(scores(fit(WEIGHTS[name] * scale, **options)), expected, 1e-6)


def test_equal_weights_are_no_weights():
    assert_close(scores(fit(100)), scores(tan.fit(ROWS, "churned")))


@pytest.mark.parametrize("estimator", ["weighted", "backoff", "laplace"])
def test_counts_equal_the_expanded_rows(estimator):
    for counts, declared in ((WEIGHTS["grades"], "auto"), (np.full(len(ROWS), 7), "counts")):
        model = fit(counts, estimator=estimator, weight_type=declared)
        assert_close(
            scores(model), scores(tan.fit(expanded(counts), "churned", estimator=estimator))
        )


def test_an_aggregated_table_keeps_all_its_evidence():
    rows = churn(20_000).select("plan", "region", "churned")
    grouped = rows.group_by(rows.columns).len("w")
    model = tan.fit(grouped, "churned", weight="w")
    assert_close(scores(model), scores(tan.fit(rows, "churned")))


def test_importance_counts_as_the_effective_rows_and_is_audited(tmp_path):
    weights = WEIGHTS["survey"] * 1000
    rows = ROWS.with_columns(w=weights)
    write_partitions(tmp_path / "rows", {1: rows[:300], 2: rows[300:]})
    arguments = ["--target", "churned", "--weight", "w", "--exclude", "month"]
    printed = cli("train", tmp_path / "rows", *arguments, "--model", tmp_path / "m").output
    effective = weights.sum() ** 2 / (weights**2).sum()
    assert f"600, weighted by w to count as {effective:.0f}" in printed
    assert tan.audit(tmp_path / "m", tmp_path / "rows")["passed"]
    again = tan.train(tmp_path / "rows", "churned", tmp_path / "m", weight="w", exclude="month")
    assert again["partitions_counted"] == []
    assert sum(again["classes"].values()) == pytest.approx(effective)
    updated = tan.load(tmp_path / "m").update(rows).summary()
    assert sum(updated["classes"].values()) == pytest.approx(2 * effective)


@pytest.mark.parametrize("name", ["german_credit", "amazon_access"])
def test_weights_do_not_overfit(name):
    train, test = split(name)

    def auc(weights, **options):
        return fit(weights, train, "class", **options).evaluate(test.with_columns(w=1))["auc"]

    assert auc(100, weight_type="counts") > auc(1) - 0.005
    assert auc(train.select(1 / pl.len().over("class")).to_series()) > auc(1) - 0.005
    whole = np.random.default_rng(0).integers(500, 5000, len(train))  # taken for counts
    assert auc(whole) > auc(whole, weight_type="importance") - 0.015


def test_importance_is_never_printed_as_rows(tmp_path):
    churn(600).with_columns(w=WEIGHTS["survey"]).write_parquet(tmp_path / "t.parquet")
    reading = [tmp_path / "t.parquet", "--model", tmp_path / "m"]
    flags = ["--target", "churned", "--key", "id", "--weight", "w", "--holdout", 0.2]
    printed = cli("train", *reading, *flags).output
    trained = tan.load(tmp_path / "m").summary()["rows"]
    assert f"Held out    rows {600 - trained}, " in printed
    assert "weight yes" in cli("explain", *reading).output
