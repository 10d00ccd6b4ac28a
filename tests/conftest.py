"""Real servers on loopback, started for the tests that need them."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile
import uuid

import httpx
import pytest

from tests.support import free_port, missing, wait_for

os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
PASSWORD = "s3cret-Pa55word"


def answers(url):
    try:
        return httpx.get(url, trust_env=False).status_code < 500
    except httpx.TransportError:
        return False


@pytest.fixture(scope="session")
def postgres_server():
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))]
    if not any(found):
        missing("PostgreSQL is not installed")
    programs, port = os.path.dirname(next(filter(None, found))), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/password", "w") as file:
            file.write(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [f"{programs}/{program}", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "tan",
            "-E",
            "UTF8",
            "--no-locale",
            "-A",
            "md5",
            "--pwfile",
            "password",
            "-N",
        )
        run(
            "pg_ctl",
            "-w",
            "-o",
            f"-h 127.0.0.1 -p {port} -k {folder} -F -c jit=off",
            "-l",
            "log",
            "start",
        )
        yield f"postgresql://tan:{PASSWORD}@127.0.0.1:{port}"
        run("pg_ctl", "-m", "immediate", "stop")


class Database:
    def __init__(self, url):
        self.url = url

    def connect(self):
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(self.url, autocommit=True)

    def run(self, sql):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetch_polars() if cursor.description else None

    def load(self, table, frame, mode="create_append"):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(table, frame.to_arrow(), mode)


@pytest.fixture
def postgres(postgres_server):
    """An empty database."""
    name = f"test_{uuid.uuid4().hex}"
    Database(f"{postgres_server}/postgres").run(f"CREATE DATABASE {name}")
    return Database(f"{postgres_server}/{name}")


@pytest.fixture(scope="session")
def s3_server():
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/moto-api/"))
        yield f"http://127.0.0.1:{port}"
        server.kill()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URL of an empty bucket on the mock."""
    import boto3

    names = (
        "ENDPOINT_URL",
        "ACCESS_KEY_ID",
        "SECRET_ACCESS_KEY",
        "REGION",
        "EC2_METADATA_DISABLED",
    )
    for name, value in zip(
        names, (s3_server, "testing", PASSWORD, "us-east-1", "true"), strict=True
    ):
        monkeypatch.setenv(f"AWS_{name}", value)
    name = f"b{uuid.uuid4().hex}"
    boto3.client("s3", endpoint_url=s3_server).create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture
def no_prefect_server(tmp_path):
    """The environment of a user who has set nothing up."""
    own = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "DO_NOT_TRACK"))}
    return own | {"PREFECT_HOME": str(tmp_path / "prefect"), "DO_NOT_TRACK": "1"}


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """The environment that points at a running server."""
    port, home = free_port(), tmp_path_factory.mktemp("prefect")
    url = f"http://127.0.0.1:{port}/api"
    environment = os.environ | {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": url,
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2",
        "PREFECT_RUNNER_POLL_FREQUENCY": "2",
    }
    command = [
        sys.executable,
        "-m",
        "prefect",
        "server",
        "start",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        wait_for(lambda: answers(f"{url}/health"))
        yield environment
        server.terminate()
