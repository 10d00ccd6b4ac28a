"""The log of a model folder, and the rollbacks and pruning that follow it."""

import shutil

import duckdb
import pytest

import tan_pipelines as tan
from tests.support import churn, cli, cli_json, refused

ROWS = churn(200)["id", "plan", "churned"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "m"


def train(folder, **options):
    return tan.train(ROWS, "churned", folder, key="id", **options)["version"]


def rejected(folder):
    with pytest.raises(tan.CheckFailed):
        train(folder, min_rows=999)
    return stored(folder)[-1]


def roll_back(folder):
    return cli_json("promote", "--model", folder, "--rollback")["current"]


def stored(folder):
    return [each["version"] for each in cli_json("models", "--model", folder)]


def test_a_version_that_was_rolled_back_does_not_return(folder):
    a = train(folder)
    train(folder)
    assert roll_back(folder) == a
    train(folder)
    rejected(folder)
    challenger = train(folder, promote=False)
    assert roll_back(folder) == a
    assert "no earlier version" in refused("promote", "--model", folder, "--rollback")
    statuses = [each["status"] for each in cli_json("models", "--model", folder)]
    assert statuses == ["current", "rolled back", "rolled back", "rejected", "challenger"]
    cli("promote", challenger, "--model", folder)
    assert roll_back(folder) == a


def test_the_log_is_printed_and_read_by_sql(folder, tmp_path):
    a, b = train(folder), train(folder)
    tan.score(ROWS, folder, tmp_path / "out")
    bad = rejected(folder)
    roll_back(folder)
    expected = [
        ("promoted", a),
        ("promoted", b),
        ("served", b),
        ("rejected", bad),
        ("rolled back", a),
    ]
    assert (
        duckdb.sql(f"SELECT event, version FROM '{folder}/log/*.json' ORDER BY time").fetchall()
        == expected
    )
    shown = cli("models", "--model", folder, "--log").stdout
    assert str(tmp_path / "out") in shown and "min_rows: 200" in shown


@pytest.mark.parametrize("action", ["promotion", "rollback"])
def test_a_run_killed_before_it_logged_is_made_up_for(action, folder):
    a, b, _ = train(folder), train(folder), train(folder)
    if action == "rollback":
        roll_back(folder)
    max((folder / "log").iterdir()).unlink()
    assert roll_back(folder) == (a if action == "rollback" else b)


def test_pruning_keeps_good_versions_and_drops_rejected_ones(folder):
    _, good = train(folder), train(folder)
    rejected(folder)
    rejected(folder)
    newest = train(folder, keep_versions=2)
    assert stored(folder) == [good, newest]


def test_pruning_spares_a_version_for_as_long_as_scores_name_it(folder, tmp_path):
    serving = train(folder)
    tan.score(ROWS, folder, tmp_path / "out")
    later = [train(folder, keep_versions=1) for _ in range(3)]
    tan.score(ROWS, folder, tmp_path / "out")  # which moves its scores to the history
    assert "scores in" in cli("models", "--model", folder, "--keep", 1).stderr
    assert stored(folder) == [serving, *later[1:]]
    tan.score(ROWS, folder, tmp_path / "out", history_days=0)
    assert stored(folder)[0] == serving
    cli("models", "--model", folder, "--keep", 1)
    assert stored(folder) == later[1:]


def test_a_loaded_model_outlives_its_version(folder, tmp_path):
    train(folder)
    model = tan.load(folder)
    shutil.rmtree(folder)
    assert model.explain_one(ROWS.row(0, named=True))["contributions"]
    assert model.update(ROWS).summary()["rows"] == 400
    model.save(tmp_path / "again")
