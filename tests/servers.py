"""Databases and an S3 mock on loopback, for the tests and the benchmarks."""

import glob
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

PASSWORD = "s3cret-Pa55word"
PATIENCE = 900  # seconds to wait for anything that must happen, even on an overloaded machine
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class ServerMissingError(Exception):
    pass


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=PATIENCE):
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
def running(command, health_url=None, **options):
    """A process that is killed with all its children when the block ends, however it ends."""
    with subprocess.Popen(command, start_new_session=True, **QUIET | options) as process:
        try:
            if health_url:
                wait_for(lambda: process.poll() is not None or answers(health_url))
                assert process.poll() is None, f"{command} stopped"
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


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
        try:
            run(
                "pg_ctl",
                f"start -w -t {PATIENCE} -l log -o",
                f"-h 127.0.0.1 -p {port} -k {folder} -F",
            )
            yield f"postgresql://tan:{PASSWORD}@127.0.0.1:{port}"
        finally:
            if os.path.exists(f"{folder}/data/postmaster.pid"):
                run("pg_ctl", f"stop -m immediate -t {PATIENCE}")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def listening(command, port, **options):
    with running(command, **options) as process:
        wait_for(lambda: process.poll() is not None or listens(port))
        assert process.poll() is None, f"{command} stopped"
        yield


@contextmanager
def mariadb_server():
    """Gives the server's URL, without a database."""
    server = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if not server or not importlib.util.find_spec("pymysql"):
        raise ServerMissingError("MariaDB or PyMySQL is not installed")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/start.sql", "w") as file:
            file.write(f"GRANT ALL ON *.* TO tan@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n")
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        options += ["--skip-name-resolve", "--innodb-flush-log-at-trx-commit=0"]
        if os.geteuid() == 0:
            options.append("--user=root")
        subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, **QUIET)
        options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        with listening([server, *options, f"--init-file={folder}/start.sql"], port):
            yield f"mysql+pymysql://tan:{PASSWORD}@127.0.0.1:{port}"


@contextmanager
def spark_server(cores=1):
    """Gives the URL of a Spark Connect server: a new one, or the one that TAN_TEST_SPARK names."""
    if os.environ.get("TAN_TEST_SPARK"):
        yield os.environ["TAN_TEST_SPARK"]
        return
    package = importlib.util.find_spec("pyspark")
    home = package.submodule_search_locations[0] if package else ""
    if not (home and os.path.isdir(f"{home}/jars") and shutil.which("java")):
        raise ServerMissingError("Spark or Java is not installed")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": port,
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.local.dir": folder,
            "spark.log.level": "OFF",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.artifact.isolation.enabled": "false",  # sessions share compiled code
            "spark.sql.shuffle.partitions": cores,
            "spark.sql.sources.parallelPartitionDiscovery.threshold": 10_000,
            "spark.sql.warehouse.dir": f"{folder}/warehouse",
            "spark.ui.enabled": "false",
        }
        command = [f"{home}/bin/spark-submit", "--master", f"local[{cores}]"]
        for name, value in settings.items():
            command += ["--conf", f"{name}={value}"]
        if cores == 1:  # for tests, where compiling well costs more than it saves
            command += ["--driver-java-options", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"]
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        environment = os.environ | {"SPARK_HOME": home, "SPARK_LOCAL_IP": "127.0.0.1"}
        with listening([*command, "spark-internal"], port, env=environment, cwd=folder):
            yield f"sc://127.0.0.1:{port}"


@contextmanager
def s3_server():
    """Gives the environment that points clients at the mock, and at nothing else."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with running(command, f"http://127.0.0.1:{port}/moto-api/"):
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@contextmanager
def web_server(answer):
    """Gives its URL. `answer` takes a request, and returns the status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def reply(self):
            url = urlsplit(self.path)
            request = SimpleNamespace(
                method=self.command,
                path=self.path,
                key=unquote(url.path).lstrip("/").partition("/")[2],
                query=dict(parse_qsl(url.query, keep_blank_values=True)),
                headers={name.lower(): value for name, value in self.headers.items()},
                body=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            )
            status, headers, body = answer(request)
            self.send_response_only(status)
            for name, value in ({"content-length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = reply

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def recorder(status=200):
    """A web server that keeps each request. Gives its URL, and the list of (path, body)."""
    requests = []

    def answer(request):
        requests.append((request.path, request.body.decode()))
        return status, {}, b""

    with web_server(answer) as url:
        yield url, requests


@contextmanager
def s3_proxy(monkeypatch, is_denied=lambda request: False):
    """Stands before the S3 mock, as a policy would. Gives the list of requests."""
    mock, requests = os.environ["AWS_ENDPOINT_URL"], []

    def answer(request):
        requests.append(request)
        if is_denied(request):
            return 403, {}, b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>"
        sent = {name: value for name, value in request.headers.items() if name != "expect"}
        reply = client.request(request.method, request.path, headers=sent, content=request.body)
        dropped = ("connection", "transfer-encoding")
        headers = {
            name: value for name, value in reply.headers.multi_items() if name not in dropped
        }
        return reply.status_code, headers, reply.content

    with (
        httpx.Client(base_url=mock, trust_env=False, timeout=PATIENCE) as client,
        web_server(answer) as url,
        monkeypatch.context() as patch,
    ):
        patch.setenv("AWS_ENDPOINT_URL", url)
        yield requests


if __name__ == "__main__":  # a Spark server to use for many runs of the tests
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), spark_server() as url:
        print(f"export TAN_TEST_SPARK={url}", flush=True)
        signal.pause()
