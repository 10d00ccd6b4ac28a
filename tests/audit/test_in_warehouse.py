"""The recount inside the source's database."""

import random

import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.audit import warehouse_rows, warehouse_sql
from tan_pipelines.audit.blocks import plan_blocks
from tests.audit.test_checks import alter
from tests.support import churn, cli, refused


def month(number, rows=200):
    return churn(rows, number).with_columns(month=number, share=(pl.col("id") % 4) / 3)


def statuses(report):
    return [each["status"] for each in report["partitions"]]


def test_it_reports_what_the_local_recount_does(warehouse, tmp_path):
    warehouse.load("t", pl.concat(map(month, [1, 2, 3])))
    options = {"key": "id", "holdout": 0.2, "weight": "share", "half_life": 2, "kind": "tan"}
    options |= {"partition_by": "month", "exclude": ["month", "joined"]}
    tan.train(warehouse.url, "churned", tmp_path, rename={"plan": "tariff"}, **options)
    warehouse.load("t", month(4))
    report = tan.audit(tmp_path, warehouse.url, in_warehouse=True)
    assert report["passed"] and statuses(report) == ["verified"] * 3 + ["new"]
    assert report["checks"][-1]["name"] == "source"

    moved = month(1).with_columns(pl.col("region").reverse())
    warehouse.load("t", pl.concat([moved, month(3)]), "replace")
    report = tan.audit(tmp_path, warehouse.url, in_warehouse=True)
    assert not report["passed"] and statuses(report) == ["changed", "missing", "verified"]
    assert report == tan.audit(tmp_path, warehouse.url)


@pytest.mark.parametrize("partition_by", [[], ["month"]], ids=str)
def test_a_table_that_has_grown(partition_by, postgres, tmp_path):
    postgres.load("t", pl.concat(map(month, [1, 2])))
    tan.train(postgres.url, "churned", tmp_path, exclude="id", partition_by=partition_by, bags=2)
    postgres.load("t", month(7, 30).with_columns(month=2, churned=pl.lit("maybe")))
    report = tan.audit(tmp_path, postgres.url, in_warehouse=True)
    assert report["passed"] and statuses(report)[-1] == "grown"
    assert report == tan.audit(tmp_path, postgres.url)


def test_hashes_do_not_stand_in_for_the_recount(duckdb_engine, tmp_path, monkeypatch):
    duckdb_engine.load("t", month(1))
    version = tan.train(duckdb_engine.url, "churned", tmp_path, exclude="id", kind="kdb")["version"]
    monkeypatch.setattr(warehouse_sql, "BLOCKS_PER_SCAN", 4)
    command = ["audit", "--model", tmp_path, "--source", duckdb_engine.url, "--in-warehouse"]
    cli(*command)
    alter(tmp_path / "versions" / version, "counts", lambda f: f.with_columns(pl.col("n") * 2))
    assert "source" in cli(*command, status=3).stderr


def test_a_reader_can_run_it_and_gets_only_aggregates(postgres, tmp_path, monkeypatch):
    fetched = []

    def fetch(selection, query, real=warehouse_rows.fetch):
        columns = real(selection, query)
        fetched.append(len(columns[0]))
        return columns

    monkeypatch.setattr(warehouse_rows, "fetch", fetch)
    database = postgres.url.rpartition("/")[2]
    for rows in (300, 3000):
        months = pl.concat(month(number, rows) for number in range(4))
        postgres.load(f"t{rows}", months.select("plan", "region", "churned", "month"))
        tan.train(
            postgres.url, "churned", tmp_path / str(rows), table=f"t{rows}", partition_by="month"
        )
    postgres.run(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    for rows in (300, 3000):
        assert tan.audit(tmp_path / str(rows), postgres.url, in_warehouse=True)["passed"]
    assert len(fetched) == 4 and max(fetched) < 300 and fetched[0] == fetched[2]


def test_what_cannot_be_recounted_there(duckdb_engine, tmp_path):
    rows = month(1).with_columns(note=pl.col("plan") + " customer")
    duckdb_engine.load("t", rows)
    rows.write_parquet(tmp_path / "t.parquet")
    command = ["audit", "--model", tmp_path / "m", "--in-warehouse"]
    tan.train(duckdb_engine.url, "churned", tmp_path / "m", kind="nb", exclude="id")
    assert "needs a source" in refused(*command)
    assert "needs a database" in refused(*command, "--source", tmp_path / "t.parquet")
    duckdb_engine.run("CREATE TABLE u AS SELECT * EXCLUDE (plan) FROM t")
    assert "plan" in refused(*command, "--source", duckdb_engine.url, "--table", "u")
    tan.train(duckdb_engine.url, "churned", tmp_path / "m", table="t", kind="nb", text="note")
    assert "text (note)" in refused(*command, "--source", duckdb_engine.url)


@pytest.mark.parametrize("seed", range(20))
def test_blocks_hold_every_table_once(seed):
    choose = random.Random(seed)
    slots = [choose.choice([2, 3, 9, 40, 5000]) for _ in range(12)]
    tables = {tuple(sorted(choose.sample(range(12), choose.randrange(5)))) for _ in range(80)}
    scopes = dict(enumerate(tables))
    blocks = plan_blocks(scopes, slots, choose.choice([0, 1000, 10**7]))
    assert sorted(item for block in blocks for item in block.scopes.items()) == list(scopes.items())
    for block in blocks:
        assert all(set(scope) <= set(block.attributes) for scope in block.scopes.values())


def test_all_pairs_share_few_blocks():
    pairs = [(a, b) for a in range(30) for b in range(a + 1, 30)]
    scopes = dict(enumerate([(), *((a,) for a in range(30)), *pairs]))
    assert len(plan_blocks(scopes, [9] * 30, 10**6)) == 15 * 14 // 2
