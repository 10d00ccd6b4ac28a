"""`where`, `from` and `to` choose rows, and change nothing else."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.config.source import SourceSettings
from tan_pipelines.sources.holdout import Holdout
from tan_pipelines.sources.opening import open_source
from tan_pipelines.sources.request import Request
from tests.support import churn, cli, contents, read_scores, write_partitions


def ids(source):
    return [i for batch in source.batches(Request(("id",))) for i in batch()["id"].to_pylist()]


@pytest.fixture
def lake(tmp_path):
    return write_partitions(tmp_path / "t", {1: churn(200, 1), 2: churn(200, 2)})


@pytest.mark.parametrize("where", ["paid = 1", "id > 0 AND paid = 1", "price > 0 AND paid = 1"])
def test_a_filter_does_not_retype_columns(where, tmp_path):
    lines = [f"{i}.0,{i % 2},{i % 3}.10,{i % 4 // 2}" for i in range(1, 41)]
    (tmp_path / "all.csv").write_text("\n".join(["id,paid,price,y", *lines]).replace("0.10", "3.1"))
    (tmp_path / "paid.csv").write_text(
        "\n".join(["id,paid,price,y", *lines[::2]]).replace("0.10", "3.1")
    )
    options = {"categorical": ["id", "price"]}
    model = tan.fit(tmp_path / "all.csv", "y", where=where, **options)
    assert contents(model) == contents(tan.fit(tmp_path / "paid.csv", "y", **options))


def test_a_filter_takes_the_case_twin_that_it_names():
    rows = {"v": [0, 0, 0, 1] * 9, "V": [0, 1] * 18, "y": ["a", "b"] * 18}
    model = tan.fit(rows, "y")
    assert [len(model.predict(rows, where=w)) for w in ("v = 1", '"V" = 1')] == [9, 18]
    with pytest.raises(tan.TanError, match="cannot tell the columns"):
        model.predict(rows, where='v = "V"')


@pytest.mark.parametrize("unit", ["ns", "us", "day"])
def test_one_bound_has_no_hidden_other(unit):
    days = [date(2024, 1, 1), date(2024, 3, 1), date(2200, 1, 1) if unit == "ns" else date.max]
    day = pl.Series(days, dtype=pl.Date).cast(pl.Date if unit == "day" else pl.Datetime(unit))
    frame = pl.DataFrame({"id": range(3), "day": day})
    cases = {("since", "2024-02-01"): [1, 2], ("until", "2024-02-01"): [0]}
    for (bound, value), expected in (cases | {("until", "9999-12-31"): [0, 1, 2]}).items():
        with open_source(SourceSettings.parse({"date_column": "day", bound: value}), frame) as rows:
            assert ids(rows) == expected


@pytest.mark.parametrize(
    ("where", "is_pure"),
    [
        ("tenure + 1 IN (1, 2) OR year(joined) > 2020 AND plan LIKE 'p%' -- note", True),
        ("nullif(TENURE, 3) > 5", True),
        ("month >= 1 OR now() IS NULL", True),  # it takes or leaves whole partitions
        ("joined < now()", False),
        ("joined < current_date", False),
        ("age(joined::TIMESTAMP) > INTERVAL 1 DAY", False),
        ("joined < ago(INTERVAL 1 DAY)", False),
        ("random() < 0.5", False),
        ("id NOT IN (SELECT 1)", False),
    ],
)
def test_only_a_pure_filter_has_a_stamp_and_every_pass_has_the_same_rows(lake, where, is_pure):
    with open_source(SourceSettings.parse({"where": where}), lake) as source:
        assert [bool(partition.stamp()) for partition in source.partitions] == [is_pure] * 2
        assert ids(source) == ids(source) != []


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_a_random_filter_samples_rows(kind, lake, tmp_path):
    if kind == "delta":
        for seed in range(4):
            churn(100, seed).write_delta(tmp_path / "d", mode="append")
        lake = tmp_path / "d"
    assert 130 < tan.fit(lake, "churned", where="random() < 0.5").summary()["rows"] < 270
    expected = contents(tan.fit(pl.read_parquet(lake / "**/*.parquet").filter(tenure=7), "churned"))
    options = {"exclude": "month"} if kind == "parquet" else {}
    assert contents(tan.fit(lake, "churned", where="tenure = 7", **options)) == expected


def test_models_and_scores_follow_an_opt_out_list(lake, tmp_path):
    where = ["--where", f"id NOT IN (FROM '{tmp_path / 'optout.csv'}')", "--model", tmp_path / "m"]
    everyone = set(pl.read_parquet(lake)["id"])
    for leaving in ([10**6], [10**6 + 1, 10**6 + 2, 2 * 10**6]):
        pl.DataFrame({"id": leaving}).write_csv(tmp_path / "optout.csv")
        cli("train", lake, "--target", "churned", "--key", "id", *where)
        assert tan.load(tmp_path / "m").summary()["rows"] == 400 - len(leaving)
        cli("score", lake, "--out", tmp_path / "s", *where)
        assert set(read_scores(tmp_path / "s")["id"]) == everyone - set(leaving)


def test_the_clock_is_read_once_in_a_run():
    now = datetime.now(UTC)
    frame = pl.DataFrame({"id": range(5000)})
    frame = frame.with_columns(at=now + pl.col("id") * timedelta(milliseconds=10))
    with open_source(SourceSettings.parse({"where": '"at" >= now()'}), frame) as source:
        first = ids(source)
        tan.fit(churn(), "churned")  # time passes
        assert ids(source) == first


def test_a_filtered_text_file_holds_out_the_rows_that_it_always_has(tmp_path):
    (tmp_path / "t.csv").write_text("id,paid\n" + "".join(f"{i},{i % 2}\n" for i in range(40)))
    with open_source(SourceSettings.parse({"where": "paid = 1"}), tmp_path / "t.csv") as source:
        kept = ids(Holdout(0.3, (), ("id", "paid")).training_rows(source))
    rows = pl.DataFrame({"id": range(1, 40, 2), "paid": 1})  # both were hashed as numbers
    with open_source(SourceSettings.parse({}), rows) as source:
        assert kept == ids(Holdout(0.3, (), ("id", "paid")).training_rows(source))
