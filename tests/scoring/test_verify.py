import polars as pl
import pytest

import tan_pipelines as tan
from tests.scoring.outputs import DuckDB, Folder
from tests.support import churn, cli, cli_json, refused, write_partitions

ALTERED = pl.col("id") == 2_000_005


@pytest.fixture
def source(model, output, tmp_path):
    """Two days, each scored by the version of its day."""
    write_partitions(tmp_path / "in", {1: churn(100, 1)}, "day")
    tan.score(tmp_path / "in", model, output.out, reasons=1)
    paused = pl.when(pl.col("id") % 50 == 0).then(pl.lit("paused")).otherwise("churned")
    three_classes = churn(seed=9).with_columns(churned=paused)
    tan.fit(three_classes, "churned", key="id").save(model)
    write_partitions(tmp_path / "in", {2: churn(100, 2)}, "day")
    tan.score(tmp_path / "in", model, output.out, reasons=1)
    return tmp_path / "in"


def statuses(source, model, output, *flags, status=3):
    report = cli_json(
        "verify", source, "--model", model, "--out", output.out, *flags, status=status
    )
    return {each["partition"]: each["status"] for each in report["partitions"]}


def alter(output, sql, change):
    if not isinstance(output, Folder):
        return output.run(f"{sql} WHERE id = 2000005")
    file = output.out / "day=2" / "tan-scores.parquet"
    change(pl.read_parquet(file, hive_partitioning=False)).write_parquet(file)


def test_each_score_is_recomputed_by_the_version_that_made_it(source, model, output):
    report = tan.verify(source, model, output.out)
    assert report["passed"] and report["rows"] == 200
    assert len({each["version"] for each in report["partitions"]}) == 2
    assert tan.verify(source, model, output.out, where="id = 1000005")["rows"] == 1
    assert tan.verify(source, model, output.out, since=2)["rows"] == 100
    command = ["verify", source, "--model", model, "--out", output.out]
    assert "100 scores by version" in cli(*command).stdout
    assert "no scores of the rows" in refused(*command, "--where", "id = -1")


@pytest.mark.parametrize(
    ("sql", "change"),
    [
        (
            "UPDATE scores SET p_yes = p_yes + 1e-6",
            lambda rows: rows.with_columns(pl.col("p_yes") + 1e-6 * ALTERED),
        ),
        (
            "UPDATE scores SET prediction = 'paused'",
            lambda rows: rows.with_columns(
                prediction=pl.when(ALTERED).then(pl.lit("paused")).otherwise("prediction")
            ),
        ),
        ("DELETE FROM scores", lambda rows: rows.filter(~ALTERED)),
    ],
    ids=["probability", "prediction", "deleted"],
)
def test_altered_scores(sql, change, source, model, output):
    alter(output, sql, change)
    expected = {"day=1": "verified", "day=2": "scores altered"}
    assert statuses(source, model, output) == expected
    assert statuses(source, model, output, "--where", "id % 1000000 = 5") == expected
    assert statuses(source, model, output, "--where", "id = 2000006", status=0)
    shown = cli("verify", source, "--model", model, "--out", output.out, status=3).stdout
    assert ("100 rows were stored" if "DELETE" in sql else "id 2000005") in shown


def test_changed_inputs(source, model, output):
    moved = pl.when(ALTERED).then(59 - pl.col("tenure")).otherwise("tenure").alias("tenure")
    write_partitions(source, {1: churn(100, 1).vstack(churn(5, 8))}, "day")
    write_partitions(source, {2: churn(100, 2).with_columns(moved)}, "day")
    grown, changed = tan.verify(source, model, output.out)["partitions"]
    assert (grown["status"], changed["status"]) == ("verified", "inputs changed")
    assert changed["differing"] == 1 and changed["examples"][0]["keys"] == {"id": "2000005"}
    (source / "day=2" / "part.parquet").unlink()
    assert statuses(source, model, output)["day=2"] == "inputs gone"


def test_a_version_that_was_altered_or_pruned(source, model, output):
    file = sorted(model.rglob("log_values.parquet"))[0]
    pl.read_parquet(file).with_columns(pl.col("log_value") * 1.01).write_parquet(file)
    assert statuses(source, model, output)["day=1"] == "version altered"
    cli("models", "--model", model, "--keep", 1, "--force")
    assert statuses(source, model, output) == {"day=1": "version gone", "day=2": "verified"}


@pytest.mark.parametrize("in_database", [False, True])
def test_scores_without_keys(in_database, output, tmp_path):
    tan.fit(churn().drop("id"), "churned").save(tmp_path / "m")
    database, options = DuckDB(tmp_path), {"table": "rows"} if in_database else {}
    source = database.out if in_database else tmp_path / "rows.parquet"
    store = (
        (lambda rows: database.load("rows", rows))
        if in_database
        else (lambda rows: rows.write_parquet(source))
    )
    store(churn(100))
    tan.score(source, tmp_path / "m", output.out, **options)
    assert tan.verify(source, tmp_path / "m", output.out, **options)["passed"]
    with pytest.raises(tan.TanError, match="no keys"):
        tan.verify(source, tmp_path / "m", output.out, where="tenure > 9", **options)
    store(churn(100).with_columns(pl.col("tenure").reverse()))
    (found,) = tan.verify(source, tmp_path / "m", output.out, **options)["partitions"]
    assert found["status"] == "inputs changed"


def test_explain_names_its_version(model, tmp_path):
    churn(3).write_parquet(tmp_path / "t.parquet")
    assert (
        tan.load(model).version in cli("explain", tmp_path / "t.parquet", "--model", model).stdout
    )
