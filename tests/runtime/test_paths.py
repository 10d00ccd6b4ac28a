"""Windows' paths, tried with Python's own rules for them."""

import ntpath

import pytest

from tan_core.errors import TanError
from tan_pipelines.config.job import load_job
from tan_pipelines.runtime import paths
from tan_pipelines.runtime.location import Location, portable


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(paths, "system", ntpath)
    monkeypatch.setenv("USERPROFILE", r"C:\Users\ann")


@pytest.mark.parametrize(
    ("written", "path"),
    [
        (r"C:\data\day=1\..\a.csv", "C:/data/a.csv"),
        ("C://data/", "C:/data"),
        (r"C:\data\*\*.parquet", "C:/data/*/*.parquet"),
        (r"~\data", "C:/Users/ann/data"),
        (r"\\server\share\data", "//server/share/data"),
        ("\\\\server\\share\\", "//server/share"),
        ("file:///C:/my%20data/a.csv", "C:/my data/a.csv"),
        (r"file://C:\data", "C:/data"),
        ("file://localhost/C:/data", "C:/data"),
        ("file://server/share/data", "//server/share/data"),
    ],
)
def test_a_location_has_forward_slashes(written, path, windows):
    location = Location.of(written)
    assert location == Location(path) == (location / "x").parent
    assert location.identity == path and location.contains(location / "x")
    assert Location.of(portable(written)) == location


@pytest.mark.parametrize("top", ["C:/", "//server/share"])
def test_a_drive_or_share_is_its_own_parent(top, windows):
    assert (Location(top) / "a").parent == Location(top) == Location(top).parent
    assert Location(top).contains(Location(top) / "a")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"in\a.csv", "D:/jobs/in/a.csv"),
        (r"C:\in", "C:/in"),
        (r"\in", "D:/in"),
        (r"\\server\share\in", "//server/share/in"),
        ("file:///C:/in", "C:/in"),
        ("s3://bucket/in", "s3://bucket/in"),
    ],
)
def test_paths_in_a_job_start_from_its_folder(written, meant, windows):
    assert str(Location.of(paths.anchored(written, r"D:\jobs"))) == meant


def test_backslashes_in_a_job_file(windows, tmp_path):
    job = tmp_path / "job.yaml"
    job.write_text("model: C:\\new\\model\ntrain: {source: 'C:\\data', target: y}")
    assert (load_job(job).model, load_job(job).train.source) == (r"C:\new\model", r"C:\data")
    job.write_text('model: "C:\\data"')
    with pytest.raises(TanError, match="single quotes"):
        load_job(job)


def test_posix_names_and_file_urls(tmp_path):
    assert Location.of(f"{tmp_path}/a\\b").name == "a\\b"
    assert Location.of((tmp_path / "a b").as_uri()).name == "a b"
    (tmp_path / "shop=a%2Fb").mkdir()
    assert Location.of(f"file://{tmp_path}/shop=a%2Fb").is_folder()
