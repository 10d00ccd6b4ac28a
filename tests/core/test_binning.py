import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.schema import Variable
from tan_core.sketch import MAX_BUCKETS, merge_sketches, sketch_numbers
from tests.support import cli

METHODS = ["quantile", "width", "mdl", "mdl+quantile"]


def awkward_numbers(seed, rows=20_000):
    random = np.random.default_rng(seed)
    return [
        random.normal(size=rows),
        random.integers(-5, 5000, rows).astype(float),
        1.7e9 + random.random(rows),
        random.standard_cauchy(rows) * 1e250,
        random.exponential(size=rows) * (random.random(rows) < 0.2),
        np.nextafter(1, 2) ** random.integers(0, 40, rows),
    ][seed % 6]


def binned(values, labels=None, **options):
    labels = np.arange(len(values)) % 2 if labels is None else labels
    model = tan.fit({"x": values, "y": labels}, "y", estimator="laplace", **options).trained
    return model.model.schema.variables[0], model.level_counts[0]


@pytest.mark.parametrize("seed", range(12))
def test_any_split_merges_to_the_same_sketch(seed):
    random, numbers = np.random.default_rng(seed), awkward_numbers(seed)
    labels = random.integers(0, 3, len(numbers)).astype(np.uint8)
    whole = sketch_numbers(numbers, labels, 3)
    order = np.argsort(numbers) if seed % 2 else random.permutation(len(numbers))
    pieces = np.split(order, np.sort(random.integers(0, len(numbers), 5)))
    merged = merge_sketches(
        [(sketch_numbers(numbers[p], labels[p], 3), np.arange(3)) for p in pieces], 3
    )
    assert merged.shift == whole.shift and len(whole.keys) <= MAX_BUCKETS
    assert np.array_equal(merged.keys, whole.keys) and np.array_equal(merged.counts, whole.counts)
    inside = [
        ((low <= numbers) & (numbers <= high)).sum()
        for low, high in zip(whole.lows[::50], whole.highs[::50], strict=True)
    ]
    assert inside == whole.counts.sum(axis=1)[::50].tolist()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(6))
def test_edges_increase_and_bins_close_on_the_right(seed, method):
    numbers = awkward_numbers(seed, 5000)
    variable, counts = binned(numbers, (numbers > np.median(numbers)).astype(int), binning=method)
    assert variable.edges and (np.diff(variable.edges) > 0).all()
    assert (
        counts.tolist()
        == np.bincount(np.searchsorted(variable.edges, numbers), minlength=variable.size).tolist()
    )
    assert len(set(variable.labels)) == variable.size


def test_equal_frequency_and_equal_width():
    numbers = np.random.default_rng(0).lognormal(size=50_000)
    assert np.abs(binned(numbers, bins=5)[1] / 10_000 - 1).max() < 0.02
    assert binned(np.linspace(0, 10, 999), binning="width", bins=4)[0].edges == (2.5, 5, 7.5)


def test_entropy_finds_the_real_cuts_and_no_others():
    random = np.random.default_rng(0)
    numbers = random.random(5000) * 10
    labels = ((numbers > 3) & (numbers < 8)) ^ (random.random(5000) < 0.05)
    assert binned(numbers, labels, binning="mdl")[0].edges == pytest.approx((3, 8), abs=0.03)
    assert binned(numbers, random.integers(0, 2, 5000), binning="mdl")[0].edges == ()


@pytest.mark.parametrize("method", METHODS)
def test_a_dominant_value_and_a_rare_second_value_keep_their_bins(method):
    random = np.random.default_rng(0)
    numbers = random.normal(size=30_000) * (random.random(30_000) < 0.3)
    assert (numbers == 0).sum() in binned(numbers, binning=method)[1]
    assert binned(np.r_[np.zeros(999), 1.0], binning=method)[1].tolist() == [999, 1]


def test_thresholds_and_labels_of_the_user():
    ages = [5, 18, 19, 65, 66, 90, None]
    variable, counts = binned(ages, column_bins={"x": "18,65:young,adult,old"})
    assert (variable.labels, counts.tolist()) == (("young", "adult", "old", None), [2, 2, 2, 1])
    with pytest.raises(tan.TanError, match="increasing"):
        binned(ages, column_bins={"x": [65, 18]})


def test_infinities_fall_in_the_outer_bins_and_nan_is_null():
    variable, counts = binned(pl.Series([-np.inf, 1, 2, np.inf, np.nan, None], dtype=pl.Float64))
    assert (variable.edges, counts.tolist()) == ((1.0,), [2, 2, 2])


def test_levels_in_words():
    tenure = Variable("tenure", "integer", edges=(6.0, 7.0, 12.0), has_null=True)
    words = [
        "tenure <= 6",
        "tenure = 7",
        "tenure = 8 to 12",
        "tenure > 12",
        "tenure is missing",
        "tenure is unobserved",
    ]
    assert [tenure.describe(code) for code in range(6)] == words
    assert Variable("x", "number", edges=(1.0, 2.5)).describe(1) == "1 < x <= 2.5"


@pytest.mark.parametrize(("rows", "bins"), [(3, 2), (400, 20), (2600, 50), (1_100_000, 1000)])
def test_sqrt_makes_the_square_root_of_the_rows_within_the_limit(rows, bins):
    values = 1 + np.arange(rows) / rows
    assert binned(values, bins="sqrt")[0].edges == binned(values, bins=bins)[0].edges
    assert binned(values, column_bins={"x": "sqrt"}, binning="mdl")[0].bins == bins


def test_sqrt_goes_by_the_counted_rows_that_have_a_number():
    frame = pl.DataFrame({"x": [*(np.arange(100) + 0.5), *[None] * 44], "y": [0, 1] * 72})
    model = tan.fit(frame.with_columns(n=4), "y", bins="sqrt", weight="n", weight_type="counts")
    assert model.trained.model.schema.variables[0].bins == 20
    assert binned(frame["x"], column_bins={"x": "width:sqrt"})[0].bins == 10


def test_sqrt_bins_stay_when_a_few_rows_come(tmp_path):
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"x": random.random(10_500), "y": random.integers(0, 2, 10_500)})
    edges = []
    (tmp_path / "t").mkdir()
    for day, rows in enumerate([frame.head(10_000), frame.tail(500)]):
        rows.write_parquet(tmp_path / "t" / f"{day}.parquet")
        cli("train", tmp_path / "t", "--target=y", "--bins=sqrt", "--model", tmp_path / "m")
        edges.append(tan.load(tmp_path / "m").trained.model.schema.variables[0].edges)
    assert edges[0] == edges[1] and len(edges[0]) == 99


@pytest.mark.parametrize("bins", [1, 1001, "root"])
def test_other_bins_are_refused(bins):
    with pytest.raises(tan.TanError, match=r"^bins: give a whole number from 2 to 1,000, or sqrt"):
        binned(np.arange(9.0), bins=bins)
