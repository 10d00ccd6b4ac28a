"""The weighted estimator and grown models: right, and never surer than the data allows."""

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.learners.mixture import Fit
from tan_core.learners.plain_tree import share_of_tree
from tan_core.sample import draw
from tan_core.softmax_fit import Penalty, SoftmaxProblem
from tests.support import assert_close, cli, shared, split

both_kinds = pytest.mark.parametrize("kind", ["tan", "grown"])


def noise(rows, columns=8, levels=4, classes=2, seed=0):
    random = np.random.default_rng(seed)
    frame = {f"x{i}": random.integers(0, levels, rows) for i in range(columns)}
    return pl.DataFrame(frame | {"y": random.integers(0, classes, rows)}).cast(pl.String)


def test_the_optimiser_agrees_with_scikit_learn():
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    terms = random.normal(size=(4, 1, 3000)).astype(np.float32)
    labels = (random.logistic(size=3000) < np.array([1, -2, 0, 0.5]) @ terms[:, 0]).astype(int)
    penalty = Penalty(np.full(4, 2.0), np.zeros(4), np.zeros(4, bool))
    problem = SoftmaxProblem(labels, np.ones(3000), np.zeros(1))
    found = problem.solve(terms, penalty, np.zeros(4), np.zeros(1), 1e-10)
    assert_close(
        found.weights, LogisticRegression(C=0.5, tol=1e-8).fit(terms[:, 0].T, labels).coef_[0], 1e-3
    )


@both_kinds
@pytest.mark.parametrize(
    ("shape", "copies"),
    [
        ({"rows": 12}, 1),
        ({"rows": 400}, 1),
        ({"rows": 300}, 10),
        ({"rows": 2000, "classes": 26}, 1),
        ({"rows": 6000, "levels": 2000, "columns": 3}, 1),
    ],
    ids=["tiny", "small", "duplicated", "26 classes", "thousands of levels"],
)
def test_noise_earns_no_confidence(kind, shape, copies):
    model = tan.fit(pl.concat([noise(**shape)] * copies), "y", kind=kind)
    loss = model.evaluate(noise(**shape | {"rows": 3000}, seed=1))["log_loss"]
    assert loss < np.log(shape.get("classes", 2)) + (0.2 if shape["rows"] < 50 else 0.06)


@both_kinds
def test_a_rare_class_stays_calibrated_when_rows_are_sampled(kind):
    def rows(seed):
        random = np.random.default_rng(seed)
        x = random.normal(size=(8, 300_000))
        chance = 1 / (1 + np.exp(7.6 - x[0] - 0.7 * x[1]))
        return pl.DataFrame(
            {f"x{i}": own for i, own in enumerate(x)} | {"y": random.random(300_000) < chance}
        ), chance

    (train, _), (test, chance) = rows(0), rows(1)
    model = tan.fit(train, "y", kind=kind)
    assert len(model.trained.sample) < 110_000
    p = model.predict_proba(test)["p_true"].to_numpy()
    assert p.mean() == pytest.approx(train["y"].mean(), rel=0.1)
    assert np.corrcoef(np.log(p), np.log(chance))[0, 1] > 0.8


def test_the_sample_keeps_rare_classes_and_heavy_patterns_whatever_the_split(tmp_path):
    frame = noise(150_000, 12, seed=2).with_columns(y=(pl.int_range(pl.len()) % 500 == 0))
    frame = pl.concat([frame, *[frame[7:8]] * 4000]).sample(fraction=1, shuffle=True, seed=0)
    for position, piece in enumerate(frame.reverse().iter_slices(23_000)):
        piece.write_parquet(tmp_path / f"{position}.parquet")
    whole, pieces = (tan.fit(source, "y").trained for source in (frame, tmp_path))
    sample, other = (
        draw(each.sample, whole.model.class_counts, 50_000) for each in (whole, pieces)
    )
    assert np.array_equal(sample.hashes, other.hashes) and np.array_equal(
        sample.weights, other.weights
    )
    assert_close(np.bincount(sample.labels, sample.weights), [153_700, 300], 1e-6)
    assert sample.weights.max() == 4001 and (sample.labels == 1).sum() == 300


def test_growth_finds_a_triple_and_stops():
    frame = noise(4000, 8, 2)
    x = [pl.col(f"x{i}") == "1" for i in range(5)]
    frame = frame.with_columns(y=(x[0] & x[1]) ^ (x[2] & x[3]) ^ (x[4] & x[0]))
    model = tan.fit(frame[:3000], "y", kind="grown")
    assert (
        model.evaluate(frame[3000:])["log_loss"]
        < 0.02
        < tan.fit(frame[:3000], "y").evaluate(frame[3000:])["log_loss"]
    )
    assert len(model.summary()["interactions"]) < 60
    assert len(tan.fit(frame, "y", kind="grown", max_terms=2).summary()["interactions"]) <= 2


@pytest.mark.parametrize("name", ["adult", "german_credit", "splice"])
def test_weights_improve_on_the_textbook(name):
    train, test = split(name)
    weighted, textbook = (
        tan.fit(train, "class", estimator=e).evaluate(test) for e in ("weighted", "laplace")
    )
    assert weighted["log_loss"] < textbook["log_loss"]


def test_by_default_the_weather_table_gets_the_textbook_answer():
    model = tan.fit(shared("oracles/weather/train.csv"), "class")
    day = {"outlook": "sunny", "temperature": "hot", "humidity": "high", "wind": "weak"}
    assert model.predict_one(day)["no"] > 0.5


def longest_scope(model):
    return max(len(factor.scope) for factor in model.trained.model.factors())


def test_a_rule_over_six_flags_gets_a_longer_scope_that_is_stored_and_audited(tmp_path):
    frame = noise(6000, 8, 2)
    x = [pl.col(f"x{i}") == "1" for i in range(6)]
    frame = frame.with_columns(y=x[0] & x[1] & (x[2] ^ (x[3] & (x[4] ^ x[5]))))
    frame[:4000].write_parquet(tmp_path / "rows.parquet")
    cli("train", tmp_path / "rows.parquet", "--target=y", "--kind=grown", "--model", tmp_path / "m")
    cli("audit", "--source", tmp_path / "rows.parquet", "--model", tmp_path / "m")
    model = tan.load(tmp_path / "m")
    assert 4 < longest_scope(model) <= 7
    assert model.evaluate(frame[4000:])["log_loss"] < 0.01


def test_columns_of_many_levels_are_joined_four_at_most():
    frame = noise(6000, 6, 3)
    frame = frame.with_columns(y=pl.sum_horizontal(pl.exclude("y") == "1") == 2)
    assert longest_scope(tan.fit(frame, "y", kind="grown")) == 4


def weak_pairs(rows, seed):
    """Twenty pairs of flags, each of which agrees a little more often in one class."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, rows)
    columns = {"y": y}
    for pair in range(20):
        first = random.integers(0, 2, rows)
        differs = random.random(rows) < np.where(y, 0.42, 0.58)
        columns |= {f"a{pair}": first, f"b{pair}": first ^ differs}
    return pl.DataFrame(columns).cast(pl.String)


def test_the_mean_with_the_tree_beats_growth_alone_on_many_weak_pairs(monkeypatch):
    train, test = weak_pairs(600, seed=0), weak_pairs(5000, seed=1)
    mixed = tan.fit(train, "y", kind="grown").evaluate(test)["log_loss"]
    monkeypatch.setattr("tan_core.learners.plain_tree.MOST_SHARE", 0.0)
    assert mixed < tan.fit(train, "y", kind="grown").evaluate(test)["log_loss"] - 0.005


@pytest.mark.parametrize(("tree_loss", "share"), [(90, 0.6), (100, 0.6), (104, 0.3), (200, 0)])
def test_the_trees_share_falls_as_growth_gains_more_for_each_term(tree_loss, share):
    growth = Fit(
        {(0,): 1.0, (0, 1): 1.0, (0, 2): 1.0}, np.zeros(1), np.zeros(0), np.zeros(0), 100.0
    )
    tree = Fit({(0,): 1.0}, np.zeros(1), np.zeros(0), np.zeros(0), tree_loss)
    assert share_of_tree(tree, [growth]) == pytest.approx(share)


@pytest.mark.parametrize("most", [1, 5, 12])
def test_the_tree_keeps_within_max_terms(most):
    model = tan.fit(weak_pairs(600, seed=0), "y", kind="grown", max_terms=most)
    assert sum(len(factor.scope) > 1 for factor in model.trained.model.factors()) <= most
