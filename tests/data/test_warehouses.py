"""Against a real PostgreSQL, an S3 mock, and Delta and Iceberg tables."""

import os
import sys
from datetime import date

import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.config.commands import TrainSettings
from tan_pipelines.data.location import Location
from tan_pipelines.steps.train import training
from tests.servers import PASSWORD, free_port
from tests.support import assert_close, churn, cli, cli_json, fingerprint, refused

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
        assert fingerprint(tan.fit(postgres.url, "churned", key="id", **options)) == fingerprint(
            EXPECTED
        )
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
    with training(
        TrainSettings(
            source=postgres.url, target="churned", key="id", model=tmp_path, partition_by="plan"
        )
    ) as run:
        postgres.run("UPDATE rows SET region = 'moved'")
        for work in run.stages.values():
            work()
    assert fingerprint(tan.load(tmp_path)) == fingerprint(EXPECTED)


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


def test_data_models_and_scores_on_s3(bucket):
    for (plan,), rows in ROWS.group_by("plan"):
        with (Location.of(f"{bucket}/in/plan={plan}/a.parquet")).replacing() as file:
            rows.drop("plan").write_parquet(file)
    source, model, out = (f"{bucket}/{name}" for name in ("in", "m", "out"))
    tan.train(source, "churned", model, key="id")
    assert (
        fingerprint(tan.load(model)) == fingerprint(EXPECTED) and tan.audit(model, source)["passed"]
    )
    assert (
        tan.train(source, "churned", model, key="id", keep_versions=1)["partitions_counted"] == []
    )
    assert [tan.score(source, model, out)["rows"] for _ in range(2)] == [1500, 0]
    scores = pl.read_parquet(Location.of(f"{out}/plan=pro/tan-scores.parquet").read_bytes())
    assert_close(scores["p_yes"], EXPECTED.predict_proba(ROWS.filter(plan="pro"))["p_yes"], 0)
    Location.of(f"{bucket}/t.csv").write_bytes(ROWS.write_csv().encode())
    assert fingerprint(tan.fit(f"{bucket}/*.csv", "churned", key="id")) == fingerprint(EXPECTED)
    assert "no such" in refused("train", f"{bucket}/absent", "--target", "y", "--model", model)


def check_lake_table(source, delete_pro_rows, tmp_path):
    def retrain():
        return tan.train(source, "churned", tmp_path / "m", key="id")

    retrain()
    assert fingerprint(tan.load(tmp_path / "m")) == fingerprint(EXPECTED)
    recent = tan.fit(
        source, "churned", date_column="joined", since="2021-01-01", where="tenure > 5"
    )
    assert recent.summary()["rows"] == len(
        ROWS.filter(pl.col("joined") >= date(2021, 1, 1), pl.col("tenure") > 5)
    )
    assert len(tan.score(source, tmp_path / "m", tmp_path / "s")["scored"]) == 3
    delete_pro_rows("plan = 'pro' AND id > 700")
    report = retrain()
    assert (
        report["partitions_counted"]
        == tan.score(source, tmp_path / "m", tmp_path / "s")["scored"]
        == ["plan=pro"]
    )
    assert report["rows"] == 1500 - len(ROWS.filter(pl.col("id") > 700, plan="pro"))


@pytest.mark.parametrize("on_s3", [False, True])
def test_delta(on_s3, tmp_path, request):
    from deltalake import DeltaTable, write_deltalake

    path = f"{request.getfixturevalue('bucket')}/d" if on_s3 else str(tmp_path / "d")
    options = {"AWS_ALLOW_HTTP": "true"} if on_s3 else None
    write_deltalake(path, ROWS.to_arrow(), partition_by=["plan"], storage_options=options)
    check_lake_table(path, DeltaTable(path, storage_options=options).delete, tmp_path)


@pytest.mark.parametrize("on_s3", [False, True])
def test_iceberg(on_s3, tmp_path, request):
    from pyiceberg.catalog.sql import SqlCatalog

    options = {"warehouse": f"file://{tmp_path}"}
    if on_s3:
        options = {
            "warehouse": request.getfixturevalue("bucket"),
            "s3.endpoint": os.environ["AWS_ENDPOINT_URL"],
            "s3.region": "us-east-1",
        }
        options |= {
            "s3.resolve-region": "false",
            "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
        }
    catalog = SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/catalog.db", **options)
    catalog.create_namespace("sales")
    table = catalog.create_table("sales.rows", ROWS.to_arrow().schema)
    with table.update_spec() as spec:
        spec.add_identity("plan")
    table.append(ROWS.to_arrow())
    check_lake_table(table.location(), table.delete, tmp_path)


def test_a_missing_extra_gives_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", None)
    source = f"postgresql://127.0.0.1:{free_port()}/d"
    assert "pip install '.[postgres]'" in refused(
        "train", source, "--target", "y", "--model", tmp_path
    )
