import math
from datetime import date

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core import elimination
from tests.networks.cases import SPRINKLER, Enumeration, Network, loaded
from tests.support import assert_close, chained, churn, cli, cli_json, refused, with_unseen

FITTED = [
    {"kind": "nb"},
    {"kind": "tan", "prior": {"c0": 0.8}},
    {"kind": "spode", "select": 3},
    {"kind": "multinet"},
    {"kind": "kdb"},
    {"kind": "bn", "require_edge": [("a0", "y")], "prior": {"c1": 0.1}},
]


def assert_enumerated(model, truth, count):
    for column, evidence in truth.questions(count):
        weights = truth.weights(column, evidence)
        total = sum(weights.values())
        if not total:
            with pytest.raises(tan.TanError, match="the evidence is impossible"):
                model.query(column, evidence)
            continue
        answer = model.query(column, evidence)
        assert answer == pytest.approx({k: v / total for k, v in weights.items()}, abs=1e-12)
        assert all((answer[state] == 0) == (weights[state] == 0) for state in weights)


@pytest.mark.parametrize("seed", range(8))
def test_queries_equal_enumeration_on_random_networks(seed, tmp_path):
    network = Network.random(seed, nodes=8, zeros=0.4 * (seed % 2))
    assert_enumerated(loaded(tmp_path, network.bif(), "n0"), network.enumeration(), 40)


@pytest.mark.parametrize("options", FITTED, ids=str)
def test_queries_equal_enumeration_on_fitted_models(options):
    model = tan.fit(chained(), "y", estimator="backoff", **options)
    assert_enumerated(model, Enumeration.of(model), 30)


@pytest.mark.parametrize("options", FITTED, ids=str)
def test_log_joints_equal_enumeration(options):
    model = tan.fit(chained(), "y", alpha=3, **options)
    truth = Enumeration.of(model)
    rows = with_unseen(chained(15, seed=1).drop("y"), ["a0", "a1", "a3"])
    found = model.predict_proba(rows, log_joint=True)
    assert found[:, :3].equals(model.predict_proba(rows))
    assert found.columns[3:] == ["log_joint_c0", "log_joint_c1", "log_joint_c2"]
    for row, logs in zip(rows.to_dicts(), found[:, 3:].rows(), strict=True):
        evidence = {name: value for name, value in row.items() if value != "never"}
        assert_close(logs, np.log(list(truth.weights("y", evidence).values())))


def test_an_impossible_class_has_no_joint(tmp_path):
    rows = {"sprinkler": ["on"], "grass": ["wet"]}
    found = loaded(tmp_path, SPRINKLER).predict_proba(rows, log_joint=True).row(0)
    assert found == pytest.approx((1, 0, math.log(0.8 * 0.4 * 0.5), -math.inf))


def test_evidence_is_read_as_scoring_reads_a_row():
    rows = churn().with_columns(
        note=pl.when(pl.col("id") % 3 == 0).then("churned").otherwise(pl.lit("hello there"))
    )
    model = tan.fit(rows, "churned", key="id", text="note", estimator="backoff")
    for row in rows.head(40).drop("id", "churned").to_dicts():
        assert model.query("churned", row) == pytest.approx(model.predict_one(row))
    by_class = model.query("churned", {"note": "yes"})
    mixed = sum(p * model.query("plan", {"churned": c})["pro"] for c, p in by_class.items())
    assert model.query("plan", {"note": "yes"})["pro"] == pytest.approx(mixed)
    with pytest.raises(tan.TanError, match="'note' is free text"):
        model.query("note")


def test_answers_name_levels_as_evidence_may():
    model = tan.fit(churn(), "churned", key="id", estimator="backoff", column_bins={"spend": [30]})
    spend = model.query("spend", {"joined": date(2021, 1, 1)})
    assert list(spend) == ["<= 30", "> 30", None]
    assert model.query("plan", {"spend": "> 30"}) == model.query("plan", {"Spend": 31.5})
    total = sum(
        p * model.query("plan", {"spend": level})["pro"]
        for level, p in model.query("spend").items()
    )
    assert total == pytest.approx(model.query("plan")["pro"])


def test_very_unlikely_evidence_is_not_impossible(tmp_path):
    names = [f"n{i}" for i in range(300)]
    tables = {name: np.array([[0.999, 0.001], [0.998, 0.002]]) for name in names}
    tables |= {"root": np.array([0.5, 0.5]), "y": np.array([[1.0, 0.0], [0.0, 1.0]])}
    parents = {name: ["root"] for name in tables} | {"root": []}
    model = loaded(tmp_path, Network({n: ["a", "b"] for n in tables}, parents, tables).bif(), "y")
    assert model.query("root", dict.fromkeys(names, "b"))["a"] == pytest.approx(
        0.5**300, rel=1e-9, abs=0
    )


@pytest.mark.parametrize(
    ("column", "evidence", "message"),
    [
        ("rian", {}, "no column 'rian' .did you mean 'rain'"),
        ("rain", {"gras": "wet"}, "no column 'gras'"),
        ("rain", {"grass": "wett"}, "'wett' is not a value of 'grass'.*it has: wet, damp, dry"),
        ("grass", {"rain": "maybe"}, "'maybe' is not a value of 'rain'"),
        ("rain", {"rain": "yes"}, "both asked about and given"),
        ("rain", {"grass": ["wet", "dry"]}, "one value for 'grass'"),
        ("rain", "grass=wet", "such as a dict"),
        ("grass", {"rain": "yes", "sprinkler": "on"}, "impossible.*rain=yes, sprinkler=on"),
    ],
)
def test_bad_questions_are_named(column, evidence, message, tmp_path):
    with pytest.raises(tan.TanError, match=message):
        loaded(tmp_path, SPRINKLER).query(column, evidence)


def test_a_sum_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    model = loaded(tmp_path, SPRINKLER, "grass")
    monkeypatch.setattr(elimination, "LARGEST_STEP", 11)
    with pytest.raises(tan.TanError, match="too densely connected"):
        model.query("grass")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "weighted model .* train with estimator backoff"),
        ({"kind": "grown"}, "a kind such as tan or bn, and estimator backoff"),
        ({"kind": "aode", "estimator": "laplace"}, "aode chooses"),
        ({"bags": 2, "estimator": "laplace"}, "without bags"),
    ],
)
def test_other_models_refuse_and_say_what_to_train(options, message):
    rows = chained(100)
    model = tan.fit(rows, "y", **options)
    for ask in (
        lambda: model.query("y"),
        lambda: model.sample(1),
        lambda: model.impute(rows),
        lambda: model.predict_proba(rows, log_joint=True),
    ):
        with pytest.raises(tan.TanError, match=message):
            ask()


def test_the_command(tmp_path):
    loaded(tmp_path, SPRINKLER).save(tmp_path / "m")
    ask = ["query", "rain", "--model", tmp_path / "m"]
    answers = cli_json(*ask, "grass=wet")["answers"]
    assert {each["value"]: each["probability"] for each in answers} == pytest.approx(
        {"no": 0.16 / 0.3, "yes": 0.14 / 0.3}
    )
    assert cli(*ask).stdout.split() == ["rain", "probability", "no", "0.8000", "yes", "0.2000"]
    assert "COLUMN=VALUE" in refused(*ask, "wet")
    assert "twice" in refused(*ask, "grass=wet", "grass=dry")
