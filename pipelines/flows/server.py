"""The Prefect server of a run: the user's, or a temporary one on loopback.

Prefect can start a temporary server itself. But it gives up at the first health check that takes
five seconds, and restarts for ever a server that cannot open its database.
"""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import httpx
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings

from tan_core.errors import Unavailable

from ..runtime.secrets import Address, one_line

# These are limits for a machine that is very busy. An idle one never waits for them.
STARTUP_SECONDS = 600
ANSWER_SECONDS = 300
STOP_SECONDS = 30
POLL_SECONDS = 0.2
MAX_CAUSE_LENGTH = 300


@contextmanager
def connected() -> Iterator[None]:
    """While this lasts, Prefect has a server that answers. Settings that the user made win."""
    with temporary_settings(set_defaults={"cloud.enable_orchestration_telemetry": False}):
        if get_current_settings().api.url:
            _require_answer()
            yield
            return
        patient = {"api.request_timeout": ANSWER_SECONDS}
        with (
            _temporary_server() as url,
            temporary_settings({"api.url": url, "ui_url": ""}, set_defaults=patient),  # type: ignore[arg-type]
        ):
            try:
                yield
            finally:
                _send_what_is_queued()


def _require_answer() -> None:
    address = Address(str(get_current_settings().api.url))
    try:
        with get_client(sync_client=True) as client:
            client.hello().raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = address.redact(error)[:MAX_CAUSE_LENGTH] or type(error).__name__
        raise Unavailable(
            f"the Prefect server at {address} cannot be reached: {cause}. "
            "Start it, or unset PREFECT_API_URL to use a temporary one"
        ) from None


def _send_what_is_queued() -> None:
    """Logs and task runs go out in the background, and must arrive before the server stops."""
    APILogWorker.drain_all(timeout=ANSWER_SECONDS)
    EventsWorker.drain_all(timeout=ANSWER_SECONDS)


@contextmanager
def _temporary_server() -> Iterator[str]:
    port = _free_port()
    url = f"http://127.0.0.1:{port}/api"
    program = Path(__file__).with_name("server_process.py")
    with tempfile.TemporaryFile() as output:
        server = subprocess.Popen(
            [sys.executable, "-P", str(program), str(port)],
            env=_server_environment(),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # so that after Ctrl-C it can still record the run's end
        )
        with server:
            try:
                _wait_until_ready(server, url, output)
                yield url
            finally:
                _stop(server)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _server_environment() -> dict[str, str]:
    defaults = {
        "server.analytics_enabled": False,
        "server.database.timeout": ANSWER_SECONDS,
        "server.database.connection_timeout": ANSWER_SECONDS,
    }
    settings = get_current_settings().copy_with_update(set_defaults=defaults)  # type: ignore[arg-type]
    return {
        **os.environ,
        **settings.to_environment_variables(exclude_unset=True),
        # As Prefect starts its own: without the scheduler, the user interface or a reload.
        "PREFECT__SERVER_EPHEMERAL": "1",
        "PREFECT__SERVER_FINAL": "1",
        "PREFECT_SERVER_UI_ENABLED": "false",
    }


def _wait_until_ready(server: subprocess.Popen[bytes], url: str, output: IO[bytes]) -> None:
    own = get_current_settings().server.ephemeral
    is_set = "startup_timeout_seconds" in own.model_fields_set
    seconds = own.startup_timeout_seconds if is_set else STARTUP_SECONDS
    deadline = time.monotonic() + seconds
    with httpx.Client(trust_env=False, verify=False) as client:  # plain HTTP, and no proxy
        while not _is_healthy(client, url):
            if server.poll() is not None:
                raise Unavailable(f"Prefect's temporary server stopped: {_cause(output)}")
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"Prefect's temporary server did not start in {seconds} s: raise "
                    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS, or set PREFECT_API_URL"
                )
            time.sleep(POLL_SECONDS)


def _is_healthy(client: httpx.Client, url: str) -> bool:
    try:
        return client.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False


def _cause(output: IO[bytes]) -> str:
    """The line of a server's output that names its last exception."""
    output.seek(0)
    lines = output.read().decode(errors="replace").splitlines()
    named = [line for line in lines if line.partition(":")[0].endswith(("Error", "Exception"))]
    last = (named or lines or ["it gave no reason"])[-1]
    return one_line(last)[:MAX_CAUSE_LENGTH]


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    try:
        server.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
