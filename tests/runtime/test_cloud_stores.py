"""Against emulators of Google Cloud Storage and Azure Blob Storage."""

import gzip
import os
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import polars as pl
import pytest
from deltalake import write_deltalake

import tan_pipelines as tan
from tan_core.errors import TanError
from tan_pipelines.runtime import lease
from tan_pipelines.runtime.location import Location
from tests import cloud_servers
from tests.cloud_servers import ACCOUNT, ACCOUNT_KEY, azure_environment, gcs_environment, proxy
from tests.servers import PASSWORD, ServerMissingError, wait_for
from tests.support import assert_close, churn, cli, contents, missing, refused

ROWS = churn(400)
on_azure = pytest.mark.parametrize("cloud", ["azure"], indirect=True)
on_google = pytest.mark.parametrize("cloud", ["gcs"], indirect=True)


@pytest.fixture(scope="module")
def emulator():
    """Gives a store's URL, and starts its emulator when it is first asked for."""
    urls = {}

    def url_of(name):
        if name not in urls:
            try:
                urls[name] = started.enter_context(getattr(cloud_servers, f"{name}_server")())
            except ServerMissingError as error:
                missing(str(error))
        return urls[name]

    with ExitStack() as started:
        yield url_of


@pytest.fixture(params=["gcs", "azure"])
def cloud(request, emulator, monkeypatch):
    """A new bucket, and the environment that leads to it."""
    server, bucket = emulator(request.param), f"b{uuid.uuid4().hex}"
    for name in list(os.environ):
        if name.startswith(cloud_servers.CLOUD_VARIABLES):
            monkeypatch.delenv(name)
    if request.param == "gcs":
        environment, url = gcs_environment, f"gs://{bucket}"
        httpx.post(f"{server}/storage/v1/b", json={"name": bucket}, trust_env=False)
    else:
        from azure.storage.blob import BlobServiceClient

        environment, url = azure_environment, f"abfss://{bucket}@{ACCOUNT}.dfs.core.windows.net"
        key = {"account_name": ACCOUNT, "account_key": ACCOUNT_KEY}
        BlobServiceClient(f"{server}/{ACCOUNT}", key).create_container(bucket)

    def use(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    @contextmanager
    def denying(is_denied, *credential):
        with proxy(server, is_denied) as (front, requests):
            use(environment(front, *credential))
            yield requests
        use(environment(server))

    use(environment(server))
    return SimpleNamespace(url=url, bucket=bucket, root=Location.of(url), denying=denying)


def put(file, rows):
    with file.replacing() as draft:
        rows.write_parquet(draft)


def names(folder):
    return [file.path.removeprefix(f"{folder.path}/") for file in folder.files_below()]


def test_a_whole_life(cloud):
    days = {day: churn(400, seed=day) for day in (1, 2, 3)}
    source, model, out = (f"{cloud.url}/{name}" for name in ("in", "m", "out"))
    settings = {"key": "id", "exclude": ["day"], "kind": "tan", "bins": 4}
    for day in (1, 2):
        put(cloud.root / f"in/day={day}/a.parquet", days[day])
    assert tan.train(source, "churned", model, **settings)["partitions_counted"] == [
        "day=1",
        "day=2",
    ]
    local = tan.fit(pl.concat([days[1], days[2]]), "churned", key="id", kind="tan", bins=4)
    assert contents(tan.load(model)) == contents(local)

    put(cloud.root / "in/day=3/a.parquet", days[3])
    again = tan.train(source, "churned", model, **settings)
    assert again["partitions_counted"] == ["day=3"]
    first, second = (info.base_name for info in (cloud.root / "m/versions").entries())
    tan.train(source, "churned", model, keep_versions=1, **settings | {"bins": 3})
    kept = [info.base_name for info in (cloud.root / "m/versions").entries()]
    assert first not in kept and kept[0] == second  # for a rollback
    assert tan.audit(model, source)["passed"]

    assert [tan.score(source, model, out)["rows"] for _ in range(2)] == [1200, 0]
    changed = churn(300, seed=4)
    put(cloud.root / "in/day=2/a.parquet", changed)
    assert not tan.audit(model, source)["passed"]
    assert tan.score(source, model, out)["rows"] == 300
    scores = pl.read_parquet((cloud.root / "out/day=2/tan-scores.parquet").read_bytes())
    assert_close(scores["p_yes"], tan.load(model).predict_proba(changed)["p_yes"], 0)
    assert tan.verify(source, model, out)["passed"]
    assert names(cloud.root / "out") == [f"day={day}/tan-scores.parquet" for day in days]
    assert len(names(cloud.root / "out.records/history")) == 1

    cli("report", "--model", model, "--out", f"{cloud.url}/report.html")
    assert b"churned" in (cloud.root / "report.html").read_bytes()


def test_awkward_names(cloud, tmp_path):
    folders = ["shop=a b+c", "shop=50%25%2Fx", "shop=é&日本#1", "shop=it's;a,b"]
    for folder in folders:
        put(cloud.root / f"in put%20/{folder}/a?b.parquet", ROWS)
    source, out = f"{cloud.url}/in put%20", f"{cloud.url}/o+u t%41"
    tan.train(source, "churned", tmp_path / "m", key="id", kind="nb")
    assert [tan.score(source, tmp_path / "m", out)["rows"] for _ in range(2)] == [1600, 0]
    assert tan.verify(source, tmp_path / "m", out)["passed"]
    assert len(names(Location.of(out))) == 4
    (cloud.root / "in put%20" / folders[1]).delete_folder()
    left = {name.partition("/")[0] for name in names(Location.of(source))}
    assert left == set(folders) - {folders[1]}


def rows_in(source):
    return tan.fit(source, "churned", kind="nb").summary()["rows"]


def test_files_and_globs(cloud, tmp_path):
    (cloud.root / "t1.csv").write_bytes(ROWS.write_csv().encode())
    (cloud.root / "t2.csv.gz").write_bytes(gzip.compress(ROWS.write_csv().encode()))
    for day in (1, 2, 10):
        put(cloud.root / f"in/day={day}/a.parquet", ROWS)
    put(cloud.root / "x.d/a.parquet", ROWS)
    expected = {
        "*.d": 400,
        "t1.csv": 400,
        "t?.csv*": 800,
        "in/day=1*": 800,
        "in/**/*.parquet": 1200,
    }
    assert {glob: rows_in(f"{cloud.url}/{glob}") for glob in expected} == expected
    assert "no such" in refused("train", f"{cloud.url}/no", "--target", "y", "--model", tmp_path)


def test_a_failed_write_leaves_the_old_file(cloud):
    file, large = cloud.root / "out/a", os.urandom(9 * 2**20)  # Azure takes it in three blocks
    file.write_bytes(b"old")
    with pytest.raises(ZeroDivisionError), file.replacing() as draft:
        draft.write(b"new")
        raise ZeroDivisionError
    holds_the_end = cloud.denying(lambda request: request.body.endswith(large[-99:]))
    with holds_the_end, pytest.raises(OSError, match="out/a"):
        file.write_bytes(large)
    assert names(cloud.root) == ["out/a"] and file.read_bytes() == b"old"
    file.write_bytes(large)
    assert file.read_bytes() == large


@on_google
def test_an_upload_is_one_signed_request_that_states_its_length(cloud):
    with cloud.denying(lambda request: False) as requests:
        (cloud.root / "a").write_bytes(b"abc")
        assert [each.headers["content-length"] for each in requests] == ["3"]
        assert (cloud.root / "a").info().size == 3
    assert {each.headers["authorization"] for each in requests} == {f"Bearer {PASSWORD}"}


def test_a_file_that_may_not_be_read_does_not_pass_for_absent(cloud):
    (cloud.root / "a").write_bytes(b"x")
    with cloud.denying(lambda request: True), pytest.raises(OSError):
        (cloud.root / "a").is_file()


def test_runs_take_turns(cloud, monkeypatch):
    monkeypatch.setattr(lease, "LONGEST_POLL", 0.001)
    counter = cloud.root / "m/counter"
    counter.write_bytes(b"")

    def add_one(_):
        with counter.parent.locked():
            counter.write_bytes(counter.read_bytes() + b"x")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_one, range(6)))
    assert counter.read_bytes() == b"x" * 6 and names(counter.parent) == ["counter"]


def test_a_lease_is_made_once_and_runs_out(cloud, monkeypatch):
    folder = cloud.root / "m"
    assert lease.Lease(folder.store, folder.path).try_to_take()  # and never renewed, as if killed
    assert not folder.store.write_empty(f"{folder.path}/.lock-1", only_if_absent=True)
    second = lease.Lease(folder.store, folder.path)
    assert not second.try_to_take()
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1)
    wait_for(second.try_to_take)
    assert names(folder) == [".lock-2"]


def signature_for(cloud):
    """A connection string's setting that gives access to the container, and its secret part."""
    from azure.storage.blob import generate_container_sas

    expiry = datetime.now(UTC) + timedelta(days=1)
    token = generate_container_sas(
        ACCOUNT, cloud.bucket, ACCOUNT_KEY, permission="rwdl", expiry=expiry
    )
    return f"SharedAccessSignature={token}", token.partition("sig=")[2][:12]


@on_azure
def test_a_shared_access_signature_works_and_is_never_shown(cloud, caplog):
    credential, secret = signature_for(cloud)
    file, model = cloud.root / "in/a.parquet", f"{cloud.url}/m"
    is_revoked = False
    with cloud.denying(lambda request: is_revoked, credential), caplog.at_level("INFO"):
        put(file, ROWS)
        (cloud.root / "t.csv.gz").write_bytes(gzip.compress(ROWS.write_csv().encode()))
        assert rows_in(f"{cloud.url}/t.csv.gz") == 400
        tan.train(str(file), "churned", model, kind="nb")
        stored = [each.read_bytes() for each in (cloud.root / "m").files_below()]
        opened = file.open()
        is_revoked = True
        attempts = [file.info, file.parent.entries, file.read_bytes, file.delete, opened.read]
        for attempt in [*attempts, lambda: tan.load(model), lambda: rows_in(str(file))]:
            with pytest.raises((OSError, TanError)) as failure:
                attempt()
            assert secret not in "".join(traceback.format_exception(failure.value))
    assert not any(secret.encode() in each for each in stored)
    assert not any(secret in each.message for each in caplog.records if each.name != "httpx")


def upload_delta_table(cloud, folder):
    write_deltalake(folder, churn(100).to_arrow(), partition_by=["plan"])
    write_deltalake(folder, ROWS.to_arrow(), partition_by=["plan"], mode="overwrite")
    for name in names(Location.of(folder)):
        (cloud.root / "d" / name).write_bytes((folder / name).read_bytes())
    return f"{cloud.url}/d"


@on_azure
def test_delta_on_azure(cloud, tmp_path):
    table = upload_delta_table(cloud, tmp_path)
    assert rows_in(table) == 400
    with cloud.denying(lambda request: False, signature_for(cloud)[0]):
        assert rows_in(f"{table}/plan=pro") == len(ROWS.filter(plan="pro"))


@on_google
def test_delta_on_google_is_refused(cloud, tmp_path):
    with pytest.raises(TanError, match="is a Delta table"):
        rows_in(upload_delta_table(cloud, tmp_path))


def test_iceberg_is_refused(cloud, monkeypatch):
    from pyiceberg.io import fsspec, pyarrow

    for files in (pyarrow.PyArrowFileIO, fsspec.FsspecFileIO):  # should the refusal ever fail
        monkeypatch.setattr(files, "new_input", lambda *_: pytest.fail("opened"))
    (cloud.root / "i/metadata/1.metadata.json").write_bytes(b"{}")
    with pytest.raises(TanError, match="belongs to an Iceberg table"):
        rows_in(f"{cloud.url}/i")
