"""Training inside each database gives the model that fetching the rows gives."""

import logging
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core import sample
from tan_core.errors import TanError
from tan_core.sketch import order_keys
from tan_pipelines.counting.warehouse import corpus, profiles, survey, value_counts
from tan_pipelines.databases.pushdown import ClickHousePushdown, pushdown
from tan_pipelines.databases.schemes import find_database
from tan_pipelines.sources.lots import LOTS, draw_lots
from tan_pipelines.sources.lots_sql import split_rows
from tests.support import assert_close, chained, churn, cli, cli_json, refused

real_engines = ["duckdb", "postgres", "clickhouse", "spark"]  # fakesnow cannot name a type
light = pytest.mark.parametrize("warehouse", ["duckdb", "postgres", "clickhouse"], indirect=True)
once = pytest.mark.parametrize("warehouse", ["duckdb"], indirect=True)


def assert_same_model(there, here, rows, exact=True):
    assert there.trained.model.schema == here.trained.model.schema
    counts = there.trained.evidence.counts[0]
    assert counts.keys() == here.trained.evidence.counts[0].keys()
    for scope, expected in here.trained.evidence.counts[0].items():
        assert_close(counts[scope], expected, 0 if exact else 1e-9)
    assert there.trained.summary.dropped == here.trained.summary.dropped
    assert there.trained.summary.unlabelled == here.trained.summary.unlabelled
    assert there.trained.lineage.read_as == here.trained.lineage.read_as
    assert_close(there.predict_proba(rows), here.predict_proba(rows), 1e-6)


def both_ways(warehouse, rows, target, exact=True, **settings):
    warehouse.load("events", rows)
    there = tan.fit(warehouse.url, target, table="events", in_warehouse=True, **settings)
    here = tan.fit(rows, target, **settings)
    assert_same_model(there, here, rows.head(300), exact)
    assert (
        there.trained.lineage.partitions[0].hash_sum == here.trained.lineage.partitions[0].hash_sum
    )
    return there


@pytest.fixture
def fetched(monkeypatch):
    """Every batch that comes back from a database, once `watch` has been given its URL."""
    batches = []

    def watch(url):
        kind = type(find_database(url))
        stream = kind.stream

        def watched(self, sql, rows):
            for batch in stream(self, sql, rows):
                batches.append(batch)
                yield batch

        monkeypatch.setattr(kind, "stream", watched)
        return batches

    return watch


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "MOST_PER_CLASS", 300)


def every_type(rows=1500):
    random = np.random.default_rng(1)
    start = datetime(2024, 1, 1, tzinfo=UTC)
    cents = random.integers(-5000, 5000, rows).tolist()
    return churn(rows).with_columns(
        flag=random.random(rows) < 0.3,
        price=pl.Series([Decimal(each) / 100 for each in cents], dtype=pl.Decimal(10, 2)),
        grade=pl.Series([Decimal(each % 4) / 2 for each in cents], dtype=pl.Decimal(10, 2)),
        seen=pl.Series([start + timedelta(seconds=x) for x in random.random(rows) * 1e7]),
        single=pl.Series(random.integers(0, 500, rows) / 10, dtype=pl.Float32),
        zone=random.integers(0, 50, rows),
        town=pl.Series([f"town {n}" for n in random.integers(0, 60, rows)]),
        padded=pl.Series(random.choice(["a", " a", "A", "b ", "", " ", "?"], rows)),
        as_text=pl.Series((random.random(rows) * 100).round(3)).cast(pl.String),
        email=pl.Series([f"person{n}@example.com" for n in range(rows)]),
        churned=pl.when(pl.col("id") % 50 > 0).then("churned"),
    )


def test_every_type_gives_the_local_model(warehouse, small_sample):
    rows = every_type()
    if warehouse.name == "snowflake":  # all its floats have 64 bits
        rows = rows.cast({"single": pl.Float64})
    model = both_ways(warehouse, rows, "churned", categorical=["zone", "grade"], max_levels=40)
    assert set(model.trained.summary.dropped) >= {"id", "email"}


def test_awkward_names_and_values_stay_text(warehouse):
    values = ["it's", 'say "x"', "back\\slash", "`tick`", "100%", "$$", "${x}", "{0}", "a\nb", "名"]
    values += ["'); DROP TABLE events; --", ":name", "tan_part_0_"]
    random = np.random.default_rng(0)
    names = ["it's", 'a "b"', "select", "tan_label", "label", "x0", "n", "{0} %s", "名", "${x}"]
    rows = pl.DataFrame({name: random.choice(values, 400) for name in names})
    many = [f"{value} {n}" for value in values for n in range(4)]
    rows = rows.with_columns(many=pl.Series(random.choice(many, 400)), y=rows["n"].str.slice(0, 2))
    rows = rows.with_columns(pl.col("y").str.strip_chars())
    both_ways(warehouse, rows, "y", estimator="laplace")


def test_float_bits_are_exact(warehouse):
    powers = 2.0 ** np.array([-1022, -30, -1, 0, 1, 3, 29, 52, 53, 1023])
    near = [powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf)]
    random = np.random.default_rng(0)
    others = [[0.0, 5e-324, 1e-310, np.inf, 1.7976931348623157e308], random.lognormal(0, 30, 200)]
    numbers = np.concatenate(near + others)
    numbers = np.concatenate([numbers, -numbers])
    warehouse.load("numbers", pl.DataFrame({"place": range(len(numbers)), "x": numbers}))
    dialect = find_database(warehouse.url).dialect
    key = pushdown(dialect).order_key(dialect.quote("x"))
    table, place = dialect.quote("numbers"), dialect.quote("place")
    found = warehouse.run(f"SELECT {key} AS found FROM {table} ORDER BY {place}")
    assert list(map(int, found.to_series())) == order_keys(numbers).tolist()


@pytest.mark.parametrize("warehouse", real_engines, indirect=True)
def test_the_holdout_is_the_same_without_knowing_the_types(warehouse):
    rows = every_type(300).select("id", "spend", "price", "joined", "seen", "flag", "padded")
    warehouse.load("events", rows)
    dialect = find_database(warehouse.url).dialect
    everything = f"SELECT * FROM {dialect.quote('events')}"
    hashed = dict.fromkeys(rows.columns, "unknown")
    split = split_rows(pushdown(dialect), everything, hashed, True, LOTS // 2, held_out=True)
    found = warehouse.run(f"SELECT {dialect.quote('id')} FROM ({split}) AS held")
    lots, _ = draw_lots(rows.to_arrow())
    assert sorted(found.to_series()) == np.flatnonzero(lots < LOTS // 2).tolist()


@light
@pytest.mark.parametrize("kind", ["nb", "aode", "kdb", "multinet", "bn", "grown"])
def test_every_kind(warehouse, kind):
    both_ways(warehouse, chained(), "y", kind=kind)


@light
def test_many_numbers_and_repeated_rows(warehouse, small_sample, monkeypatch):
    """The first rows mislead: they are sorted, or zero, or all have one text."""
    monkeypatch.setattr(profiles, "MOST_BUCKETS", 4200)
    monkeypatch.setattr(value_counts, "COLUMNS_IN_A_QUERY", 3)
    random = np.random.default_rng(0)
    count = 12 * survey.GLANCED_ROWS
    place = np.arange(count)
    is_late = place > survey.GLANCED_ROWS + 100
    is_repeat = place % 20 == 0
    rows = pl.DataFrame(
        {
            "serial": place + 7,
            "rising": np.where(is_repeat, 0, place * 0.37),
            "amount": np.where(is_late & ~is_repeat, random.normal(0, 1, count), 0),
            "endless": np.where(is_repeat, np.inf, random.integers(-9000, 9000, count) * 1.0),
            "noise": np.where(is_repeat, 0, random.integers(0, 9, count)),
            "code": random.choice(2**60 + np.arange(3), count),
            "ticket": np.where(is_late, place.astype(str), "none"),
            "y": random.choice(["a", "b", "c"], count, p=[0.7, 0.299, 0.001]),
        }
    )
    model = both_ways(warehouse, rows, "y")
    assert set(model.trained.summary.dropped) >= {"serial", "ticket"}


@light
@pytest.mark.parametrize(
    "weights", [lambda n: n % 4, lambda n: n % 97 / 7, lambda n: 6 * (n % 400) + 3 * (n == 399)]
)
def test_weights(warehouse, weights):
    rows = churn().with_columns(w=weights(pl.col("id")))
    both_ways(warehouse, rows, "churned", exact=False, weight="w")


@light
@pytest.mark.parametrize("bad", [None, -1.0, float("inf")])
def test_a_bad_weight_is_named(warehouse, bad):
    rows = churn(100).with_columns(w=pl.when(pl.col("id") == 5).then(bad).otherwise(1.0))
    warehouse.load("events", rows)
    with pytest.raises(TanError, match=f"a weight must be 0 or more, not {bad or 'null'}"):
        tan.fit(warehouse.url, "churned", table="events", weight="w", in_warehouse=True)


@once
@pytest.mark.parametrize("small_classes", ["pool", "drop"])
def test_small_classes(warehouse, small_classes):
    rare = pl.when(pl.col("id") < 6).then(pl.format("rare {}", pl.col("id") % 2))
    rows = churn().with_columns(churned=rare.otherwise("churned"))
    both_ways(warehouse, rows, "churned", min_class_rows=10, small_classes=small_classes)


def days(*numbers, rows=600):
    return pl.concat(churn(rows, day).with_columns(day=pl.lit(day, pl.Int64)) for day in numbers)


def with_more(rows):
    return rows.with_columns(name=pl.format("ü {}", "id"), flag=pl.col("id") % 3 == 0)


def train_both_ways(warehouse, folder, **settings):
    settings |= {"table": "events", "target": "churned", "exclude": ["day"]}
    reports = []
    for name, in_warehouse in (("there", True), ("here", False)):
        model = folder / name
        reports.append(tan.train(warehouse.url, model=model, in_warehouse=in_warehouse, **settings))
    there, here = tan.load(folder / "there"), tan.load(folder / "here")
    assert_same_model(
        there, here, with_more(days(9)).with_columns(p="plan"), exact="half_life" not in settings
    )
    return there.trained.lineage, here.trained.lineage


@pytest.mark.parametrize("key", [["id"], ["name", "joined"], []])
def test_the_holdout_and_its_metrics(warehouse, tmp_path, key):
    rows = with_more(days(1))
    warehouse.load("events", pl.concat([rows, rows.head(40), rows.head(40)]))
    there, here = train_both_ways(warehouse, tmp_path, key=key, holdout=0.3, min_auc=0.5)
    assert there.held_out["confusion"] == here.held_out["confusion"]
    for metric in ("log_loss", "brier", "calibration_error"):
        assert_close(there.held_out[metric], here.held_out[metric])
    assert_close(there.held_out["auc"], here.held_out["auc"], 1e-3)
    assert there.held_out["thresholds"] == here.held_out["thresholds"]


@light
def test_a_tables_life(warehouse, tmp_path, small_sample):
    settings = {
        "partition_by": ["day"],
        "key": ["id"],
        "max_regression": 1,
        "rename": {"plan": "p"},
    }
    warehouse.load("events", days(1, 2, 3, 4, 5, 6))
    train_both_ways(warehouse, tmp_path, **settings)
    assert train_both_ways(warehouse, tmp_path, **settings)[0].counted == []

    new_values = days(7).with_columns(plan=pl.lit("gold"))
    warehouse.load("events", new_values)
    there, here = train_both_ways(warehouse, tmp_path, **settings)
    assert there.counted == ["day=7"]
    assert there.partitions == here.partitions
    assert there.gates == here.gates

    # The cached patterns of two days are too few for a sample of just those.
    there, _ = train_both_ways(warehouse, tmp_path, **settings, where="day in (5, 6)")
    assert there.counted == ["day=5", "day=6"]
    train_both_ways(warehouse, tmp_path, **settings, half_life=2)


@light
def test_what_is_fetched_stops_growing_with_the_rows(warehouse, tmp_path, fetched, small_sample):
    batches = fetched(warehouse.url)
    sizes = []
    for count in (150_000, 450_000):
        rows = churn(count).with_columns(email=pl.format("person{}@example.com", "id"))
        table = f"events{count}"
        warehouse.load(table, rows.with_columns(pl.col("id") + 987_650_000))
        batches.clear()
        settings = {"table": table, "key": ["id"], "bins": 4, "in_warehouse": True, "min_auc": 0.5}
        tan.train(warehouse.url, target="churned", model=tmp_path / table, **settings)
        sizes.append(sum(batch.nbytes for batch in batches))
        everything = str([batch.to_pydict() for batch in batches])
        assert "example.com" not in everything and " 98765" not in everything
    assert sizes[1] < 1.1 * sizes[0]


def test_a_change_during_the_run_is_noticed_and_not_cached(clickhouse, tmp_path, monkeypatch):
    clickhouse.load("events", days(1, 2))
    count_tables = corpus.count_tables

    def after_a_correction(*arguments):
        clickhouse.load("events", days(1, 2).with_columns(pl.col("plan").reverse()), "replace")
        return count_tables(*arguments)

    with monkeypatch.context() as patch, pytest.raises(TanError, match="run again"):
        patch.setattr(corpus, "count_tables", after_a_correction)
        train_both_ways(clickhouse, tmp_path, partition_by=["day"])
    clickhouse.load("events", days(1, 2), "replace")
    train_both_ways(clickhouse, tmp_path, partition_by=["day"])


def test_clickhouse_counts_in_a_hash_table_what_arrays_cannot_hold(clickhouse, monkeypatch):
    monkeypatch.setattr(ClickHousePushdown, "most_array_cells", 0)
    both_ways(clickhouse, churn(), "churned")


def test_read_access_is_enough(postgres, tmp_path):
    postgres.load("events", churn())
    name = postgres.url.rpartition("/")[2]
    postgres.run(f"CREATE ROLE {name} LOGIN PASSWORD 'reader'")
    postgres.run(f"REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC")
    postgres.run(f"GRANT SELECT ON events TO {name}")
    url = f"postgresql://{name}:reader@{postgres.url.rpartition('@')[2]}"
    arguments = ["--table", "events", "--target", "churned", "--min-auc", "0.6", "--in-warehouse"]
    assert cli_json("train", url, "--model", tmp_path / "model", *arguments)["promoted"]


@light
def test_a_dry_run_prints_queries_that_run_and_reads_nothing(warehouse, tmp_path, fetched, caplog):
    warehouse.load("events", days(1, 2))
    arguments = ["train", warehouse.url, "--table", "events", "--target", "churned"]
    arguments += ["--model", tmp_path / "model", "--in-warehouse", "--holdout", "0.2"]
    for expected_queries in (4, 5):
        batches = fetched(warehouse.url)
        batches.clear()
        before = sorted(tmp_path.rglob("*"))
        queries = cli(*arguments, "--partition-by", "day", "--dry-run").stdout.split(";\n")[:-1]
        assert not batches and sorted(tmp_path.rglob("*")) == before
        assert len(queries) == expected_queries
        for query in queries:
            assert len(warehouse.run(query))
        with caplog.at_level(logging.DEBUG, "tan_pipelines.sql"):
            cli(*arguments)


def test_what_cannot_run_there_is_refused_by_name(tmp_path):
    churn().write_parquet(tmp_path / "rows.parquet")
    arguments = [tmp_path / "rows.parquet", "--target", "churned", "--in-warehouse"]
    train = ["train", *arguments, "--model", tmp_path / "model"]
    assert "needs a database" in refused(*train)
    assert "text cannot" in refused(*train, "--text", "plan")
    assert "bags" in refused(*train, "--bags", "3")
    assert "folds cannot" in refused("evaluate", *arguments)
    assert not (tmp_path / "model").exists()
