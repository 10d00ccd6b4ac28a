import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.config.commands import EvaluateSettings
from tan_pipelines.config.job import load_job
from tan_pipelines.encoding.roles import Roles
from tan_pipelines.evaluation.folds import deal
from tan_pipelines.sources.opening import open_source
from tests.support import chained, churn, cli, cli_json, refused


def folds_of(frame, target, **options):
    settings = EvaluateSettings(target=target, **options)
    with open_source(settings, frame) as source:
        folds, _ = deal(source, Roles.of(settings, frame.columns), settings)
    plain = pl.selectors.categorical().cast(pl.String)
    return [
        pl.concat(pl.DataFrame(batch()) for batch in fold.fragments[0].kept).with_columns(plain)
        for fold in folds
    ]


@pytest.mark.parametrize(
    ("frame", "target"),
    [(chained(), "y"), (churn().drop("id"), "churned")],
    ids=["shared counts", "bins by fold"],
)
def test_every_fold_equals_a_fit_from_scratch(frame, target):
    report = tan.evaluate(frame, target, kinds="tan,kdb", folds=4)
    folds = folds_of(frame, target, folds=4)
    assert [result["name"] for result in report["results"]] == ["nb", "tan", "kdb"]
    for result in report["results"]:
        for test, found in enumerate(result["by_fold"]):
            model = tan.fit(
                pl.concat(folds[:test] + folds[test + 1 :]), target, kind=result["name"]
            )
            expected = model.evaluate(folds[test])
            assert found == pytest.approx({name: expected[name] for name in found}, abs=1e-12)


def test_folds_are_stratified_and_shuffled():
    frame = churn().sort("churned")
    folds = folds_of(frame, "churned")
    assert (
        np.ptp([(fold["churned"] == "yes").sum() for fold in folds])
        <= 1
        >= np.ptp(list(map(len, folds)))
    )
    assert sorted(pl.concat(folds)["id"]) == list(range(1500))
    assert set(folds[0]["id"]) != set(folds_of(frame, "churned", seed=1)[0]["id"])


def test_grouped_folds_reveal_a_model_that_knows_only_its_entities():
    random = np.random.default_rng(0)
    people = pl.DataFrame(
        {
            "person": np.arange(120),
            "trait": random.permutation(120).astype(str),
            "y": random.integers(0, 2, 120),
        }
    )
    frame = pl.concat([people] * 8).with_columns(visit=random.integers(0, 3, 960))
    assert tan.evaluate(frame, "y", folds=5)["results"][1]["accuracy"] > 0.95
    assert tan.evaluate(frame, "y", folds=5, group="person")["results"][1]["accuracy"] < 0.62


@pytest.mark.parametrize("spelled", [False, True])
def test_a_backtest_trains_only_on_the_past(spelled):
    frame = churn(3000).with_columns(
        pl.format("day {}", pl.col("joined").to_physical() - 18200).alias("joined")
        if spelled
        else "joined"
    )
    days = [
        fold["joined"].str.slice(4).cast(int) if spelled else fold["joined"]
        for fold in folds_of(frame, "churned", folds=3, time="joined")
    ]
    assert len(days) == 4 and all(days[i].max() < days[i + 1].min() for i in range(3))
    result = tan.evaluate(frame, "churned", folds=3, time="joined")["results"][0]
    assert result["rows"] == 3000 - len(days[0]) == pytest.approx(2250, abs=10)


def test_shuffled_labels_score_as_chance():
    random = np.random.default_rng(0)
    frame = {f"x{i}": random.normal(size=300) for i in range(150)} | {
        "y": random.permutation(300) % 2
    }
    options = {"binning": "mdl+quantile", "select": 5, "estimator": "laplace"}
    assert tan.fit(frame, "y", **options).evaluate(frame)["auc"] > 0.7
    for result in tan.evaluate(frame, "y", folds=5, **options)["results"]:
        assert abs(result["auc"] - 0.5) < 0.09 and result["log_loss"] > np.log(2)


def test_a_class_that_training_never_saw_counts_as_an_error():
    frame = chained(200).with_columns(
        pl.when(pl.int_range(200) == 0).then(pl.lit("lone")).otherwise("y").alias("y")
    )
    result = tan.evaluate(frame, "y", folds=3)["results"][1]
    assert result["rows"] == 200 and sum(result["confusion"][3][:3]) == 1
    assert tan.fit(frame[1:], "y").evaluate(frame)["classes"][-1] == "(unseen class)"


def test_the_search_writes_a_job_with_the_winning_settings(tmp_path):
    churn().write_csv(tmp_path / "t.csv")
    flags = [
        "--tune",
        "bins=2,6",
        "--tune",
        "alpha=1,300",
        "--tune",
        "root=plan",
        "--tune",
        "min-cmi=0,1",
    ]
    report = cli_json(
        "evaluate",
        tmp_path / "t.csv",
        "--target",
        "churned",
        "--folds",
        3,
        *flags,
        "--write-best",
        tmp_path / "best.yaml",
    )
    best = min(report["results"], key=lambda result: result["log_loss"])
    train = load_job(tmp_path / "best.yaml").train
    assert len(report["results"]) == 9 and train.chosen_estimator == best["estimator"]
    assert best["name"] == (
        f"tan bins={train.bins} alpha={train.alpha:g} root=plan min_cmi={train.min_cmi:g}"
        if train.kind == "tan"
        else "nb"
    )
    assert "did you mean 'bins'" in refused(
        "evaluate", tmp_path / "t.csv", "--target", "churned", "--tune", "bin=2"
    )


def test_a_saved_model_on_a_labelled_table(tmp_path):
    tan.fit(churn(), "churned").save(tmp_path / "m")
    churn(seed=1).write_csv(tmp_path / "t.csv")
    (result,) = cli_json("evaluate", tmp_path / "t.csv", "--model", tmp_path / "m")["results"]
    assert (
        result["accuracy"]
        == (tan.load(tmp_path / "m").predict(churn(seed=1)) == churn(seed=1)["churned"]).mean()
    )
    assert "threshold" in cli("evaluate", tmp_path / "t.csv", "--model", tmp_path / "m").stdout
