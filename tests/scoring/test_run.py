import os
import shutil

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

import tan_pipelines as tan
from tests.support import assert_close, churn, cli, cli_json, read_scores, refused, write_partitions


@pytest.fixture
def folders(tmp_path):
    tan.fit(churn(), "churned", key="id").save(tmp_path / "m")
    write_partitions(
        tmp_path / "in", {s: churn(300, i) for i, s in enumerate(["007", "008", "010"], 1)}, "shop"
    )
    return tmp_path / "in", tmp_path / "m", tmp_path / "out"


def test_scores_mirror_the_partitions_and_any_reader_opens_them(folders):
    source, model, out = folders
    report = tan.score(*folders)
    assert report["scored"] == ["shop=007", "shop=008", "shop=010"] and report["rows"] == 900
    scores = read_scores(out / "shop=008")
    assert scores.schema == {
        "id": pl.Int64,
        "prediction": pl.String,
        "p_no": pl.Float64,
        "p_yes": pl.Float64,
        "model_version": pl.String,
    }
    rows, loaded = churn(300, 2), tan.load(model)
    assert scores["id"].equals(rows["id"]) and scores["prediction"].equals(loaded.predict(rows))
    assert scores["p_no", "p_yes"].equals(loaded.predict_proba(rows))
    assert set(scores["model_version"]) == {loaded.version}
    assert (
        len(pl.read_parquet(out))
        == len(pq.read_table(out))
        == len(duckdb.read_parquet(f"{out}/**/*.parquet"))
        == 900
    )
    assert sorted(os.listdir(source.parent)) == ["in", "m", "out", "out.records"]


def test_row_order_survives_row_groups_files_and_threads(folders, tmp_path):
    rows = churn(700_000, 4)
    (tmp_path / "big").mkdir()
    rows[:400_000].write_parquet(tmp_path / "big" / "2.parquet", row_group_size=10**6)
    rows[400_000:].write_parquet(tmp_path / "big" / "10.parquet", row_group_size=7000)
    tan.score(tmp_path / "big", *folders[1:])
    scores = read_scores(folders[2])
    assert scores["id"].equals(rows["id"])
    assert_close(scores["p_yes"], tan.load(folders[1]).predict_proba(rows)["p_yes"], 0)


def test_only_new_and_changed_partitions_are_scored(folders):
    source, _, out = folders
    tan.score(*folders)
    (out / "shop=007" / "mine.txt").write_text("keep")
    (source / "shop=010" / "part.parquet").touch()
    write_partitions(source, {"007": churn(60, 7), "011": churn(70, 8)}, "shop")
    assert tan.score(*folders)["scored"] == ["shop=007", "shop=011"]
    assert len(pl.read_parquet(out / "shop=007" / "*.parquet")) == 60
    assert tan.score(*folders, force=True, since=8, until="010")["scored"] == [
        "shop=008",
        "shop=010",
    ]
    (out / "shop=008" / "tan-scores.parquet").write_bytes(b"damaged")
    write_partitions(source, {"010": churn(0)}, "shop")
    shutil.rmtree(source / "shop=007")
    report = tan.score(*folders)
    assert (report["scored"], report["not_in_source"]) == (["shop=008", "shop=010"], ["shop=007"])
    assert tan.score(*folders, prune=True)["pruned"] == ["shop=007"]
    assert sorted(p.parent.name for p in out.rglob("*.parquet")) == ["shop=008", "shop=011"]
    assert (out / "shop=007" / "mine.txt").read_text() == "keep"


def test_a_change_that_keeps_size_and_time_is_noticed(folders, tmp_path):
    file = tmp_path / "t.csv"
    churn(100).write_csv(file)
    tan.score(file, *folders[1:])
    before = file.stat()
    file.write_text(file.read_text().replace("north", "south"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert tan.score(file, *folders[1:])["rows"] == 100


def test_what_a_new_version_does_to_old_scores(folders):
    source, model, out = folders
    old = tan.score(*folders)["version"]
    new = tan.fit(churn(seed=9), "churned", key="id").save(model)
    write_partitions(source, {"011": churn(70, 8)}, "shop")
    assert (
        "3 keep an earlier version's scores"
        in cli("score", source, "--model", model, "--out", out).stdout
    )
    assert dict(read_scores(out)["model_version"].value_counts().rows()) == {old: 900, new: 70}
    assert len(tan.score(*folders, rescore=True)["scored"]) == 3
    tan.load(model).update(churn(50).with_columns(churned=pl.lit("paused"))).save(model)
    served = read_scores(out)
    write_partitions(source, {"012": churn(70, 9)}, "shop")
    assert tan.score(*folders)["scored"] == ["shop=012"]
    assert read_scores(out)[:970].drop("p_paused").equals(served)
    assert read_scores(out)["p_paused"].null_count() == 970


def test_one_bad_partition_fails_by_name_and_loses_nothing(folders):
    source, model, out = folders
    tan.score(*folders)
    before = read_scores(out / "shop=008")
    renamed = churn(300).with_columns(pl.col("plan") + "-2")
    write_partitions(
        source, {"008": renamed, "009": churn(9).drop("tenure"), "011": churn(70)}, "shop"
    )
    message = refused("score", source, "--model", model, "--out", out)
    assert (
        "partition shop=008: 100% of column 'plan'" in message
        and "also failed: shop=009" in message
    )
    assert read_scores(out / "shop=008").equals(before) and len(read_scores(out / "shop=011")) == 70
    assert tan.score(*folders, until=8, max_unseen=1)["unseen"] == {"plan": 300}


def test_outputs_that_would_mix_or_overwrite_are_refused(folders, tmp_path):
    source, model, out = folders
    assert "inside the source" in refused(
        "score", source, "--model", model, "--out", source / "scores"
    )
    tan.score(*folders)
    churn(9).write_parquet(tmp_path / "flat.parquet")
    assert "partitioned in another way" in refused(
        "score", tmp_path / "flat.parquet", "--model", model, "--out", out
    )
    churn(9).write_parquet(out / "shop=007" / "tan-scores.parquet")
    assert "not written by tan" in refused("score", source, "--model", model, "--out", out)
    churn(0).write_parquet(tmp_path / "flat.parquet")
    assert "no rows" in refused(
        "score", tmp_path / "flat.parquet", "--model", model, "--out", tmp_path / "o"
    )


def test_drift_is_recorded_shown_and_can_fail_the_run(folders):
    source, model, out = folders
    moved = churn(1000, 5).with_columns(
        pl.col("tenure") // 6, region=pl.when(pl.col("id") % 4 == 0).then(pl.lit("new"))
    )
    write_partitions(source, {"011": moved}, "shop")
    command = ["score", source, "--model", model, "--out", out]
    assert "75% of column 'region' is null" in refused(*command)
    for _ in range(2):
        stopped = cli(*command, "--max-unseen", 1, "--max-psi", 0.25, status=3)
        assert "shop=011: PSI of" in stopped.stderr and not (out / "shop=011").exists()
    assert "Warning     shop=011: PSI of tenure" in cli(*command, "--max-unseen", 1).stdout
    *steady, last = cli_json("drift", "--out", out)
    assert all(
        record["score_psi"] < 0.1 and record["features"]["tenure"]["psi"] < 0.1 for record in steady
    )
    assert last["score_psi"] > 0.25 and last["features"]["tenure"]["psi"] > 1
    assert (last["features"]["region"]["unseen_rate"], last["features"]["region"]["null_rate"]) == (
        0.25,
        0.75,
    )
    assert "shop=011" in cli("drift", "--out", out, "--max-null-rate", 0.5, status=3).stdout
    assert (
        "tenure" in cli("drift", "--out", out, "--partition", "shop=007", "--max-psi", 0.25).stdout
    )


def test_scores_go_to_a_table_of_the_source_database(folders, tmp_path):
    file, options = (
        tmp_path / "w.duckdb",
        {"table": "rows", "partition_by": "region", "out_table": "my scores"},
    )

    def run(sql):
        with duckdb.connect(file) as connection:
            connection.register("frame", churn(600))
            result = connection.sql(sql)
            return None if result is None else result.pl()

    run("CREATE TABLE rows AS FROM frame")
    assert len(tan.score(file, folders[1], file, **options)["scored"]) == 5
    run("DELETE FROM rows WHERE region = 'east' AND id > 100")
    assert tan.score(file, folders[1], file, **options)["scored"] == ["region=east"]
    scores, rows = run('FROM "my scores" ORDER BY id'), run("FROM rows ORDER BY id")
    assert scores["id", "region"].equals(rows["id", "region"])
    assert_close(scores["p_yes"], tan.load(folders[1]).predict_proba(rows)["p_yes"], 0)
    with pytest.raises(tan.TanError, match="not made by tan"):
        tan.score(file, folders[1], file, **options | {"out_table": "rows"})
