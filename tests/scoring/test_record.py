"""Served scores stay, or move to a history; they are never lost, nor replaced without cause."""

import os
import shutil
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import tan_pipelines as tan
from tan_pipelines.scoring import repeats
from tan_pipelines.scoring.drift import drift_index
from tests.scoring.outputs import DuckDB, Folder, Postgres, databases
from tests.support import churn, cli, cli_json, refused, write_partitions

DAYS = {f"2024-03-0{day}": churn(120, day).drop("churned") for day in (1, 2, 3)}
FIRST, SECOND, THIRD = (f"day={day}" for day in DAYS)


@pytest.fixture
def source(tmp_path):
    return write_partitions(tmp_path / "in", DAYS, "day")


def served(output, ending=""):
    table = output.table(ending)
    return sorted(table["id", "p_yes", "model_version"].rows()) if len(table) else []


def retrain(model):
    return tan.fit(churn(seed=9), "churned", key="id").save(model)


def rewrite(source, change, **options):
    for file in source.rglob("*.parquet"):
        change(pl.read_parquet(file, hive_partitioning=False)).write_parquet(file, **options)


HARMLESS = {
    "a label": lambda rows: rows.with_columns(churned=pl.lit("yes")),
    "another order": lambda rows: rows.reverse().select(reversed(rows.columns)),
    "other types": lambda rows: rows.cast(
        {"id": pl.String, "tenure": pl.Float64, "plan": pl.Categorical, "joined": pl.Datetime("ms")}
    ),
    "a dropped input": lambda rows: rows.drop("spend"),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_only_values_make_a_partition_change(change, source, model, output):
    tan.score(source, model, output.out)
    before = served(output)
    retrain(model)
    rewrite(source, HARMLESS[change], compression="gzip")
    assert tan.score(source, model, output.out)["scored"] == []
    assert served(output) == before and not served(output, "_history")


@pytest.mark.parametrize(
    "change",
    [
        pl.col("spend") + 1e-9 * (pl.int_range(pl.len()) == 7),
        pl.col("plan").reverse(),
        pl.col("id").reverse(),
        pl.col("region").fill_null("north"),
    ],
    ids=str,
)
def test_any_changed_value_does(change, source, model, tmp_path):
    tan.score(source, model, tmp_path / "out")
    rewrite(source / SECOND, lambda rows: rows.with_columns(change))
    assert tan.score(source, model, tmp_path / "out")["replaced"] == {SECOND: "inputs changed"}


def test_without_keys_the_order_of_a_file_is_a_value(source, tmp_path):
    tan.fit(churn().drop("id"), "churned").save(tmp_path / "m")
    tan.score(source, tmp_path / "m", tmp_path / "out")
    rewrite(source / FIRST, pl.DataFrame.reverse)
    assert tan.score(source, tmp_path / "m", tmp_path / "out")["scored"] == [FIRST]


def test_a_model_and_a_source_are_known_wherever_they_move(source, model, output, tmp_path):
    tan.score(source, model, output.out)
    retrain(model)
    retrain(model)
    cli("models", "--model", model, "--keep", 1, "--force")
    (tmp_path / "link").symlink_to(model.rename(tmp_path / "moved"))
    source = source.rename(tmp_path / "elsewhere")
    assert tan.score(source, tmp_path / "link", output.out)["scored"] == []
    rewrite(source / FIRST, lambda rows: rows[1:])
    assert tan.score(source, tmp_path / "moved", output.out)["scored"] == [FIRST]
    retrain(tmp_path / "other")
    assert set(tan.score(source, tmp_path / "other", output.out)["replaced"].values()) == {
        "other model"
    }


def test_another_filter_or_source_is_refused_until_forced(source, model, output, tmp_path):
    tan.score(source, model, output.out)
    before = served(output)
    other = write_partitions(tmp_path / "other", {"2024-03-02": churn(50, 7)}, "day")
    flags = ["--model", model, "--out", output.out]
    assert "with no filter" in refused("score", source, *flags, "--where", "id = 1000005")
    assert f"was scored from {source}" in refused("score", other, *flags, "--prune")
    assert served(output) == before
    cli("score", source, *flags, "--where", "id = 1000005", "--force", "--prune")
    assert len(served(output)) == 241
    assert set(before) == {*served(output), *served(output, "_history")}
    assert "with the filter where id = 1000005" in refused("score", source, *flags)


@pytest.mark.parametrize("kind", ["files", "duckdb", "postgres"])
def test_a_filter_never_makes_a_partition_gone(kind, source, model, tmp_path, request):
    options, rows = {}, pl.read_parquet(source)
    if kind != "files":
        server = request.getfixturevalue("postgres") if kind == "postgres" else None
        database = Postgres(server) if server else DuckDB(tmp_path)
        database.load("rows", rows)
        options = {"table": "rows", "partition_by": "day"}

    def score(location=None, **more):
        location = location or (source if kind == "files" else database.out)
        return tan.score(location, model, tmp_path / "out", prune=True, **options, **more)

    score()
    if kind == "files":
        rewrite(source / THIRD, lambda rows: rows[:-1])
    else:
        database.load("rows", rows[:-1])
    assert score(where="day >= '2024-03-03'")["replaced"] == {THIRD: "inputs changed"}
    assert score(since="2024-03-02")["pruned"] == []
    assert score(where="id >= 2000000", force=True)["scored"] == [SECOND, THIRD]
    assert score(where="id >= 2000000")["pruned"] == []
    if kind == "files":
        assert score(source / THIRD)["pruned"] == []
    assert len(Folder(tmp_path).table()["day"].unique()) == 3


def test_what_is_removed_can_be_queried_until_it_expires(source, model, output):
    tan.score(source, model, output.out)
    before = served(output)
    shutil.rmtree(source / FIRST)
    rewrite(source / SECOND, lambda rows: rows.clear())
    report = tan.score(source, model, output.out, prune=True, history_days=1)
    assert (report["pruned"], report["replaced"]) == ([FIRST], {SECOND: "now empty"})
    assert served(output, "_history") + served(output) == before
    assert sorted(output.table("_history_partitions")["source_partition"]) == [FIRST, SECOND]
    assert tan.score(source, model, output.out, history_days=0)["expired"] == 2
    assert not served(output, "_history") and not len(output.table("_history_partitions"))


def test_records_are_typed_columns(source, model, output):
    version = tan.score(source, model, output.out, where="tenure >= 0")["version"]
    records = output.table("_partitions").sort("source_partition")
    assert records["source_partition", "model_version", "rows", "source", "row_filter"].rows() == [
        (name, version, 120, str(source), "where tenure >= 0") for name in (FIRST, SECOND, THIRD)
    ]
    assert datetime.now(UTC) - records["scored_at"].min() < timedelta(hours=1)
    assert records["score_psi"].dtype == records["max_psi"].dtype == pl.Float64


@databases
@pytest.mark.parametrize("statement", ["TRUNCATE scores", "DELETE FROM scores WHERE id % 7 = 0"])
def test_deleted_scores_come_back_as_they_were(statement, source, model, output):
    tan.score(source, model, output.out)
    before = served(output)
    retrain(model)
    output.run(statement)
    assert set(tan.score(source, model, output.out)["replaced"].values()) == {"damaged"}
    assert served(output) == before


@databases
@pytest.mark.parametrize("damage", ["tan_record = '{'", "tan_record = NULL", '"rows" = NULL'])
def test_a_damaged_record_means_a_rescore(damage, source, model, output):
    tan.score(source, model, output.out)
    output.run(f"UPDATE scores_partitions SET {damage} WHERE source_partition = '{FIRST}'")
    assert tan.score(source, model, output.out)["replaced"] == {FIRST: "damaged"}
    assert (
        len(served(output, "_history")) == 120 and tan.score(source, model, output.out)["rows"] == 0
    )


@databases
@pytest.mark.parametrize("name", ["scores", "scores_history", "scores_partitions"])
def test_a_table_of_the_user_is_left_alone(name, source, model, output):
    tan.score(source, model, output.out)
    output.run(f"DROP TABLE IF EXISTS {name}")
    output.run(f"CREATE TABLE {name} AS SELECT 'Ann' AS player, 3 AS goals")
    assert "not made by tan" in refused("score", source, "--model", model, "--out", output.out)
    assert output.run(f"SELECT * FROM {name}").rows() == [("Ann", 3)]


def test_a_lost_file_or_table_of_records_is_mended(source, model, tmp_path):
    output = Folder(tmp_path)
    tan.score(source, model, output.out)
    before = served(output)
    retrain(model)
    (output.out / FIRST / "tan-scores.parquet").unlink()
    (output.out / SECOND / "tan-scores.parquet").write_bytes(b"damaged")
    assert tan.score(source, model, output.out)["scored"] == [FIRST, SECOND]
    (output.records / "partitions.parquet").write_bytes(b"damaged")
    assert tan.score(source, model, output.out)["scored"] == []
    assert served(output) == before and len(output.table("_partitions")) == 3


def test_records_go_inside_where_they_cannot_go_beside(source, model, tmp_path):
    (tmp_path / "out.records").write_text("in the way")
    for _ in range(2):
        tan.score(source, model, tmp_path / "out", force=True)
    assert len(pl.read_parquet(tmp_path / "out" / "**" / "*.parquet")) == 360
    assert len(pq.read_table(tmp_path / "out")) == 360
    assert len(list((tmp_path / "out" / "_tan" / "history").rglob("*.pq"))) == 3


def test_asking_for_reasons_keeps_the_version_that_served(source, model, output):
    tan.score(source, model, output.out)
    before = served(output)
    retrain(model)
    assert len(tan.score(source, model, output.out, reasons=1)["scored"]) == 3
    assert served(output) == before and output.table()["reason_1"].null_count() < 360
    assert tan.score(source, model, output.out)["scored"] == []


def test_a_partition_past_a_limit_keeps_its_scores_on_every_try(source, model, output):
    tan.score(source, model, output.out)
    before = served(output)
    rewrite(source / THIRD, lambda rows: rows.with_columns(pl.col("tenure") // 20))
    for _ in range(2):
        with pytest.raises(tan.CheckFailed, match=f"{THIRD}: PSI of tenure"):
            tan.score(source, model, output.out, max_psi=0.25)
        assert served(output) == before and not served(output, "_history")


@pytest.mark.parametrize(
    "options",
    [
        {"last_days": 2},
        {"since": "2025-01-01"},
        {"where": "id < 0"},
        {"where": "day < '2020-01-01'"},
    ],
    ids=str,
)
def test_a_window_without_rows_fails(options, source, model, tmp_path):
    with pytest.raises(tan.TanError, match="holds no rows"):
        tan.score(source, model, tmp_path / "out", **options)
    assert (
        tan.score(source, model, tmp_path / "out", last_days=2, as_of=date(2024, 3, 4))["rows"]
        == 120
    )


@pytest.mark.parametrize("at_once", [2**24, 50])
def test_repeated_keys_are_named(at_once, source, model, tmp_path, monkeypatch):
    monkeypatch.setattr(repeats, "SORTED_AT_ONCE", at_once)
    rewrite(source / SECOND, lambda rows: pl.concat([rows, rows[:7], rows[:2]]))
    assert tan.score(source, model, tmp_path / "out")["warnings"] == [
        f"{SECOND}: 9 rows repeat another row's id"
    ]


@pytest.mark.parametrize("rows", [10, 40, 200, 5000])
def test_psi_allows_for_the_size_of_the_sample(rows):
    random = np.random.default_rng(0)
    shares = np.full(12, 1 / 12)
    by_chance = [drift_index(shares, 10**5, random.multinomial(rows, shares)) for _ in range(500)]
    assert np.mean(np.array(by_chance) > 0.25) < 0.01
    halved = np.r_[np.full(6, 1 / 6), np.zeros(6)]
    assert rows < 40 or drift_index(shares, 10**5, halved * rows) > 0.25


def test_frames_are_trained_on_and_scored(output, tmp_path):
    assert tan.train(churn(), "churned", tmp_path / "m", key="id", min_auc=0.6)["promoted"]
    rows = churn(100, 1)
    assert [tan.score(x, tmp_path / "m", output.out)["rows"] for x in (rows, rows.to_pandas())] == [
        100,
        0,
    ]


def test_scores_are_not_written_into_their_source(source, model):
    for pattern in ("*/*.parquet", "*/part.parquet", "**/*.parquet"):
        assert "source" in refused("score", source / pattern, "--model", model, "--out", source)
    assert not list(source.rglob("tan-scores*"))
    shutil.copy(source / FIRST / "part.parquet", source)
    assert cli_json("score", source / "*.parquet", "--model", model, "--out", source / "scores")[
        "rows"
    ]


def test_a_model_folder_that_cannot_be_written_still_scores(source, model, tmp_path, monkeypatch):
    replace = os.makedirs

    def read_only(path, *more, **options):
        if str(path).startswith(str(model)):
            raise PermissionError(13, "Permission denied")
        return replace(path, *more, **options)

    monkeypatch.setattr(os, "makedirs", read_only)
    report = tan.score(source, model, tmp_path / "out")
    assert report["rows"] == 360 and "pruning will not spare" in report["notes"][0]
