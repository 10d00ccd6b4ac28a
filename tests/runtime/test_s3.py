"""Against an S3 mock."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import boto3
import duckdb
import polars as pl
import pyarrow.dataset as ds
import pytest
from deltalake import write_deltalake
from fsspec.implementations.arrow import ArrowFSWrapper

import tan_pipelines as tan
from tan_core.errors import Unavailable
from tan_pipelines.runtime import lease, s3
from tan_pipelines.runtime.location import Location
from tests.servers import PASSWORD, recorder, running, s3_proxy, wait_for
from tests.sources.lakes import iceberg_table
from tests.support import assert_close, churn, contents, refused, write_partitions

ROWS = churn()
EXPECTED = tan.fit(ROWS, "churned", key="id")


def test_data_models_and_scores_on_s3(bucket):
    for (plan,), rows in ROWS.group_by("plan"):
        with (Location.of(f"{bucket}/in/plan={plan}/a.parquet")).replacing() as file:
            rows.drop("plan").write_parquet(file)
    source, model, out = (f"{bucket}/{name}" for name in ("in", "m", "out"))
    tan.train(source, "churned", model, key="id")
    assert contents(tan.load(model)) == contents(EXPECTED) and tan.audit(model, source)["passed"]
    assert (
        tan.train(source, "churned", model, key="id", keep_versions=1)["partitions_counted"] == []
    )
    assert [tan.score(source, model, out)["rows"] for _ in range(2)] == [1500, 0]
    scores = pl.read_parquet(Location.of(f"{out}/plan=pro/tan-scores.parquet").read_bytes())
    assert_close(scores["p_yes"], EXPECTED.predict_proba(ROWS.filter(plan="pro"))["p_yes"], 0)
    Location.of(f"{bucket}/t.csv").write_bytes(ROWS.write_csv().encode())
    assert contents(tan.fit(f"{bucket}/*.csv", "churned", key="id")) == contents(EXPECTED)
    assert "no such" in refused("train", f"{bucket}/absent", "--target", "y", "--model", model)


def keys(bucket):
    listing = boto3.client("s3").list_objects_v2(Bucket=bucket.removeprefix("s3://"))
    return [entry["Key"] for entry in listing.get("Contents", [])]


@pytest.fixture
def local_job(tmp_path):
    source = write_partitions(tmp_path / "in", {1: ROWS, 2: churn(seed=1)})
    tan.train(source, "churned", tmp_path / "m", key="id")
    return source, tmp_path / "m"


def test_a_write_is_one_upload_without_a_draft_or_a_copy(bucket, monkeypatch):
    file, large = Location.of(f"{bucket}/out/a"), os.urandom(9 * 2**20)  # sent in two pieces
    with s3_proxy(monkeypatch) as requests:
        file.write_bytes(large)
    assert file.read_bytes() == large
    assert {each.key for each in requests} == {"out/a"}
    assert not any("x-amz-copy-source" in each.headers for each in requests)


def test_a_failed_or_killed_write_publishes_nothing(bucket, monkeypatch, tmp_path):
    file = Location.of(f"{bucket}/out/a")
    file.write_bytes(b"old")
    with pytest.raises(ZeroDivisionError), file.replacing() as draft:
        draft.write(b"new")
        raise ZeroDivisionError
    second_piece_fails = s3_proxy(monkeypatch, lambda each: each.query.get("partNumber") == "2")
    with second_piece_fails, pytest.raises(OSError, match="AccessDenied"):
        file.write_bytes(bytes(9 * 2**20))
    killed = "import os, sys; from tan_pipelines.runtime.location import Location\n"
    killed += "with Location.of(sys.argv[1]).replacing() as f: f.write(b'new'); os._exit(9)"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert subprocess.call([sys.executable, "-c", killed, str(file)], env=environment) == 9
    assert keys(bucket) == ["out/a"] and file.read_bytes() == b"old"
    assert "Uploads" not in boto3.client("s3").list_multipart_uploads(Bucket=bucket[5:])


@pytest.mark.parametrize("may_read_all", [True, False])
def test_scoring_with_rights_to_the_prefix_only(may_read_all, bucket, local_job, monkeypatch):
    def is_denied(request):
        is_allowed_read = may_read_all and request.method in ("GET", "HEAD")
        place = request.query.get("prefix", request.key)
        return not (is_allowed_read or place.startswith("team/out/"))

    out = f"{bucket}/team/out"
    with s3_proxy(monkeypatch, is_denied):
        assert [tan.score(*local_job, out)["rows"] for _ in range(2)] == [3000, 0]
        assert tan.score(*local_job, out, force=True)["rows"] == 3000
        assert tan.verify(*local_job, out)["passed"]
    assert all(key.startswith("team/out/") for key in keys(bucket))
    assert sum("_tan/history/" in key for key in keys(bucket)) == 2
    options = s3.access().storage_options()
    assert len(pl.read_parquet(f"{out}/**/*.parquet", storage_options=options)) == 3000


def test_a_file_that_may_not_be_read_does_not_pass_for_absent(bucket, monkeypatch):
    Location.of(f"{bucket}/a").write_bytes(b"x")
    with s3_proxy(monkeypatch, lambda each: each.key == "a"), pytest.raises(OSError):
        Location.of(f"{bucket}/a").is_file()


class ForDuckDB(ArrowFSWrapper):
    """DuckDB's own S3 reader is an extension that it would have to download."""

    protocol = "mock"

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("mock://")


def test_readers_pass_over_the_lock(bucket, local_job):
    out = Location.of(f"{bucket}/out")
    tan.score(*local_job, str(out))
    with out.locked(), duckdb.connect() as connection:
        assert "out/.lock-1" in keys(bucket)
        assert (
            len(pl.read_parquet(f"{out}/", storage_options=s3.access().storage_options())) == 3000
        )
        assert ds.dataset(out.path, filesystem=out.filesystem).count_rows() == 3000
        connection.register_filesystem(ForDuckDB(out.filesystem))
        assert len(connection.read_parquet(f"mock://{out.path}/**/*.parquet")) == 3000
    assert not any(".lock" in key for key in keys(bucket))


def test_runs_take_turns(bucket, monkeypatch):
    monkeypatch.setattr(lease, "LONGEST_POLL", 0.001)
    counter = Location.of(f"{bucket}/m/counter")
    counter.write_bytes(b"")

    def add_one(_):
        with counter.parent.locked():
            counter.write_bytes(counter.read_bytes() + b"x")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(12)))
    assert counter.read_bytes() == b"x" * 12


def test_a_live_run_keeps_its_lock_and_a_killed_one_does_not(bucket, monkeypatch, tmp_path):
    holder = "import sys, time; from tan_pipelines.runtime import lease, s3\n"
    holder += "lease.RENEW_AFTER = 0.002\n"
    holder += "with lease.locked(s3.S3(), sys.argv[1]): time.sleep(9999)"
    folder = Location.of(f"{bucket}/m")
    claim = lease.Lease(folder.store, folder.path)

    def written_at():
        return boto3.client("s3").head_object(Bucket=bucket[5:], Key="m/.lock-1")["LastModified"]

    with running([sys.executable, "-c", holder, folder.path]):
        wait_for(lambda: keys(bucket))
        first = written_at()
        wait_for(lambda: written_at() > first)
        assert not claim.try_to_take()
    assert not claim.try_to_take()
    monkeypatch.setattr(lease, "LEASE_SECONDS", 2)
    wait_for(claim.try_to_take)
    assert "m/.lock-1" not in keys(bucket)


def test_a_run_that_stalled_past_its_lease_changes_nothing(bucket, monkeypatch):
    folder = Location.of(f"{bucket}/m")
    later = time.time() + 10 * lease.LEASE_SECONDS
    with pytest.raises(Unavailable, match="could not renew"), folder.locked():
        monkeypatch.setattr(lease, "time", SimpleNamespace(time=lambda: later))
        (folder / "CURRENT").write_bytes(b"stale")
    assert keys(bucket) == ["m/.lock-1"]


READ_ALL = """
import json, os, sys, polars, tan_pipelines as tan
before = dict(os.environ)
print(json.dumps([tan.fit(source, "churned").summary()["rows"] for source in sys.argv[1:]]))
assert os.environ == before
"""


@pytest.mark.parametrize("has_profile", [True, False])
def test_every_reader_uses_the_profile_and_none_the_metadata_service(
    has_profile, bucket, monkeypatch, tmp_path
):
    Location.of(f"{bucket}/t.csv").write_bytes(ROWS.write_csv().encode())
    write_deltalake(f"{bucket}/d", ROWS.to_arrow(), storage_options={"AWS_ALLOW_HTTP": "true"})
    table = iceberg_table(ROWS, tmp_path, bucket)
    policy = {"Effect": "Allow", "Principal": "*", "Action": "s3:*"}
    policy["Resource"] = f"arn:aws:s3:::{bucket[5:]}/*"
    boto3.client("s3").put_bucket_policy(
        Bucket=bucket[5:], Policy=json.dumps({"Statement": [policy]})
    )
    sources = [f"{bucket}/t.csv", f"{bucket}/d", table.location(), "iceberg://lake/sales.rows"]
    with recorder(404) as (metadata, asked), s3_proxy(monkeypatch) as requests:
        endpoint = os.environ["AWS_ENDPOINT_URL"]
        environment = {
            "HOME": str(tmp_path),
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": metadata,  # as botocore and Arrow call it
            "AWS_METADATA_ENDPOINT": metadata,  # as Polars and deltalake do
            "PYICEBERG_CATALOG__LAKE__URI": f"sqlite:///{tmp_path}/catalog.db",
        }
        if has_profile:
            (tmp_path / ".aws").mkdir()
            (tmp_path / ".aws/config").write_text(
                f"[profile work]\nregion = eu-north-1\nendpoint_url = {endpoint}\n"
                f"aws_access_key_id = WORKKEY\naws_secret_access_key = {PASSWORD}\n"
            )
        environment |= {"AWS_PROFILE": "work"} if has_profile else {"AWS_ENDPOINT_URL": endpoint}
        command = [sys.executable, "-W", "error::UserWarning", "-c", READ_ALL, *sources]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.stdout.strip() == str([1500] * 4) and not done.stderr, done.stderr
        assert not asked
        for signature in {each.headers.get("authorization", "") for each in requests}:
            is_profiles = "=WORKKEY/" in signature and "/eu-north-1/" in signature
            assert is_profiles if has_profile else not signature
        if not has_profile:  # the machine's role, when it is asked for
            role = "from tan_pipelines.runtime import s3; s3.access()"
            environment["AWS_EC2_METADATA_DISABLED"] = "false"
            subprocess.run([sys.executable, "-c", role], env=environment, check=True)
            assert asked


def test_an_unknown_profile_is_named(bucket, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_PROFILE", "absent")
    assert "absent" in refused("train", f"{bucket}/t", "--target", "y", "--model", tmp_path)
