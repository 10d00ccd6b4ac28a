"""Gaussian terms: equal to a direct computation, worth having, and safe on awkward columns."""

import pickle
from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

import tan_pipelines as tan
from tan_core.counts import Counts
from tan_core.gaussian import estimate_gaussians
from tan_core.gaussian_terms import MOST_ATTRIBUTES, held_out_gaussian
from tan_core.inference import Scorer
from tests.support import assert_close


def clouds(rows=900, classes=3, columns=5, seed=0):
    """Classes that differ in their means and in how all the columns vary together."""
    shapes = np.random.default_rng(100)
    random = np.random.default_rng(seed)
    y = random.integers(0, classes, rows)
    mixing = shapes.normal(size=(classes, columns, columns))
    x = np.einsum("nab,nb->na", mixing[y], random.normal(size=(rows, columns)))
    x += shapes.normal(size=(classes, columns))[y]
    return pl.DataFrame({f"x{i}": x[:, i] for i in range(columns)} | {"y": y})


def gaussians(classifier):
    return classifier.trained.model.members[0][0].gaussians


def codes_of(model, frame):
    variables = model.schema.variables
    return np.array([each.bin_codes(frame[each.name].to_numpy()) for each in variables])


def scores_of(gaussian, codes):
    pairs = zip(gaussian.attributes, gaussian.scores, strict=True)
    return np.column_stack([scores[codes[attribute]] for attribute, scores in pairs])


def direct(z, y, classes, is_pooled, at):
    """Log densities shaped (classes, rows of `at`), from the rows themselves.

    `at` is all the rows, or one that was left out. What widens the variances is of all rows.
    """
    rows, width = z.shape
    means = [z[y == c].sum(axis=0) / ((y == c).sum() + 1) for c in range(classes)]
    scatters = [(z[y == c] - m).T @ (z[y == c] - m) for c, m in enumerate(means)]
    diagonal = np.diag(np.diag(sum(scatters)) / rows)
    pooled = (sum(scatters) + width * diagonal) / (rows + width)
    every_row = np.vstack([z, at]) if at.ndim == 1 else z
    added = np.diag(0.05 * np.maximum(1 - (every_row**2).mean(axis=0), 0.1))
    densities = []
    for c in range(classes):
        own = (scatters[c] + width * pooled) / ((y == c).sum() + width)
        covariance = (pooled if is_pooled else own) + added
        densities.append(multivariate_normal(means[c], covariance).logpdf(at))
    return np.array(densities)


@pytest.mark.parametrize("classes", [2, 3])
def test_posteriors_equal_a_direct_computation(classes):
    train = clouds(classes=classes).with_columns(x0=pl.when(pl.col("x1") > -1).then("x0"))
    model = tan.fit(train, "y").trained.model
    (component,) = model.members[0]
    assert not component.gaussians[-1].is_pooled
    codes = codes_of(model, train)
    tables_alone = replace(model, members=((replace(component, gaussians=()),),))
    expected = Scorer(tables_alone, drops_unobserved=True).log_scores(codes)
    for each in component.gaussians:
        z = scores_of(each, codes)
        expected += each.weight * direct(z, train["y"].to_numpy(), classes, each.is_pooled, z)
    found = Scorer(model, drops_unobserved=True).probabilities(codes)
    assert_close(found, softmax(expected, axis=0))


def test_held_out_values_are_near_those_of_a_refit_without_the_row():
    train = clouds(150)
    trained = tan.fit(train, "y").trained
    model, sample = trained.model, trained.sample
    assert len(sample) == 150
    counts = Counts(model.schema, source=None)
    counts.known.update(model.counts)
    for each in estimate_gaussians(counts, (0, 1, 2, 3, 4), unit=1.0):
        z = scores_of(each, sample.codes)
        refits = []
        for row in range(len(z)):
            others = np.arange(len(z)) != row
            refits.append(direct(z[others], sample.labels[others], 3, each.is_pooled, z[row]))
        expected = (np.array(refits) - np.array(refits)[:, :1]).T[1:]
        errors = []
        for left_out in (sample.copies, 0 * sample.copies):
            found = held_out_gaussian(each, sample, left_out, model.class_counts)
            errors.append(np.abs(found - expected).mean())
        assert errors[0] < 0.15 * errors[1]


@pytest.mark.parametrize("settings", [{}, {"kind": "grown"}, {"bags": 2}])
def test_they_help_and_survive_storage_and_explain_themselves(settings, tmp_path, monkeypatch):
    train, test = clouds(), clouds(seed=1)
    model = tan.fit(train, "y", **settings)
    model.save(tmp_path)
    for copy in (tan.load(tmp_path), pickle.loads(pickle.dumps(model))):
        assert_close(copy.predict_proba(test), model.predict_proba(test))
        assert copy.explain(test[:5]).equals(model.explain(test[:5]))
    monkeypatch.setattr("tan_core.gaussian_terms.MOST_ATTRIBUTES", 0)
    without = tan.fit(train, "y", **settings)
    assert model.evaluate(test)["log_loss"] < 0.8 * without.evaluate(test)["log_loss"]


def test_awkward_columns_do_no_harm():
    def awkward(frame):
        return frame.with_columns(
            twin=pl.col("x0"),
            x1=1e9 + pl.col("x1"),
            x2=(5 * pl.col("x2")).exp(),
            rare=pl.when(pl.int_range(pl.len()) < 3).then("x3"),
            flat_in_one_class=pl.when(pl.col("y") == 0).then(0.0).otherwise(pl.col("x4") > 0),
            constant=1.0,
        )

    model = tan.fit(awkward(clouds()), "y")
    plain = tan.fit(clouds(), "y").evaluate(clouds(seed=1))["log_loss"]
    assert gaussians(model)
    assert model.evaluate(awkward(clouds(seed=1)))["log_loss"] < plain + 0.02


def test_a_wide_table_gives_them_only_its_best_columns():
    model = tan.fit(clouds(600, 2, columns=50), "y")
    assert len(gaussians(model)[-1].attributes) == MOST_ATTRIBUTES


def test_models_that_gain_nothing_or_must_stay_simple_have_none():
    frame = clouds(3000, 2)
    assert not gaussians(tan.fit(frame.with_columns(pl.col("y").shuffle(0)), "y"))
    assert not gaussians(tan.fit(frame, "y", kind="nb"))
    monotonic = tan.fit(frame, "y", monotonic={"x0": "up"})
    assert [each.attributes for each in gaussians(monotonic)][-1] == (1, 2, 3, 4)


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("kind", ["tan", "grown"])
def test_an_update_estimates_them_from_all_rows(kind, is_stored, tmp_path):
    first = clouds(classes=3).filter(pl.col("y") < 2)
    later = clouds(seed=1).with_columns(x0=pl.when(pl.col("x1") > -2).then("x0"))
    model = tan.fit(first, "y", kind=kind)
    if is_stored:
        model.save(tmp_path)
        model = tan.load(tmp_path)
    updated = model.update(later)
    own = gaussians(updated)[-1]
    rows = pl.concat([first, later])
    z = scores_of(own, codes_of(updated.trained.model, rows))
    y = rows["y"].to_numpy()
    assert_close(own.means, [z[y == c].sum(axis=0) / ((y == c).sum() + 1) for c in range(3)])
    assert own.roots.shape == (3, 5, 5) and own.weight > 0


def test_exported_sql_scores_as_the_model_does_also_without_a_value():
    model = tan.fit(clouds(), "y")
    rows = clouds(60, seed=1).with_columns(
        x0=pl.when(pl.col("x1") > 0).then("x0"), id=pl.int_range(pl.len())
    )
    with duckdb.connect() as connection:
        connection.register("t", rows)
        found = connection.sql(model.export("sql", table="t", key="id")).pl().sort("id")
    expected = model.predict_proba(rows)
    assert not gaussians(model)[-1].is_pooled
    assert_close(found[expected.columns], expected, 1e-7)
