"""Against a real PostgreSQL."""

import sys
from datetime import date

import polars as pl

import tan_pipelines as tan
from tan_pipelines.config.commands import TrainSettings
from tan_pipelines.training.run import train
from tests.servers import PASSWORD, free_port
from tests.support import assert_close, churn, cli, cli_json, contents, refused

ROWS = churn()
EXPECTED = tan.fit(ROWS, "churned", key="id")


def test_postgres_tables_and_queries(postgres, tmp_path):
    postgres.load("rows", ROWS)
    postgres.run("CREATE TYPE tier AS ENUM ('basic', 'plus', 'pro')")
    postgres.run(
        "ALTER TABLE rows ALTER spend TYPE numeric(9, 2), ALTER id TYPE numeric, "
        "ALTER plan TYPE tier USING plan::tier"
    )
    for options in (
        {},
        {"query": "SELECT * FROM rows -- all"},
        {"table": "public.rows", "partition_by": ["region", "plan"]},
    ):
        assert contents(tan.fit(postgres.url, "churned", key="id", **options)) == contents(EXPECTED)
    window = {
        "where": "tenure % 2 = 0",
        "date_column": "joined",
        "last_days": 90,
        "as_of": date(2021, 3, 31),
    }
    kept = ROWS.filter(
        pl.col("tenure") % 2 == 0, pl.col("joined").is_between(date(2021, 1, 1), date(2021, 3, 31))
    )
    assert tan.train(postgres.url, "churned", tmp_path, **window)["rows"] == len(kept)
    assert tan.audit(tmp_path, postgres.url)["passed"]


def test_every_pass_sees_one_snapshot(postgres, tmp_path):
    postgres.load("rows", ROWS)

    def change_rows_before(name, work):
        if name == "profile":
            postgres.run("UPDATE rows SET region = 'moved'")
        return work()

    options = {"target": "churned", "key": "id", "model": tmp_path, "partition_by": "plan"}
    train(TrainSettings(source=postgres.url, **options), step=change_rows_before)
    assert contents(tan.load(tmp_path)) == contents(EXPECTED)


def test_scores_replace_a_postgres_partition_whole(postgres, tmp_path):
    postgres.load("rows", ROWS)
    EXPECTED.save(tmp_path)
    flags = [
        "score",
        postgres.url,
        "--table",
        "rows",
        "--partition-by",
        "plan",
        "--model",
        tmp_path,
        "--out",
        postgres.url,
    ]
    assert cli_json(*flags, "--reasons", 1)["rows"] == 1500
    before = postgres.run("SELECT * FROM scores ORDER BY id")
    assert_close(before["p_yes"], EXPECTED.predict_proba(ROWS)["p_yes"], 0)
    postgres.run("UPDATE rows SET region = 'renamed' WHERE plan = 'pro'")
    assert "plan=pro" in refused(*flags, "--reasons", 1)
    assert postgres.run("SELECT * FROM scores ORDER BY id").equals(before)
    postgres.run("DELETE FROM rows WHERE plan = 'pro' AND id > 20")
    assert cli_json(*flags, "--reasons", 1)["scored"] == ["plan=pro"]
    assert postgres.run("SELECT id FROM scores ORDER BY id").equals(
        postgres.run("SELECT id FROM rows ORDER BY id")
    )
    assert len(cli_json("drift", "--out", postgres.url)) == 3


def test_passwords_reach_no_output_or_file(postgres, tmp_path, monkeypatch):
    postgres.load("rows", ROWS)
    monkeypatch.setenv("WAREHOUSE", postgres.url)
    monkeypatch.setenv("SECRET", PASSWORD)
    flags, shown = ["--target", "churned", "--model", tmp_path / "m"], []
    for source in (postgres.url, "${WAREHOUSE}", postgres.url.replace(PASSWORD, "${SECRET}")):
        shown += [cli("train", source, *flags, "--json").output, cli("init", source, *flags).output]
    closed = f"127.0.0.1:{free_port()}"
    for source in (
        postgres.url + "_absent",
        f"postgresql://tan:{PASSWORD}%zz@{closed}/d",
        f"postgresql://{closed}/d?password={PASSWORD}",
        f"host=127.0.0.1 password={PASSWORD}",
        f"mysql://tan:{PASSWORD}@{closed}/d",
    ):
        shown.append(refused("train", source, *flags))
    shown.append(refused("train", postgres.url, "--table", "absent", *flags))
    shown += [str(pl.read_parquet(file).rows()) for file in tmp_path.rglob("model.parquet")]
    assert "${PGPASSWORD}" in shown[1] and not any(PASSWORD in text for text in shown)


def test_a_missing_extra_gives_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", None)
    source = f"postgresql://127.0.0.1:{free_port()}/d"
    assert "pip install '.[postgres]'" in refused(
        "train", source, "--target", "y", "--model", tmp_path
    )
