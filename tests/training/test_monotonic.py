"""A monotonic column never moves a score the wrong way."""

import numpy as np
import polars as pl
import pytest
from sklearn.isotonic import IsotonicRegression

import tan_pipelines as tan
from tan_core.monotonic import pooled_bins
from tan_core.schema import Variable
from tests.support import assert_close, chained, churn, cli, refused

KINDS = ["tan", "nb", "grown", "kdb", "aode", "spode", "multinet", "bn"]


def wavy(seed, rows=700):
    """The label follows x in waves, and through another column that tells much about x."""
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, rows).round(2)
    twin = (x // 2 + random.integers(0, 2, rows)).astype(int).astype(str)
    other = random.choice(list("abc"), rows)
    odds = 2 * np.sin(x * random.uniform(0.3, 2)) + (other == "a") * (x - 5) * random.normal()
    label = np.where(random.logistic(size=rows) < odds, "yes", "no")
    frame = pl.DataFrame({"x": x, "twin": twin, "other": other, "y": label})
    return frame.with_columns(frame["x"].scatter(np.arange(0, rows, 9), None))


def along_x(model, positive):
    """Shaped (contexts, values of x). Some contexts have unseen values and nulls."""
    grid = pl.DataFrame({"twin": [*"012345", "new", None]})
    grid = grid.join(pl.DataFrame({"other": [*"abc", "new"]}), how="cross")
    grid = grid.join(pl.DataFrame({"x": np.linspace(-1, 11, 120)}), how="cross")
    return model.predict_proba(grid, max_unseen=1)[f"p_{positive}"].to_numpy().reshape(-1, 120)


@pytest.mark.parametrize("seed", range(16))
def test_scores_never_move_the_wrong_way(seed, tmp_path):
    random = np.random.default_rng(seed)
    way = random.choice(["up", "down"]).item()
    positive = random.choice(["yes", "no"]).item()
    options = {"kind": KINDS[seed % len(KINDS)], "bags": 1 + 2 * (seed % 3 == 0)}
    model = tan.fit(wavy(seed), "y", monotonic={"x": way}, positive=positive, **options)
    model.save(tmp_path)  # which audits it in SQL
    sign = 1 if way == "up" else -1
    for each in (model, tan.load(tmp_path), model.update(wavy(seed + 100))):
        assert (sign * np.diff(along_x(each, positive))).min() > -1e-12
    free = tan.fit(wavy(seed), "y", **options)
    assert (sign * np.diff(along_x(free, positive))).min() < -0.01


def test_a_true_trend_costs_nothing():
    test = churn(4000, seed=1)
    free = tan.fit(churn(), "churned", key="id")
    bound = tan.fit(churn(), "churned", key="id", monotonic={"tenure": "down", "spend": "up"})
    assert bound.evaluate(test)["log_loss"] < free.evaluate(test)["log_loss"] + 0.002


@pytest.mark.parametrize("seed", range(20))
def test_pooling_is_isotonic_regression(seed):
    counts = np.random.default_rng(seed).uniform(0.1, 30, (12, 2))
    trend = 1 if seed % 2 else -1
    found = np.empty(12)
    for run in pooled_bins(counts, Variable("x", "number", edges=tuple(range(11)), trend=trend)):
        found[run] = counts[run, 1].sum() / counts[run].sum()
    rows = counts.sum(axis=1)
    oracle = IsotonicRegression(increasing=trend > 0)
    assert_close(found, oracle.fit_transform(range(12), counts[:, 1] / rows, sample_weight=rows))


def test_the_audit_notices_a_trend_that_was_not_kept(tmp_path):
    wavy(0).write_csv(tmp_path / "t.csv")
    arguments = ["--target", "y", "--monotonic", "X=up", "--model", tmp_path / "m"]
    assert "Monotonic   x up" in cli("train", tmp_path / "t.csv", *arguments).output
    assert tan.audit(tmp_path / "m", tmp_path / "t.csv")["passed"]
    (file,) = tmp_path.glob("m/versions/*/variables.parquet")
    pl.read_parquet(file).with_columns(-pl.col("trend")).write_parquet(file)
    checks = tan.audit(tmp_path / "m")["checks"]
    assert [check["name"] for check in checks if check["offending"]] == ["probabilities"]


def test_what_cannot_be_monotonic_is_refused(tmp_path):
    for options, cause in [
        ({"monotonic": {"other": "up"}}, "'other' is no attribute that holds numbers"),
        ({"monotonic": {"x": "up"}, "estimator": "laplace"}, "only with the weighted"),
        ({"monotonic": {"x": "up"}, "root": "x"}, "has no edges"),
    ]:
        with pytest.raises(tan.TanError, match=cause):
            tan.fit(wavy(0), "y", **options)
    with pytest.raises(tan.TanError, match="needs two classes"):
        tan.fit(chained().with_row_index("x"), "y", monotonic={"x": "up"})
    with pytest.raises(tan.TanError, match="needs two classes"):
        tan.fit(wavy(0), "y", monotonic={"x": "up"}).update(wavy(1).with_columns(y=pl.lit("new")))
    arguments = ["--target", "y", "--model", tmp_path, "--monotonic", "x=sideways"]
    assert "'up' or 'down'" in refused("train", "t.csv", *arguments)
