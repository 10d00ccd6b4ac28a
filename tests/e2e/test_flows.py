"""The flows, as a user runs them."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import polars as pl
import psutil
import pytest
import yaml
from deltalake import write_deltalake

import tan_pipelines as tan
from tan_pipelines.runtime.location import Location
from tests.servers import PASSWORD, PATIENCE, free_port, recorder, running, wait_for
from tests.support import (
    ROOT,
    TAN,
    churn,
    cli,
    contents,
    process,
    read_scores,
    shared,
    write_partitions,
)


def write_job(folder, train, score=None, **top):
    score = {"source": train["source"], "out": "scores"} | (score or {})
    (folder / "job.yaml").write_text(
        yaml.safe_dump({"model": "model", "train": train, "score": score, **top})
    )
    return folder / "job.yaml"


def api(environment, path, body):
    url = f"{environment['PREFECT_API_URL']}/{path}"
    return httpx.post(url, json=body, trust_env=False, timeout=PATIENCE).raise_for_status().json()


def listed(environment, what):
    found = []
    while page := api(environment, f"{what}/filter", {"offset": len(found)}):
        found += page
    return found


def named(environment, what, name):
    return [each for each in listed(environment, what) if each["name"] == name]


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_a_job_from_init_runs_with_nothing_set_up(no_prefect_server, tmp_path):
    write_partitions(tmp_path / "in", {1: churn(), 2: churn(seed=1)})
    job = process("init", "in", "--target", "churned", "--key", "id", cwd=tmp_path).stdout
    (tmp_path / "job.yaml").write_text(job.replace("# report:", "report:"))
    done = process("run", tmp_path / "job.yaml", env=no_prefect_server)
    assert "Traceback" not in done.stderr and "3,000 rows in 2 partitions" in done.stdout
    assert len(read_scores(tmp_path / "scores")) == 3000
    assert "month=2" in (tmp_path / "report.html").read_text()
    assert "ERROR" not in done.stderr
    assert "View at" not in done.stderr  # the temporary server has no pages


@pytest.mark.parametrize("name", ["flights", "adult"])
def test_real_data(name, prefect_server, tmp_path):
    source = shared(f"data/{name}.parquet")
    rows = pl.read_parquet(source)
    if name == "flights":
        rows.write_parquet(source := tmp_path / "in", partition_by="month")
    job = write_job(tmp_path, {"source": str(source), "target": "class"})
    reports = json.loads(process("run", job, "--json", env=prefect_server).stdout)
    assert reports["train"]["rows"] == reports["score"]["rows"] == len(rows)
    assert len(reports["score"]["scored"]) == (12 if name == "flights" else 1)
    cli("audit", "--model", tmp_path / "model", "--source", source)
    rows[1:].write_parquet(tmp_path / "altered.parquet")
    cli("audit", "--model", tmp_path / "model", "--source", tmp_path / "altered.parquet", status=3)
    (file,) = tmp_path.rglob("counts.parquet")
    pl.read_parquet(file).with_columns(
        pl.col("n") + (pl.int_range(pl.len()) == 5000)
    ).write_parquet(file)
    cli("audit", "--model", tmp_path / "model", status=3)


def test_failures_fail_the_flow_and_only_outages_are_retried(prefect_server, tmp_path):
    churn().write_csv(tmp_path / "t.csv")
    cases = [
        ({"source": "t.csv", "target": "absent"}, 2, False),
        ({"source": "t.csv", "target": "churned", "min_rows": 9999}, 3, False),
        ({"source": f"postgresql://127.0.0.1:{free_port()}/d", "target": "y"}, 2, True),
    ]
    for train, status, is_retried in cases:
        job = write_job(tmp_path, train, name="failing", retry_delay=0)
        done = process("run", job, status=status, env=prefect_server)
        assert ("Retry 2/2" in done.stderr) == is_retried and "Traceback" not in done.stderr
        assert "NoneType" not in done.stderr
        assert "\nerror: " in done.stderr and not (tmp_path / "scores").exists()
    assert [
        run["state_type"]
        for run in listed(prefect_server, "flow_runs")
        if run["name"] == "failing train"
    ] == ["FAILED"] * 3


def test_no_secret_reaches_prefect(prefect_server, postgres, tmp_path):
    postgres.load("rows", churn())
    save = "import sys; from prefect.blocks.system import Secret\n"
    save += "Secret(value=sys.argv[1]).save('warehouse', overwrite=True)"
    python(save, postgres.url, env=prefect_server)
    train = {"source": "${block:warehouse}", "table": "rows", "target": "churned"}
    job = write_job(tmp_path, train, {"source": postgres.url, "table": "absent"}, name="secretive")
    done = process("run", job, status=2, env=prefect_server)
    assert "1,500" in done.stdout
    stored = [
        listed(prefect_server, what) for what in ("flow_runs", "task_runs", "logs", "artifacts")
    ]
    assert all(stored) and PASSWORD not in json.dumps(stored) + done.stdout + done.stderr
    assert any(
        artifact["key"] == "tan-secretive-train" and "1,500" in artifact["data"]
        for artifact in stored[3]
    )


def test_the_audit_is_published_by_the_next_run_if_need_be(prefect_server, postgres, tmp_path):
    churn(200).write_parquet(tmp_path / "t.parquet")
    server, _, name = postgres.url.rpartition("/")
    audit_tables = {"database": f"{postgres.url}_later", "schema": "audits"}
    train = {"source": "t.parquet", "target": "churned", "kind": "nb"}
    job = write_job(tmp_path, train, audit_tables=audit_tables, retries=0)
    failed = process("run", job, "train", status=2, env=prefect_server)
    version = tan.load(tmp_path / "model").version
    postgres.run(f"CREATE DATABASE {name}_later")
    done = process("run", job, "score", env=prefect_server)
    later = type(postgres)(f"{server}/{name}_later")
    assert later.run("SELECT version, rows FROM audits.model").rows() == [(version, 200)]
    stored = [listed(prefect_server, what) for what in ("flow_runs", "task_runs", "logs")]
    assert PASSWORD not in json.dumps(stored) + failed.stderr + done.stderr


def test_dask_workers_give_the_local_result(prefect_server, tmp_path):
    source = write_partitions(tmp_path / "in", {month: churn(2000, month) for month in range(5)})
    job = write_job(
        tmp_path, {"source": "in", "target": "churned", "key": "id"}, {"reasons": 1}, dask=2
    )
    assert "Traceback" not in process("run", job, env=prefect_server).stderr
    tan.train(source, "churned", tmp_path / "local", key="id")
    tan.score(source, tmp_path / "local", tmp_path / "local scores", reasons=1)
    assert contents(tan.load(tmp_path / "model")) == contents(tan.load(tmp_path / "local"))
    on_dask, local = (
        read_scores(tmp_path / name).drop("model_version") for name in ("scores", "local scores")
    )
    assert on_dask.equals(local)
    wait_for(
        lambda: (
            sum(run["name"].startswith("partitions") for run in listed(prefect_server, "task_runs"))
            >= 15
        )
    )


def test_a_job_on_s3_with_a_delta_table_and_dask(prefect_server, bucket, s3_environment, tmp_path):
    options = {"partition_by": ["plan"], "storage_options": {"AWS_ALLOW_HTTP": "true"}}
    write_deltalake(f"{bucket}/d", churn().to_arrow(), **options)
    train = {"source": f"{bucket}/d", "target": "churned", "key": "id"}
    job = write_job(tmp_path, train, {"out": f"{bucket}/s"}, model=f"{bucket}/m", dask=1)
    done = process("run", job, "--json", env=prefect_server | s3_environment)
    assert json.loads(done.stdout)["score"]["rows"] == 1500 and "Traceback" not in done.stderr
    assert tan.verify(f"{bucket}/d", f"{bucket}/m", f"{bucket}/s")["passed"]
    assert not any(".lock" in file.name for file in Location.of(bucket).files_below())


def test_a_failure_on_a_dask_worker_is_one_line(prefect_server, tmp_path):
    source = write_partitions(tmp_path / "in", {1: churn(), 2: churn(seed=1)})
    file = source / "month=2" / "part.parquet"
    file.write_bytes(bytes(5000) + file.read_bytes()[5000:])  # its footer is still sound
    job = write_job(tmp_path, {"source": "in", "target": "churned"}, dask=1, retries=0)
    log = process("run", job, status=2, env=prefect_server).stderr
    assert "Traceback" not in log and "NoneType" not in log
    assert log.splitlines()[-1].startswith(f"error: {file}: cannot be read")


def test_a_schedule_fires(prefect_server, tmp_path):
    churn().write_parquet(tmp_path / "t.parquet")
    train = {"source": "t.parquet", "target": "churned", "schedule": "* * * * *"}
    job = write_job(
        tmp_path, train, {"schedule": "0 4 1 1 *"}, name="scheduled", timezone="Asia/Tokyo"
    )
    with running([*TAN, "serve", job], env=prefect_server):
        wait_for((tmp_path / "model" / "CURRENT").exists)
        deployments = named(prefect_server, "deployments", "scheduled")
        assert named(prefect_server, "flow_runs", "scheduled train")
    assert [each["schedules"][0]["schedule"]["timezone"] for each in deployments] == [
        "Asia/Tokyo"
    ] * 2
    assert [each["global_concurrency_limit"]["limit"] for each in deployments] == [1, 1]


def test_a_worker_runs_what_prefect_yaml_deploys(prefect_server, tmp_path):
    churn().write_parquet(tmp_path / "t.parquet")
    job = write_job(tmp_path, {"source": "t.parquet", "target": "churned"}, name="deployed")
    api(prefect_server, "work_pools/", {"name": "tan", "type": "process"})
    (tmp_path / "checkout").mkdir()
    shutil.copy(ROOT / "prefect.yaml", tmp_path / "checkout")
    prefect = [sys.executable, "-m", "prefect", "--no-prompt"]
    deploy = [*prefect, "deploy", "--all"]
    subprocess.run(deploy, env=prefect_server, cwd=tmp_path / "checkout", check=True)
    shutil.rmtree(tmp_path / "checkout")  # a worker has none
    deployed = [named(prefect_server, "deployments", name)[0] for name in ("weekly", "nightly")]
    assert [each["global_concurrency_limit"]["limit"] for each in deployed] == [1, 1]

    request = {"parameters": {"job_file": str(job), "as_of": "2024-03-01"}}
    run = api(prefect_server, f"deployments/{deployed[0]['id']}/create_flow_run", request)

    def finished():
        (now,) = api(
            prefect_server, "flow_runs/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}}
        )
        return now["end_time"] or now["state_type"] == "CRASHED"

    worker = [*prefect, "worker", "start", "--pool", "tan", "--install-policy", "never"]
    with running(worker, env=prefect_server, cwd=tmp_path):
        wait_for(finished)
    (run,) = named(prefect_server, "flow_runs", "deployed train")
    assert run["state_type"] == "COMPLETED" and tan.load(tmp_path / "model").version


def test_a_backfill_takes_dates_and_force(prefect_server, tmp_path):
    days = {f"2024-03-0{day}": churn(300, day) for day in range(1, 6)}
    write_partitions(tmp_path / "in", days, "day")
    train = {"source": "in", "target": "churned", "key": "id", "report": "report.html"}
    job = write_job(tmp_path, train, {"last_days": 1}, name="backfill")

    def run(*arguments):
        return json.loads(process("run", job, *arguments, "--json", env=prefect_server).stdout)

    first = run("--as-of", "2024-03-02")
    assert first["score"]["scored"] == ["day=2024-03-02"]
    assert "day=2024-03-03" not in (tmp_path / "report.html").read_text()
    dates = ["score", "--from", "2024-03-02", "--to", "2024-03-03"]
    assert run(*dates)["score"]["scored"] == ["day=2024-03-03"]
    assert "day=2024-03-03" in (tmp_path / "report.html").read_text()
    assert run(*dates, "--force")["score"]["scored"] == ["day=2024-03-02", "day=2024-03-03"]
    assert run("train", "--to", "2024-03-02")["train"]["rows"] == 600
    assert len(named(prefect_server, "flow_runs", "backfill score")) == 3


@pytest.mark.parametrize("status", [200, 404])
def test_a_failure_is_notified_without_secrets(status, prefect_server, tmp_path):
    save = (
        "import sys; from prefect.blocks.notifications import CustomWebhookNotificationBlock as B\n"
    )
    save += "B(name='n', url=sys.argv[1], json_data={'text': '{{subject}}: {{body}}'})"
    save += ".save('pager', overwrite=True)"
    train = {"source": f"postgresql://tan:{PASSWORD}@127.0.0.1:{free_port()}/d", "target": "y"}
    job = write_job(tmp_path, train, name="paged", notify="custom-webhook/pager", retries=0)
    with recorder(status) as (url, requests):
        python(save, f"{url}/hook-token", env=prefect_server)
        done = process("run", job, status=2, env=prefect_server)
    ((_, body),) = requests
    assert "paged: tan-train failed" in body and "127.0.0.1" in body
    assert ("was not notified" in done.stderr) == (status == 404)
    stored = [listed(prefect_server, what) for what in ("flow_runs", "task_runs", "logs")]
    told = json.dumps(stored) + done.stderr + body
    assert PASSWORD not in told and "hook-token" not in told and "Traceback" not in done.stderr


def test_a_server_that_is_not_there_is_one_line(no_prefect_server, tmp_path):
    job = write_job(tmp_path, {"source": "t.csv", "target": "y"})
    (tmp_path / "damaged.db").write_text("no database" * 100)
    absent = f"http://me:{PASSWORD}@127.0.0.1:{free_port()}/api"
    damaged = f"sqlite+aiosqlite:///{tmp_path}/damaged.db"
    for command, variable, value, cause in [
        ("run", "API_URL", absent, "cannot be reached"),
        ("serve", "API_URL", absent, "cannot be reached"),
        ("run", "SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "0", "did not start in 0 s"),
        ("run", "SERVER_DATABASE_CONNECTION_URL", damaged, "not a database"),
    ]:
        environment = no_prefect_server | {f"PREFECT_{variable}": value}
        (line,) = process(command, job, status=2, env=environment).stderr.splitlines()
        assert line.startswith("error: ") and cause in line and PASSWORD not in line


def test_the_temporary_server_may_stall_and_never_outlives_its_run(no_prefect_server, tmp_path):
    churn().write_csv(tmp_path / "t.csv")
    job = write_job(tmp_path, {"source": "t.csv", "target": "churned"})
    with running([*TAN, "run", job], env=no_prefect_server) as run:
        wait_for(lambda: server_of(run))
        server = server_of(run)
        wait_for(lambda: any(each.status == "LISTEN" for each in server.net_connections()))
        server.suspend()
        try:
            time.sleep(7)  # longer than one health check waits
        finally:
            server.resume()
        wait_for(lambda: (tmp_path / "model").exists() or run.poll() is not None)
        assert (tmp_path / "model").exists()
    wait_for(lambda: has_ended(server))


def server_of(run):
    for child in psutil.Process(run.pid).children():
        with suppress(psutil.Error):
            if "server_process" in " ".join(child.cmdline()):
                return child
    return None


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


# As in a terminal, where Prefect reports usage. A report is caught before it is sent.
IN_A_TERMINAL = """
import csv, logging, os, sys, threading
import polars  # it sets its allocator's variable

def no_other_host(event, arguments):
    is_lookup = event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1")
    if is_lookup or (event == "socket.connect" and arguments[1][0] != "127.0.0.1"):
        print("contacted", arguments, file=sys.stderr)
        raise OSError("no other host")

start = threading.Thread.start
def start_unless_reporting(thread):
    print("reported") if thread.name == "prefect-analytics" else start(thread)

sys.addaudithook(no_other_host)
threading.Thread.start = start_unless_reporting
sys.stderr.isatty = lambda: True
before = dict(os.environ), csv.field_size_limit()
"""
USE_THE_FLOWS = """
from tan_pipelines import flows
from tan_pipelines.flows import server
assert server._server_environment()["PREFECT_SERVER_ANALYTICS_ENABLED"].lower() == "false"
assert flows.train_flow(sys.argv[1])["rows"] == 1500
import tan_pipelines as tan
tan.score("t.csv", "model", "scores")
assert before == (dict(os.environ), csv.field_size_limit()), before[0].items() ^ os.environ.items()
for name in ("prefect.flow_runs", "prefect.task_runs"):
    assert all(each.__module__.startswith("prefect.") for each in logging.getLogger(name).filters)
"""


def test_a_users_process_is_left_as_it_was_and_reports_nothing(tmp_path):
    churn().write_csv(tmp_path / "t.csv")
    job = write_job(tmp_path, {"source": "t.csv", "target": "churned"}, dask=1)
    bare = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    control = python(
        IN_A_TERMINAL + "import prefect", env=bare | {"PREFECT_HOME": "c"}, cwd=tmp_path
    )
    assert "reported" in control.stdout
    done = python(IN_A_TERMINAL + USE_THE_FLOWS, job, env=bare, cwd=tmp_path)
    assert "reported" not in done.stdout and "contacted" not in done.stderr


def test_flights_month_by_month_from_postgres(postgres, tmp_path):
    flights = (
        pl.read_parquet(shared("data/flights.parquet")).with_row_index("id").cast({"id": pl.Int64})
    )
    model, out = tmp_path / "m", tmp_path / "s"
    reading = {"source": postgres.url, "table": "flights", "partition_by": "month"}
    options = {
        "target": "class",
        "key": "id",
        "exclude": "flight_date",
        "min_auc": 0.65,
        "max_regression": 0.02,
    }
    versions = []
    for month in range(1, 13):
        postgres.load("flights", flights.filter(month=month))
        if versions:
            assert tan.score(**reading, model=model, out=out, since=2)["scored"] == [
                f"month={month}"
            ]
        report = tan.train(**reading, model=model, **options)
        assert all(gate["passed"] for gate in report["gates"]) and len(report["gates"]) == 1 + bool(
            versions
        )
        assert (
            report["partitions_counted"] == [f"month={month}"] or "refitted for" in report["bins"]
        )
        versions.append(report["version"])
    assert read_scores(out / "month=5")["model_version"].unique().to_list() == [versions[3]]
    drift = json.loads(cli("drift", "--out", out, "--json").stdout)
    assert [record["rows"] for record in drift] == [
        len(flights.filter(month=month)) for month in range(2, 13)
    ]

    postgres.run("DELETE FROM flights WHERE month = 3 AND origin = 'JFK'")
    assert tan.train(**reading, model=model, **options)["partitions_counted"] == ["month=3"]
    assert tan.score(**reading, model=model, out=out, since=2)["scored"] == ["month=3"]
    assert len(read_scores(out / "month=3")) == len(
        flights.filter(pl.col("origin") != "JFK", month=3)
    )
    assert tan.audit(model, postgres.url)["passed"]
    restated = tan.load(model).version

    postgres.run("UPDATE flights SET class = (ARRAY['late', 'on_time'])[1 + id % 2]")
    with pytest.raises(tan.CheckFailed, match="min_auc"):
        tan.train(**reading, model=model, **options)
    assert tan.load(model).version == restated
    cli("promote", "--model", model, "--rollback")
    assert tan.load(model).version == versions[-1]
