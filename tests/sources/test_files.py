"""Every file of a folder is read once or named, and partition values keep their spelling."""

import gzip
from datetime import date

import polars as pl
import pytest

import tan_pipelines as tan
from tests.sources.reading import read
from tests.support import churn, cli


def put(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"n,x\n{number},p\n")


def numbers(path, notes=None):
    return sorted(read(path, notes=notes)["n"])


@pytest.mark.parametrize(
    "name",
    [
        "part-00000",
        "part-r-00001",
        "000000_0_copy_1",
        "sales0001_part_00",
        "sales_000",
        "data_0_0_0",
    ],
)
@pytest.mark.parametrize("kind", ["csv", "parquet", "ndjson"])
def test_files_that_engines_leave_without_an_ending(name, kind, tmp_path):
    put(tmp_path / "a.csv", 1)
    getattr(pl.DataFrame({"n": [2], "x": "p"}), f"write_{kind}")(tmp_path / name)
    assert numbers(tmp_path) == numbers(tmp_path / "*") == [1, 2]


def test_other_files_of_engines(tmp_path):
    (tmp_path / "0000_part_00.gz").write_bytes(gzip.compress(b"n|x\n1|p\n"))
    (tmp_path / "part-00000-ab-c000.json").write_text('{"n": 2, "x": "p"}\n')
    pl.DataFrame({"n": [3], "x": "p"}).write_parquet(tmp_path / "whatever")
    (tmp_path / "000001_0").write_text("n\1x\n4\1\\N\n")
    assert read(tmp_path / "000001_0")["x"] == [None]
    (tmp_path / "part-00002").touch()
    assert numbers(tmp_path) == [1, 2, 3, 4]
    (tmp_path / "part-00003.snappy.orc").write_text("ORC")
    with pytest.raises(tan.TanError, match=r"part-00003.snappy.orc: .* cannot be read"):
        read(tmp_path)


def test_whatever_is_passed_over_is_named_but_for_markers(tmp_path):
    source = tmp_path / "rows"
    for name in ["_SUCCESS", ".a.csv.crc", "notes2024", "b.txt", "_c.csv", "_temporary/0/d.csv"]:
        put(source / name, 9)
    churn(100).write_csv(source / "a.csv")
    summary = cli("train", source, "--target", "churned", "--model", tmp_path / "m").output
    summary = " ".join(summary.split())
    assert "(hidden): _c.csv, _temporary " in summary and "(no table): b.txt, notes2024 " in summary
    notes = []
    read(source / "a*.csv", notes=notes)
    assert notes == []


def test_a_model_beside_its_data_is_not_read(tmp_path):
    churn(100).write_csv(tmp_path / "a.csv")
    for _ in range(2):
        cli("train", tmp_path, "--target", "churned", "--model", tmp_path / "m")
    assert len(read(tmp_path)["id"]) == 100


@pytest.mark.parametrize("name", ["b.csv", "day=2", "more"])
def test_a_link_to_nothing_is_refused(name, tmp_path):
    put(tmp_path / "a.csv", 1)
    (tmp_path / name).symlink_to(tmp_path / "gone")
    for source in (tmp_path, tmp_path / "**" / "*.csv"):
        with pytest.raises(tan.TanError, match=f"{name}: is a link to .*gone"):
            read(source)
    assert numbers(tmp_path / "a*") == [1]


def test_links_never_repeat_rows(tmp_path):
    source = tmp_path / "rows"
    put(source / "day=1" / "a.csv", 1)
    put(tmp_path / "outside" / "b.csv", 2)
    links = {"day=1/loop": source, "up": tmp_path, "current": source / "day=1"}
    links |= {"day=1/copy.csv": source / "day=1/a.csv", "day=2": tmp_path / "outside"}
    links |= {"again": tmp_path / "outside"}
    for name, target in links.items():
        (source / name).symlink_to(target)
    notes = []
    assert read(source, notes=notes) == {"n": [1, 2], "x": ["p", "p"], "day": [1, 2]}
    for name in links.keys() - {"day=2"}:
        assert name in " ".join(notes).replace(str(source), "")


@pytest.mark.parametrize(
    "values",
    [
        ["007", "12"],
        ["1.6", "2"],
        ["1.60"],
        ["5", str(2**64 - 1)],
        ["nan"],
        [2, 10],
        [0.5, 1.5],
        [date(2024, 3, 1)],
    ],
)
def test_partition_values_keep_their_spelling(values, tmp_path):
    for value in values:
        put(tmp_path / f"shop={value}" / "a.csv", 1)
    assert read(tmp_path)["shop"] == values
