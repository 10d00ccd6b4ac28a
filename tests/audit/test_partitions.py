"""Auditing a table that has gone on changing, without the cache."""

import shutil

import polars as pl
import pytest

import tan_pipelines as tan
from tests.scoring.outputs import DuckDB, Postgres
from tests.support import churn, cli, write_partitions

MONTHS = {month: churn(300, month) for month in (1, 2, 3)}
SETTINGS = [{}, {"holdout": 0.2}, {"half_life": 2}, {"text": "plan"}, {"weight": "tenure"}]


def trained(source, **options):
    folder = source.parent / "m"
    tan.train(source, "churned", folder, **{"key": "id"} | options)
    shutil.rmtree(folder / "cache")
    return folder


def statuses(folder, source, passed):
    report = tan.audit(folder, source)
    assert report["passed"] == passed
    return {each["partition"]: each["status"] for each in report["partitions"]}


@pytest.mark.parametrize("options", SETTINGS, ids=str)
def test_partitions_that_are_new_grown_changed_or_missing(options, tmp_path):
    source = write_partitions(tmp_path / "in", MONTHS)
    folder = trained(source, **options)
    late = churn(40, 8).with_columns(region=pl.lit("a new one"), churned=pl.lit("maybe"))
    write_partitions(source, {0: churn(50, 7), 3: pl.concat([MONTHS[3], late]), 4: late})
    write_partitions(source, {1: MONTHS[1].reverse().with_columns(unrelated=1)})
    expected = ["new", "verified", "verified", "grown", "new"]
    assert list(statuses(folder, source, True).values()) == expected
    write_partitions(source, {1: MONTHS[1].with_columns(pl.col("region").reverse())})
    shutil.rmtree(source / "month=2")
    assert list(statuses(folder, source, False).values()) == [
        "new",
        "changed",
        "missing",
        "grown",
        "new",
    ]
    shown = cli("audit", "--model", folder, "--source", source, status=3).stdout
    assert "Changed     1: month=1" in shown and "Missing     1: month=2" in shown


@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
@pytest.mark.parametrize("partition_by", [[], ["month"]], ids=str)
def test_a_database_table_that_has_only_grown(kind, partition_by, tmp_path, request):
    server = request.getfixturevalue("postgres") if kind == "postgres" else None
    database = Postgres(server) if server else DuckDB(tmp_path)
    database.load("rows", pl.concat(r.with_columns(month=m) for m, r in MONTHS.items()))
    tan.train(database.out, "churned", tmp_path / "m", holdout=0.1, partition_by=partition_by)
    database.run("ALTER TABLE rows ADD COLUMN unrelated INTEGER")
    database.run(
        "INSERT INTO rows SELECT id + 500, plan, region, tenure, spend, joined, 'no', month + 1, 1 "
        "FROM rows WHERE month = 3"
    )
    assert tan.audit(tmp_path / "m", database.out)["passed"]
    database.run("UPDATE rows SET churned = 'yes' WHERE id BETWEEN 1000000 AND 1000020")
    assert "changed" in statuses(tmp_path / "m", database.out, False).values()


def test_the_same_rows_split_in_another_way(tmp_path):
    (source := tmp_path / "in").mkdir()
    MONTHS[1].write_parquet(source / "1.parquet")
    folder = trained(source)
    MONTHS[2].write_csv(source / "2.csv")
    assert statuses(folder, source, True) == {"1.parquet": "verified", "2.csv": "new"}
    folder = trained(source)
    pl.concat([MONTHS[2], MONTHS[1]]).write_parquet(tmp_path / "compacted.parquet")
    assert statuses(folder, tmp_path / "compacted.parquet", True) == {"": "verified"}


def test_many_small_partitions_are_told_apart(tmp_path):
    source = write_partitions(tmp_path / "in", {day: churn(8, day) for day in range(80)}, "day")
    folder = trained(source)
    write_partitions(source, {41: churn(8, 99)}, "day")
    found = statuses(folder, source, False)
    assert found.pop("day=41") == "changed" and set(found.values()) == {"verified"}


def test_hashes_do_not_stand_in_for_the_recount(tmp_path):
    source = write_partitions(tmp_path / "in", MONTHS)
    folder = trained(source)
    (file,) = folder.rglob("counts.parquet")
    pl.read_parquet(file).with_columns(pl.col("n") * 2).write_parquet(file)
    checks = {check["name"]: check["offending"] for check in tan.audit(folder, source)["checks"]}
    assert checks["source"] > 100
