from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tan_pipelines as tan
from tan_core import elimination, joint
from tan_core.bin_values import bin_medians
from tan_core.counts import Counts
from tan_core.sketch import sketch_numbers
from tan_pipelines.sources import request
from tests.networks.cases import SPRINKLER, Enumeration, Network, loaded
from tests.networks.test_questions import FITTED
from tests.support import chained, churn


def with_nulls(frame, share=0.3, seed=0):
    random = np.random.default_rng(seed)
    return frame.with_columns(
        pl.when(pl.Series(random.random(len(frame)) >= share)).then(name).alias(name)
        for name in frame.columns
    )


def assert_likeliest(truth, holed, filled):
    for before, after in zip(holed.to_dicts(), filled.to_dicts(), strict=True):
        evidence = {name: value for name, value in before.items() if value is not None}
        assert after | evidence == after
        for column in truth.states.keys() & before.keys() - evidence.keys():
            weights = truth.weights(column, evidence)
            weights.pop(None, None)
            assert weights[after[column]] == pytest.approx(max(weights.values()), rel=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_imputing_equals_enumeration_on_random_networks(seed, tmp_path, monkeypatch):
    if seed > 3:
        monkeypatch.setattr(elimination, "WORKING_CELLS", 2000)
        monkeypatch.setattr(joint, "WORKING_CELLS", 200)
        monkeypatch.setattr(request, "MOST_BATCH_ROWS", 50)
    network = Network.random(seed, zeros=0.3 * (seed % 2))
    model = loaded(tmp_path, network.bif(), "n0")
    holed = with_nulls(model.sample(120, seed=seed), 0.45)
    assert_likeliest(network.enumeration(), holed, model.impute(holed))


@pytest.mark.parametrize("options", FITTED, ids=str)
def test_imputing_equals_enumeration_on_models_with_null_levels(options):
    model = tan.fit(with_nulls(chained(attributes=4), 0.5), "y", estimator="backoff", **options)
    truth = Enumeration.of(model)
    holed = with_nulls(chained(50, attributes=4, seed=1))
    assert_likeliest(truth, holed, model.impute(holed))
    assert_likeliest(truth, holed.drop("y"), model.impute(holed.drop("y")))


@pytest.mark.parametrize("options", FITTED[:5], ids=str)
def test_samples_follow_the_joint_distribution(options):
    model = tan.fit(chained(attributes=4), "y", estimator="backoff", **options)
    truth = Enumeration.of(model)
    rows = 60_000
    counts = np.zeros(truth.joint.shape)
    for *values, count in model.sample(rows, seed=1).group_by(*truth.states).len().rows():
        counts[tuple(map(list.index, truth.states.values(), values))] = count
    chi_square = ((counts - rows * truth.joint) ** 2 / (rows * truth.joint)).sum()
    assert chi_square < counts.size + 5 * (2 * counts.size) ** 0.5


def test_a_network_refitted_on_its_own_samples_recovers_its_tables(tmp_path):
    network = Network.random(3, zeros=0.2)
    rows = loaded(tmp_path, network.bif(), "n0").sample(200_000, seed=0)
    refitted = tan.from_network(tmp_path / "network.bif", "n0", rows, alpha=1e-6).trained.model
    schema = refitted.schema
    counts = Counts(schema, None)
    counts.known = dict(refitted.counts)
    for table in (factor.table for factor in refitted.factors()):
        *parents, child = (schema.variable(node) for node in table.conditional.nodes)
        written = network.parents[child.name]
        assert sorted(written) == sorted(parent.name for parent in parents)
        expected = network.tables[child.name].transpose(
            *(written.index(parent.name) for parent in parents), len(parents)
        )
        for axis, each in enumerate((*parents, child)):  # a state may be impossible
            expected = expected.take(list(map(network.states[each.name].index, each.values)), axis)
        totals = table.conditional.counts(counts).sum(-1, keepdims=True)
        assert (abs(table.probabilities - expected) * totals**0.5 < 2.5).all()  # 5 standard errors


def test_seeds_sizes_and_impossible_rows(tmp_path):
    model = loaded(tmp_path, SPRINKLER)
    rows = model.sample(5000, seed=4)
    assert rows.equals(model.sample(5000, seed=4)) and not rows.equals(model.sample(5000))
    assert rows.filter(rain="yes", sprinkler="on").is_empty()
    assert model.sample(0).schema == rows.schema
    for bad in (-1, 2.5, "3"):
        with pytest.raises(tan.TanError, match="rows must be a whole number"):
            model.sample(bad)
    assert model.impute({"rain": "yes", "sprinkler": "on", "grass": None})["grass"] == "wet"
    with pytest.raises(tan.TanError, match="cannot follow a prior"):
        tan.fit(chained(), "y", estimator="backoff", **FITTED[5]).sample(1)


def typed(rows=600):
    random = np.random.default_rng(0)
    base = random.integers(0, 40, rows)

    def near():
        return (base + random.integers(0, 8, rows)).tolist()

    return pl.DataFrame(
        {
            "small": pl.Series(near(), dtype=pl.Int8),
            "single": pl.Series(near(), dtype=pl.Float32) / 10,
            "money": [Decimal(n) / 4 + Decimal("0.00") for n in near()],
            "day": [date(2024, 1, 1) + timedelta(n) for n in near()],
            "moment": (pl.Series(near()) * 10**13).cast(pl.Datetime("ns", "Asia/Tokyo")),
            "wait": [timedelta(minutes=n) for n in near()],
            "clock": [time(9, n) for n in near()],
            "flag": [n > 20 for n in near()],
            "code": [n // 10 for n in near()],
            "word": [f"w{n // 10}" for n in near()],
            "listed": pl.Series([f"e{n // 20}" for n in near()], dtype=pl.Enum(["e2", "e1", "e0"])),
            "coded": pl.Series([f"c{n // 20}" for n in near()], dtype=pl.Categorical),
            "y": [int(n > 25) for n in near()],
        }
    )


@pytest.fixture(scope="module")
def typed_model():
    return tan.fit(typed(), "y", estimator="backoff", categorical="code")


def test_imputed_values_keep_their_types_and_fall_in_the_likeliest_level(typed_model):
    from tan_pipelines.encoding.arrow import encode_table

    holed = with_nulls(typed(25)).with_columns(other=pl.lit(None, pl.Int16))
    filled = typed_model.impute(holed)
    assert filled.schema == holed.schema
    assert filled.null_count().row(0) == (0,) * 13 + (25,)
    schema = typed_model.trained.model.schema
    codes, _ = encode_table(schema, filled.to_arrow(), range(12))
    for position, row in enumerate(holed.drop("other").to_dicts()):
        for attribute, name in enumerate(schema.names):
            if row[name] is None:
                chances = list(typed_model.query(name, row).values())
                assert codes[attribute, position] == np.argmax(chances)
            else:
                assert filled[position, name] == row[name]


def test_each_kind_of_frame_comes_back_as_it_came(typed_model, tmp_path):
    holed = with_nulls(typed(40))
    expected = typed_model.impute(holed)
    assert typed_model.impute(holed.lazy()).collect().equals(expected)
    holed.write_parquet(tmp_path / "rows.parquet")
    assert typed_model.impute(tmp_path / "rows.parquet").to_dicts() == expected.to_dicts()
    newest = holed.to_arrow(compat_level=pl.CompatLevel.newest())
    for table in (holed.to_arrow(), newest, holed.rechunk().to_arrow().to_batches()[0]):
        filled = typed_model.impute(table)
        assert type(filled) is type(table) and filled.schema == table.schema
        assert filled.to_pylist() == expected.to_arrow().to_pylist()
    assert typed_model.impute(holed.head(0)).schema == holed.schema

    plain = holed.drop("single").with_columns(single=holed["single"].cast(pl.Float64))
    expected = typed_model.impute(plain)
    rows = plain.to_dicts()
    assert typed_model.impute(rows) == expected.to_dicts() and rows == plain.to_dicts()
    assert typed_model.impute(plain.to_dict(as_series=False)) == expected.to_dict(as_series=False)


@pytest.mark.parametrize("nullable", [False, True])
def test_pandas_keeps_its_index_and_types(typed_model, nullable):
    holed = with_nulls(typed(40))
    frame = holed.to_pandas().set_axis([7] * 40)
    frame = frame.convert_dtypes() if nullable else frame
    before = frame.copy()
    filled = typed_model.impute(frame)
    pd.testing.assert_frame_equal(frame, before)
    assert filled.index.equals(frame.index) and not filled.isna().any().any()
    assert list(map(str, filled.dtypes)) == list(map(str, frame.dtypes))
    expected = typed_model.predict_proba(typed_model.impute(holed))
    assert typed_model.predict_proba(filled).equals(expected)


def test_columns_whose_type_or_name_differs_from_training(tmp_path):
    model = loaded(tmp_path, SPRINKLER)
    frame = pd.DataFrame({" Grass ": pd.Categorical(["wet", None]), "sprinkler": np.nan})
    assert model.impute(frame).to_numpy().tolist() == [["wet", "on"], ["dry", "off"]]
    only_wet = pl.Series([None, "wet"], dtype=pl.Enum(["wet", "damp"]))
    filled = model.impute(pl.DataFrame({"grass": only_wet, "sprinkler": ["?", "odd"]}))
    assert filled.rows() == [("wet", "off"), ("wet", "odd")]
    assert (
        model.impute(pa.table({"grass": [None], "sprinkler": ["on"]}))["grass"][0].as_py() == "wet"
    )
    (tmp_path / "rows.csv").write_text("id,Grass,sprinkler\n007,,on\n008,dry,\n")
    assert model.impute(tmp_path / "rows.csv").rows() == [
        ("007", "wet", "on"),
        ("008", "dry", "off"),
    ]
    with pytest.raises(tan.TanError, match="no column 'grass'"):
        model.impute({"sprinkler": [None]})
    with pytest.raises(tan.TanError, match="never seen"):
        model.impute({"grass": ["WET!"] * 60, "sprinkler": [None] * 60})


def test_sampled_values_have_their_types_and_their_levels_shares():
    rows = churn().with_columns(shop=pl.col("id") % 7, is_new=pl.col("tenure") < 9)
    model = tan.fit(
        rows, "churned", key="id", estimator="backoff", categorical="shop", max_levels=4
    )
    drawn = model.sample(40_000, seed=0)
    assert dict(drawn.schema) == dict(rows.drop("id").schema) | {"shop": pl.String}
    assert drawn["shop"].n_unique() == 7
    bins = {v.name: v for v in model.trained.model.schema.variables if v.edges}
    edges = {name: list(map(v.format_edge, v.edges)) for name, v in bins.items()}
    again = tan.fit(drawn, "churned", alpha=1, column_bins=edges, max_levels=4, categorical="shop")
    for name in ("spend", "tenure", "joined", "region", "is_new"):
        assert again.query(name) == pytest.approx(model.query(name), abs=0.01)


def test_a_bin_is_stood_for_by_its_median():
    numbers = np.array([0, 0, 0, 5, 7.25, 9, 100])
    sketch = sketch_numbers(numbers, np.zeros(7, np.uint8), 1)
    assert bin_medians(sketch, [4, 10, 20]) == [0, 7.25, None, 100]
