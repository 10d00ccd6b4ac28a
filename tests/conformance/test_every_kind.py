"""What must hold for every kind of model under every estimator."""

import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import assert_close, chained, contents, enumerated, with_unseen

KINDS = ["nb", "tan", "spode", "aode", "kdb", "multinet", "bn"]
VARIANTS = {
    f"{k}-{e}": {"kind": k, "estimator": e}
    for k in KINDS
    for e in ("laplace", "backoff", "weighted")
}
VARIANTS |= {
    f"{k}-bags": {"kind": k, "estimator": "laplace", "bags": 3} for k in ("tan", "aode", "multinet")
}
VARIANTS |= {
    "grown": {"kind": "grown"},
    "grown-bags": {"kind": "grown", "bags": 2},
    "kdb-auto": {"kind": "kdb", "k": "auto", "estimator": "backoff"},
    "kdb-3": {"kind": "kdb", "k": 3, "estimator": "laplace"},
    "bn-k2": {"kind": "bn", "search": "k2", "order": ["a0", "a1", "y"], "estimator": "backoff"},
}
ATTRIBUTES = [f"a{position}" for position in range(5)]


@cache
def fitted(name, classes):
    return tan.fit(chained(classes=classes), "y", **VARIANTS[name])


@pytest.fixture(params=[(name, 2 + i % 2) for i, name in enumerate(VARIANTS)], ids=str)
def case(request):
    name, classes = request.param
    test = with_unseen(chained(40, classes=classes, seed=1), ATTRIBUTES)
    test = pl.concat(
        [test, test.head(1).with_columns(**dict.fromkeys(ATTRIBUTES, pl.lit("never")))]
    )
    return fitted(name, classes), VARIANTS[name], chained(classes=classes), test


def test_posteriors_equal_enumeration(case):
    model, _, _, test = case
    expected = [enumerated(model, row) for row in test.iter_rows(named=True)]
    assert_close(model.predict_proba(test), expected, 1e-12)
    assert_close(
        [list(model.predict_one(row).values()) for row in test.iter_rows(named=True)],
        expected,
        1e-12,
    )


def test_it_beats_the_prior(case):
    model, _, train, _ = case
    assert model.evaluate(train)["log_loss"] < 0.8 * np.log(train["y"].n_unique())


def test_saving_loading_and_auditing(case, tmp_path):
    model, _, train, test = case
    train.write_parquet(tmp_path / "train.parquet")
    model.save(tmp_path / "m")
    loaded = tan.load(tmp_path / "m")
    assert contents(loaded) == contents(model)
    for copy in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert copy.predict_proba(test).equals(model.predict_proba(test))
    assert tan.audit(tmp_path / "m", tmp_path / "train.parquet")["passed"]


def test_row_and_column_order_change_nothing(case):
    model, options, train, test = case
    shuffled = train.sample(fraction=1, shuffle=True, seed=5).select(reversed(train.columns))
    assert contents(tan.fit(shuffled, "y", **options)) == contents(model)
    assert model.predict_proba(test.select(reversed(test.columns))).equals(
        model.predict_proba(test)
    )


def test_a_count_column_stands_for_its_rows(case):
    model, options, train, test = case
    counted = tan.fit(train.group_by(train.columns).len("count"), "y", weight="count", **options)
    assert_close(counted.predict_proba(test), model.predict_proba(test), 1e-12)


def test_contributions_add_up_to_the_score(case):
    model, _, _, test = case
    parts, probabilities = model.explain(test), model.predict_proba(test)
    sums = parts.group_by("row", "toward", "against").agg(pl.col("contribution").sum()).sort("row")
    expected = [
        np.log(probabilities[row, f"p_{a}"] / probabilities[row, f"p_{b}"])
        for row, a, b, _ in sums.rows()
    ]
    assert_close(sums["contribution"], expected)
    used = [ATTRIBUTES[attribute] for attribute in model.trained.model.used]
    assert parts["columns"].to_list() == ["(baseline)", *used] * len(test)
    apart = model.explain(test, interactions=True)
    assert_close(
        apart.group_by("row").agg(pl.col("contribution").sum()).sort("row")[:, 1], expected
    )


def test_updating_adds_rows_levels_and_classes(case, tmp_path):
    model, options, train, test = case
    before = model.predict_proba(test)
    more = chained(300, classes=4, seed=3).with_columns(pl.col("a1").replace("v0", "new"))
    model.save(tmp_path)
    for start in (tan.load(tmp_path), model):
        updated = start.update(more)
        assert updated.summary()["classes"] == dict(
            pl.concat([train, more])["y"].value_counts().rows()
        )
        updated.save(tmp_path)  # which audits it
    assert model.predict_proba(test).equals(before)
    if options["kind"] not in ("kdb", "bn", "grown") and "bags" not in options:
        whole = tan.fit(pl.concat([train, more]), "y", **options)
        assert contents(updated) == contents(whole)
