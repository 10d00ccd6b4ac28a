"""PostgreSQL and an S3 mock on loopback, for the tests and the benchmarks."""

import glob
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import httpx

PASSWORD = "s3cret-Pa55word"


class ServerMissingError(Exception):
    pass


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


def answers(url):
    try:
        return httpx.get(url, trust_env=False).status_code < 500
    except httpx.TransportError:
        return False


@contextmanager
def postgres_server():
    """Gives the server's URL, without a database."""
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))]
    if not any(found):
        raise ServerMissingError("PostgreSQL is not installed")
    programs, port = os.path.dirname(next(filter(None, found))), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/password", "w") as file:
            file.write(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, arguments, *more):
            command = [f"{programs}/{program}", "-D", "data", *arguments.split(), *more]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U tan -E UTF8 --no-locale -A md5 --pwfile password -N")
        run("pg_ctl", "start -w -l log -o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql://tan:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop -m immediate")


@contextmanager
def s3_server():
    """Gives the environment that points clients at the mock, and at nothing else."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: answers(f"http://127.0.0.1:{port}/moto-api/"))
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
                "AWS_ACCESS_KEY_ID": "testing",
                "AWS_SECRET_ACCESS_KEY": PASSWORD,
                "AWS_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            server.kill()
