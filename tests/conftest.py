"""Real servers on loopback, started for the tests that need them."""

import os
import sys
import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests import servers
from tests.servers import PATIENCE, free_port, running

pytest_plugins = ["tests.engines"]

os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "tan",
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("tan")


@pytest.fixture(scope="session")
def s3_environment():
    with servers.s3_server() as environment:
        yield environment


@pytest.fixture
def bucket(s3_environment, monkeypatch):
    """The URL of an empty bucket on the mock."""
    import boto3

    for name, value in s3_environment.items():
        monkeypatch.setenv(name, value)
    name = f"b{uuid.uuid4().hex}"
    boto3.client("s3", endpoint_url=s3_environment["AWS_ENDPOINT_URL"]).create_bucket(Bucket=name)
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
        "PREFECT_SERVER_DATABASE_TIMEOUT": str(PATIENCE),
        "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": str(PATIENCE),
        "PREFECT_API_REQUEST_TIMEOUT": str(PATIENCE),
        "PREFECT_RUNNER_POLL_FREQUENCY": "2",
    }
    command = [sys.executable, *f"-m prefect server start --host 127.0.0.1 --port {port}".split()]
    with running(command, f"{url}/health", env=environment):
        yield environment
