"""The flows, as a user runs them."""

import json
import signal
import subprocess
import sys

import httpx
import polars as pl
import pytest
import yaml

import tan_pipelines as tan
from tests.servers import PASSWORD, free_port, wait_for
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


def listed(environment, what):
    return httpx.post(
        f"{environment['PREFECT_API_URL']}/{what}/filter", json={}, trust_env=False
    ).json()


def test_a_job_from_init_runs_with_nothing_set_up(no_prefect_server, tmp_path):
    write_partitions(tmp_path / "in", {1: churn(), 2: churn(seed=1)})
    job = process("init", "in", "--target", "churned", "--key", "id", cwd=tmp_path).stdout
    (tmp_path / "job.yaml").write_text(job.replace("# report:", "report:"))
    done = process("run", tmp_path / "job.yaml", env=no_prefect_server)
    assert "Traceback" not in done.stderr and "3,000 rows in 2 partitions" in done.stdout
    assert len(read_scores(tmp_path / "scores")) == 3000
    assert "Population stability" not in (tmp_path / "report.html").read_text()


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
    subprocess.run([sys.executable, "-c", save, postgres.url], env=prefect_server, check=True)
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


def test_a_schedule_fires(prefect_server, tmp_path):
    churn().write_parquet(tmp_path / "t.parquet")
    train = {"source": "t.parquet", "target": "churned", "schedule": "* * * * *"}
    job = write_job(
        tmp_path, train, {"schedule": "0 4 1 1 *"}, name="scheduled", timezone="Asia/Tokyo"
    )
    with subprocess.Popen(
        [*TAN, "serve", job],
        env=prefect_server,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as serving:
        try:
            wait_for((tmp_path / "model" / "CURRENT").exists, 180)
            deployments = [
                each
                for each in listed(prefect_server, "deployments")
                if each["name"] == "scheduled"
            ]
        finally:
            serving.send_signal(signal.SIGINT)
    assert [each["schedules"][0]["schedule"]["timezone"] for each in deployments] == [
        "Asia/Tokyo"
    ] * 2
    assert [each["global_concurrency_limit"]["limit"] for each in deployments] == [1, 1]


def test_prefect_yaml_deploys_both_flows(prefect_server, tmp_path):
    pool = {"name": "tan", "type": "process"}
    httpx.post(
        f"{prefect_server['PREFECT_API_URL']}/work_pools/", json=pool, trust_env=False
    ).raise_for_status()
    (tmp_path / "prefect.yaml").write_text((ROOT / "prefect.yaml").read_text())
    deploy = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
    subprocess.run(deploy, env=prefect_server, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    deployed = [
        each for each in listed(prefect_server, "deployments") if each["work_pool_name"] == "tan"
    ]
    assert [each["global_concurrency_limit"]["limit"] for each in deployed] == [1, 1]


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
