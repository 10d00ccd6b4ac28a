"""PostgreSQL as companies run it: pooled, published, locked down and reloaded during a run."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.config.commands import TrainSettings
from tan_pipelines.config.scores import ScoreSettings
from tan_pipelines.scoring.run import score
from tan_pipelines.training.run import train
from tests.servers import PASSWORD, free_port, wait_for
from tests.support import churn, missing, refused

ROWS = churn(600)
BY_PLAN = {"table": "rows", "partition_by": "plan"}


@pytest.fixture
def model(postgres, tmp_path):
    postgres.load("rows", ROWS)
    tan.fit(ROWS, "churned", key="id").save(tmp_path / "m")
    return tmp_path / "m"


def score_two_nights(postgres, model, url=None, **options):
    """The second replaces a partition, and so deletes and archives rows."""
    url = url or postgres.url
    assert tan.score(url, model, url, **BY_PLAN, **options)["rows"] == 600
    postgres.run("UPDATE rows SET tenure = tenure + 1 WHERE plan = 'pro'")
    assert tan.score(url, model, url, **BY_PLAN, **options)["scored"] == ["plan=pro"]
    assert tan.verify(url, model, url, **BY_PLAN, **options)["rows"] == 600


def as_new_user(postgres, *grants):
    name = urlsplit(postgres.url).path[1:]
    postgres.run(f"CREATE USER {name} PASSWORD '{PASSWORD}'")
    for grant in grants:
        postgres.run(f"GRANT {grant} TO {name}")
    return postgres.url.replace("//tan:", f"//{name}:")


@pytest.fixture
def pooled(postgres):
    """The URL of a pgbouncer that hands out connections transaction by transaction."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if not program:
        missing("pgbouncer is not installed")
    server, port = urlsplit(postgres.url), free_port()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "users").write_text(f'"tan" "{PASSWORD}"\n')
        Path(folder, "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = {folder}/users\npool_mode = transaction\n"
        )
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        with subprocess.Popen([program, "-q", f"{folder}/ini"], user=user) as pooler:
            try:
                url = postgres.url.replace(f":{server.port}/", f":{port}/")
                wait_for(lambda: accepts(type(postgres)(url)))
                yield url
            finally:
                pooler.kill()


def accepts(database):
    from adbc_driver_postgresql import dbapi

    try:
        return len(database.run("SELECT 1"))
    except dbapi.Error:
        return False


def test_through_a_pooler(postgres, pooled, model):
    score_two_nights(postgres, model, pooled)
    assert tan.train(pooled, "churned", model, key="id", **BY_PLAN)["rows"] == 600
    assert not len(postgres.run("SELECT 1 FROM pg_class WHERE relpersistence = 't'"))


def test_under_a_publication_of_all_tables(postgres, model):
    postgres.run("ALTER TABLE rows REPLICA IDENTITY FULL")
    postgres.run("CREATE PUBLICATION everything FOR ALL TABLES")
    score_two_nights(postgres, model)
    assert tan.score(postgres.url, model, postgres.url, history_days=0, **BY_PLAN)["expired"] == 1


def test_with_grants_on_some_columns(postgres, model, tmp_path):
    postgres.run("ALTER TABLE rows ADD salary int")
    url = as_new_user(postgres, f"SELECT ({', '.join(ROWS.columns)}) ON rows")
    assert tan.train(url, "churned", model, key="id", include="joined", **BY_PLAN)["dropped"] == {}
    assert tan.score(url, model, tmp_path / "s", **BY_PLAN)["rows"] == 600


def test_a_table_name_of_63_bytes(postgres, model):
    for name in ("s" * 63, "s" * 62 + "t", "é" * 31):
        score_two_nights(postgres, model, out_table=name)
        assert len(postgres.run(f'SELECT id FROM "{name}"')) == 600
    command = ["score", postgres.url, "--model", model, "--out", postgres.url]
    assert "would cut" in refused(*command, "--out-table", "s" * 64)


def test_a_table_that_an_administrator_made(postgres, model):
    postgres.run(
        "CREATE TABLE scores (loaded timestamptz DEFAULT now(), id numeric(12) PRIMARY KEY, "
        "plan varchar(20), prediction varchar(5), p_no float8, p_yes float8, model_version text)"
    )
    url = as_new_user(postgres, "SELECT ON rows", "ALL ON scores")
    command = ["score", url, "--table", "rows", "--partition-by", "plan"]
    command += ["--model", model, "--out", url]
    assert "add source_partition" in refused(*command)
    postgres.run("ALTER TABLE scores ADD source_partition text")
    statement = refused(*command).partition(" run: ")[2].partition(" (also failed")[0]
    postgres.run(statement)
    postgres.run("GRANT ALL ON scores_partitions TO PUBLIC")
    assert tan.score(url, model, url, **BY_PLAN)["rows"] == 600
    postgres.run("GRANT CREATE ON SCHEMA public TO PUBLIC")
    postgres.run("DELETE FROM rows WHERE id = 0")
    assert len(tan.score(url, model, url, **BY_PLAN)["replaced"]) == 1
    assert tan.verify(url, model, url, **BY_PLAN)["rows"] == 599


def waiting_for_a_lock(postgres):
    query = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
    return len(postgres.run(f"{query} AND wait_event_type = 'Lock'"))


def reload_in(connection):
    with connection.cursor() as cursor:
        for statement in ("BEGIN", "TRUNCATE rows", "INSERT INTO rows SELECT * FROM staged"):
            cursor.execute(statement)


def commit(connection):
    with connection.cursor() as cursor:
        cursor.execute("COMMIT")


@pytest.mark.parametrize("command", ["train", "score"])
def test_a_reload_waits_for_the_run(command, postgres, model):
    postgres.load("staged", ROWS[:300])
    with postgres.connect() as loader, ThreadPoolExecutor(1) as pool:
        reloads = []

        def reload_after_opening(name, work):
            result = work()
            if name == "open source":
                reloads.append(pool.submit(lambda: (reload_in(loader), commit(loader))))
                wait_for(lambda: waiting_for_a_lock(postgres))
            return result

        common = {"source": postgres.url, "model": model, **BY_PLAN}
        if command == "train":
            settings = TrainSettings(target="churned", key="id", **common)
            rows = train(settings, step=reload_after_opening).trained.summary.rows
        else:
            rows = score(ScoreSettings(out=postgres.url, **common), step=reload_after_opening).rows
        reloads[0].result()
    assert rows == 600 and len(postgres.run("SELECT id FROM rows")) == 300


@pytest.mark.parametrize("options", [BY_PLAN, {"query": "SELECT * FROM rows"}], ids=str)
def test_a_run_waits_for_a_reload_and_sees_its_rows(options, postgres, model):
    postgres.load("staged", ROWS[:300])
    with postgres.connect() as loader, ThreadPoolExecutor(1) as pool:
        reload_in(loader)
        training = pool.submit(tan.train, postgres.url, "churned", model, key="id", **options)
        wait_for(lambda: waiting_for_a_lock(postgres))
        commit(loader)
        assert training.result()["rows"] == 300


def test_rows_that_differ_from_their_count_are_neither_cached_nor_scored(postgres, model, tmp_path):
    postgres.load("many", pl.concat([ROWS] * 30))
    options = {"table": "many", "partition_by": "plan", "where": "random() < 0.5"}
    for run in (
        lambda: tan.train(postgres.url, "churned", tmp_path / "new", **options),
        lambda: tan.score(postgres.url, model, tmp_path / "s", **options),
    ):
        with pytest.raises(tan.TanError, match=r"when counted and .* when fetched"):
            run()
