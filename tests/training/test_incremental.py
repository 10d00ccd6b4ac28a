import shutil
from datetime import date

import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.sources.window import Window
from tests.support import churn, contents, write_partitions


@pytest.fixture
def source(tmp_path):
    return write_partitions(tmp_path / "in", {f"2024-0{m}": churn(900, m) for m in (1, 2, 3)})


def retrain(source, **options):
    """Also checks that the result is a full recount's under the same bins."""
    folder, options = source.parent / "m", {"key": "id", "include": "joined"} | options
    report = tan.train(source, "churned", folder, **options)
    model = tan.load(folder)
    edges = {
        v.name: [v.format_edge(e) for e in v.edges]
        for v in model.trained.model.schema.variables
        if v.edges
    }
    options.pop("refit_bins", None)
    assert contents(model) == contents(tan.fit(source, "churned", column_bins=edges, **options))
    assert tan.audit(folder, source)["passed"]
    return report


@pytest.mark.parametrize(
    "options", [{}, {"estimator": "laplace"}, {"half_life": 2}, {"max_levels": 3}], ids=str
)
def test_only_what_changed_is_counted(source, options):
    assert len(retrain(source, **options)["partitions_counted"]) == 3
    (source / "month=2024-01" / "part.parquet").touch()
    assert retrain(source, **options)["partitions_counted"] == []
    write_partitions(source, {"2024-04": churn(900, 4), "2024-02": churn(500, 5)})
    report = retrain(source, **options)
    if "max_levels" not in options:  # there, a change in which values pool recounts their holders
        assert report["partitions_counted"] == ["month=2024-02", "month=2024-04"]
    assert report["bins"] == "kept from the current version"
    shutil.rmtree(source / "month=2024-01")
    assert retrain(source, **options)["rows"] == 2300


def test_new_levels_nulls_and_classes_need_no_recount(source):
    retrain(source)
    first = pl.int_range(pl.len()) < 50
    new = churn(900, 4).with_columns(
        pl.when(first).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in {"plan": "annual", "churned": "maybe", "tenure": None}.items()
    )
    write_partitions(source, {"2024-04": new})
    report = retrain(source)
    assert report["partitions_counted"] == ["month=2024-04"] and report["classes"]["maybe"] == 50


@pytest.mark.parametrize(
    "options",
    [{"kind": "kdb"}, {"kind": "grown"}, {"kind": "bn"}, {"bags": 2}, {"text": "plan"}],
    ids=str,
)
def test_other_kinds_equal_a_full_recount(source, options):
    retrain(source, **options)
    write_partitions(source, {"2024-04": churn(900, 4)})
    assert retrain(source, **options)["rows"] == 3600


def test_bins_are_refitted_on_request_or_when_the_data_moves(source):
    retrain(source)
    assert retrain(source, refit_bins=True)["bins"] == "refitted on request"
    write_partitions(source, {"2024-04": churn(2000, 4).with_columns(pl.col("spend") + 500)})
    assert retrain(source)["bins"] == "refitted for spend (the data moved off them)"
    assert "settings changed" in retrain(source, bins=4)["bins"]


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:400] + bytes(64) + b[464:]]
)
def test_a_damaged_cache_is_rebuilt(source, damage):
    retrain(source)
    for file in (source.parent / "m" / "cache").iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert len(retrain(source)["partitions_counted"]) == 3
    assert retrain(source)["partitions_counted"] == []


def test_windows_expire_partitions_and_the_cache_follows(source):
    retrain(source)
    entries = len(list((source.parent / "m" / "cache").iterdir()))
    report = retrain(source, last_days=40, as_of=date(2024, 3, 15))
    assert (report["rows"], report["partitions_counted"]) == (1800, [])
    assert len(list((source.parent / "m" / "cache").iterdir())) == entries - 2


def test_time_decay_halves_older_partitions(source):
    assert sum(retrain(source, half_life=1)["classes"].values()) == 900 * 1.75


def test_filters_on_rows_and_on_partitions(source):
    rows = pl.read_parquet(source, hive_partitioning=False).with_columns(
        month=pl.int_range(2700) // 900
    )
    assert retrain(source, where="tenure > 9 AND month <> '2024-01'")["rows"] == len(
        rows.filter(pl.col("tenure") > 9, pl.col("month") > 0)
    )
    within = rows.filter(pl.col("joined").is_between(date(2021, 1, 1), date(2021, 6, 30)))
    assert retrain(source, date_column="joined", since="2021-01-01", until="2021-06-30")[
        "rows"
    ] == len(within)
    (source / "month=2024-01" / "part.parquet").write_bytes(b"never opened")
    assert retrain(source, where="month >= '2024-02'")["rows"] == 1800
    with pytest.raises(tan.TanError, match="tenur"):
        tan.fit(source / "month=2024-02", "churned", where="tenur > 1")


def test_many_small_partitions_are_cached_together(tmp_path):
    source = write_partitions(tmp_path / "in", {day: churn(20, day) for day in range(150)}, "day")
    retrain(source, exclude="day")
    write_partitions(source, {150: churn(20, 150)}, "day")
    assert 1 <= len(retrain(source, exclude="day")["partitions_counted"]) < 100


def test_a_model_kept_inside_its_source_is_not_read_as_data(source):
    assert [tan.train(source, "churned", source / "model")["rows"] for _ in range(2)] == [2700] * 2


@pytest.mark.parametrize(
    ("name", "since", "until", "inside"),
    [
        ("year=2024/month=3/day=9", "2024-03-10", None, False),
        ("year=2024/month=3/day=10", "2024-03-10", "2024-03", True),
        ("dt=20240310", "2024-03-01", "2024-03-09", False),
        ("month=2024-03", "month=2024-03", "2024-03-01", True),
        ("shop=1950", "100", "3000", True),
    ],
)
def test_ranges_of_partitions(name, since, until, inside):
    assert Window(None, since, until).holds_partition(name) == inside
    with pytest.raises(tan.TanError, match="cannot be compared"):
        Window(None, "2024-03-01", None).holds_partition("month=3")
