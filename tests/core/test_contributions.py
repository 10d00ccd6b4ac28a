"""One contribution for each column, and the importance that follows from it."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.report.importance import column_importance
from tests.support import assert_close, chained, churn, cli, cli_json, split


def log_odds(model, rows):
    probabilities = model.predict_proba(rows).to_numpy()
    return np.log(probabilities[:, 1] / probabilities[:, 0])


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "grown"},
        {"bags": 2},
        {"kind": "kdb", "estimator": "laplace"},
        {"kind": "multinet", "estimator": "backoff"},
    ],
    ids=str,
)
def test_contributions_are_the_shapley_values_of_the_whole_model(options):
    """Where columns are independent, those can be had by trying every order of the columns."""
    grid = pl.DataFrame(np.indices((2, 3, 2)).reshape(3, -1).T, list("abc"))
    positives = [3, 30, 12, 8, 25, 37, 33, 5, 20, 36, 2, 14]
    train = pl.concat([grid.with_columns(y=pl.Series(positives) > i) for i in range(40)])
    grid, train = (each.cast(dict.fromkeys("abc", pl.String)) for each in (grid, train))
    model = tan.fit(train, "y", **options)
    scored = grid.with_columns(score=log_odds(model, grid))

    def worth(known):
        mean = pl.col("score").mean()
        return scored.with_columns(mean.over(known) if known else mean)["score"].to_numpy()

    found = model.explain(grid, toward=True)
    assert_close(found.filter(columns="(baseline)")["contribution"], worth([]))
    for column in "abc":
        before = [list(order[: order.index(column)]) for order in permutations("abc")]
        expected = np.mean([worth([*known, column]) - worth(known) for known in before], axis=0)
        assert_close(found.filter(columns=column)["contribution"], expected)


def test_a_pure_interaction_is_shared_or_shown_on_request(tmp_path):
    rows = pl.DataFrame({"a": list("ppqq") * 100, "b": list("pqpq") * 100})
    rows = rows.with_columns(y=pl.col("a") == pl.col("b"))
    model = tan.fit(rows, "y")
    shared = model.explain_one(rows.row(0, named=True))
    assert_close(
        [each["value"] for each in shared["contributions"]], [shared["score"] / 2] * 2, 1e-3
    )
    assert min(column_importance(model.trained).values()) == pytest.approx(
        shared["score"] / 2, 1e-3
    )
    model.save(tmp_path / "m")
    rows.write_parquet(tmp_path / "t.parquet")
    flags = ["explain", tmp_path / "t.parquet", "--model", tmp_path / "m", "--interactions"]
    first = cli_json(*flags)[0]["contributions"][0]
    assert (first["column"], first["counts"]) == ("a & b", {"false": 0, "true": 100})
    assert first["value"] == pytest.approx(shared["score"], abs=1e-3)
    assert "a = p and b = p" in cli(*flags).stdout


def test_a_text_column_is_one_contribution_with_its_tokens(tmp_path):
    rows = churn().with_columns(note=pl.col("churned").replace({"yes": "so bad", "no": "so good"}))
    model = tan.fit(rows, "churned", text="note")
    first = model.explain_one(rows.row(0, named=True))["contributions"][0]
    assert first["column"] == "note" and len(first["tokens"]) >= 2
    assert sum(token["value"] for token in first["tokens"]) == pytest.approx(first["value"])
    assert next(iter(column_importance(model.trained))) == "note"
    model.save(tmp_path / "m")
    rows.write_parquet(tmp_path / "t.parquet")
    assert (
        'note has "so"' in cli("explain", tmp_path / "t.parquet", "--model", tmp_path / "m").stdout
    )


def test_a_blank_column_of_naive_bayes_leaves_the_other_contributions():
    model = tan.fit(chained(classes=2), "y", kind="nb", estimator="laplace")
    rows = chained(20, classes=2, seed=1)
    whole, blank = (
        model.explain(each, toward="c1").filter(pl.col("columns") != "a1")["contribution"]
        for each in (rows, rows.with_columns(a1=None))
    )
    assert_close(blank, whole)


def test_on_adult_reasons_point_the_way_that_shuffling_does():
    train, test = split("adult")
    model = tan.fit(train, "class")
    found = model.explain(test, toward=">50K")
    married = found.filter(reason="marital-status = Married-civ-spouse")
    assert married["contribution"].min() > 0
    for column, importance in list(column_importance(model.trained).items())[:3]:
        shuffled = [log_odds(model, test.with_columns(test[column].shuffle(i))) for i in range(10)]
        effect = log_odds(model, test) - np.mean(shuffled, axis=0)
        own = found.filter(columns=column)["contribution"]
        assert np.corrcoef(own, effect)[0, 1] > 0.8
        assert importance == pytest.approx(own.std(), rel=0.1)
