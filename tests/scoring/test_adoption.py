"""What release 0.1.0 stored: two versions, and the two days that each scored."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import tan_pipelines as tan
from tests.scoring.outputs import Folder
from tests.support import churn, cli, cli_json, write_partitions

COLUMNS = ["id", "plan", "region", "tenure", "churned"]


@pytest.fixture
def old(output, tmp_path):
    shutil.copytree(Path(__file__).parent / "format_1", tmp_path, dirs_exist_ok=True)
    if not isinstance(output, Folder):
        for table in ("scores", "scores_partitions"):
            output.load(table, pl.read_parquet(tmp_path / f"{table}.parquet"))
    return tmp_path / "in", tmp_path / "model", output.out


def rewrite(source, day, change):
    file = source / f"day={day}" / "part.parquet"
    change(pl.read_parquet(file, hive_partitioning=False)).write_parquet(file)


@pytest.mark.parametrize("since_then", ["nothing", "labels arrived", "its version was pruned"])
def test_scores_are_adopted_without_rescoring(since_then, old, output):
    source, model, _ = old
    before = output.table()
    assert tan.verify(*old)["passed"] and len(cli_json("drift", "--out", output.out)) == 2
    if since_then != "nothing":
        rewrite(source, 1, lambda rows: rows.with_columns(churned=pl.lit("no")))
    if since_then == "its version was pruned":
        shutil.rmtree(min((model / "versions").iterdir()))
    tan.fit(churn()[COLUMNS], "churned", key="id").save(model)
    assert tan.score(*old)["scored"] == [] and output.table().equals(before)
    assert (
        output.table("_partitions").sort("source_partition")["rows", "source"].rows()
        == [(30, str(source))] * 2
    )
    labels = pl.concat([churn(30, 1), churn(30, 2)])
    assert [r["coverage"] for r in tan.monitor(labels, "churned", output.out)["results"]] == [1, 1]
    rewrite(source, 1, lambda rows: rows.with_columns(pl.col("tenure") + 1))
    assert tan.score(*old)["replaced"] == {"day=1": "inputs changed"}
    assert len(output.table("_history")) == 30 and tan.verify(*old)["passed"]


def test_a_partition_that_changed_before_the_upgrade_is_scored(old):
    rewrite(old[0], 2, lambda rows: rows.with_columns(tenure=59 - pl.col("tenure")))
    assert [each["status"] for each in tan.verify(*old)["partitions"]] == ["verified", "differs"]
    assert tan.score(*old)["scored"] == ["day=2"]


@pytest.mark.parametrize("output", ["folder"], indirect=True)
def test_versions_are_audited_rolled_back_to_and_spared(old, tmp_path):
    model, history = old[1], tmp_path / "history"
    first, second = sorted(each.name for each in (model / "versions").iterdir())
    write_partitions(history, {3: churn(150, 13)[COLUMNS]})
    audit = tan.audit(model, history)
    assert audit["passed"]
    assert [each["status"] for each in audit["partitions"]] == ["verified", "verified", "new"]
    options = {"key": "id", "exclude": "month", "holdout": 0.1, "max_regression": 1}
    report = tan.train(history, "churned", model, keep_versions=1, **options)
    assert report["gates"][0]["passed"] and list(report["spared"]) == [first, second]
    for expected in (second, first):
        assert cli_json("promote", "--model", model, "--rollback") == {"current": expected}
    write_partitions(history, {1: churn(150, 99)[COLUMNS]})
    cli("audit", "--model", model, "--version", second, "--source", history, status=3)
