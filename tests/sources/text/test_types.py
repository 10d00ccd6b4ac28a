"""A column's type follows the whole file, and keys keep their spelling."""

from datetime import UTC, datetime

import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.sources.text import decoding
from tests.sources.reading import read
from tests.sources.text.samples import (
    assert_reads_as,
    text,
    written,
)


def test_types_follow_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 4096)
    rows = [
        f"{10000 + i % 3},{i % 2},{['NA', 'ZA'][i % 2]},{i % 4}.5,{['yes', 'no'][i % 2]}"
        for i in range(3000)
    ]
    content = "\n".join(["postcode,amount,country,grade,y", *rows, "00123,1.6,NA,top,yes"])
    schema = tan.fit(written(tmp_path, "a.csv", content), "y").trained.model.schema
    amount, country, grade, postcode = schema.variables
    assert (
        postcode.values[0] == "00123"
        and country.values == ("NA", "ZA")
        and grade.values[-2:] == ("3.5", "top")
    )
    assert amount.size == 3 and schema.classes == ("no", "yes")


def test_types_follow_all_files_of_a_folder(tmp_path):
    written(tmp_path, "1.csv", "code,n,y\n" + "12,1,a\n13,2,b\n" * 5)
    written(tmp_path, "2.csv", "N,Code,y\n" + "1.5,012,a\n,12,b\n" * 5)
    code, n = tan.fit(tmp_path, "y").trained.model.schema.variables
    assert code.values == ("012", "12", "13") and n.size == 4


def test_timestamps_in_several_spellings(tmp_path):
    moments = [datetime(2024, 1 + i % 12, 1 + i % 28, i % 24, i % 60) for i in range(200)]
    clean = pl.DataFrame({"at": moments, "churned": [m.hour > 11 for m in moments]})
    for spelling in ("%Y-%m-%dT%H:%M:%S.000Z", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S"):
        assert_reads_as(written(tmp_path, "a.csv", text(clean, datetime_format=spelling)), clean)
    shifted = clean.with_columns(
        pl.col("at").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata")
    )
    assert_reads_as(written(tmp_path, "a.csv", text(shifted)), clean)


AMBIGUOUS = {
    "date_order": (
        "when,y\n01/02/2024,a\n03/04/2024,b\n",
        "dmy",
        datetime(2024, 2, 1, tzinfo=UTC).timestamp(),
    ),
    "decimal": ("when;y\n1.234;a\n2.345;b\n", ",", 1234),
}


@pytest.mark.parametrize("setting", AMBIGUOUS)
def test_ambiguity_names_the_setting_that_resolves_it(setting, tmp_path):
    content, value, first = AMBIGUOUS[setting]
    path = written(tmp_path, "a.csv", content)
    with pytest.raises(tan.TanError, match=f"a.csv: column 'when', data row 1: .* set {setting}"):
        tan.fit(path, "y")
    schema = tan.fit(path, "y", **{setting: value}).trained.model.schema
    assert first <= schema.variable(schema.node("when")).edges[0] < 1.7 * first


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["+1", "-1", "NA"], [-1, 1]),
        (["1.0", "0.0", "?"], [0, 1]),
        (["10%", "5%", ""], ["10%", "5%"]),
        (["1/2/2024", "3/4/2024", ""], ["1/2/2024", "3/4/2024"]),
        (["007", "7", ""], ["007", "7"]),
    ],
)
def test_labels_stay_as_written_unless_they_are_bare_numbers(labels, classes, tmp_path):
    rows = "".join(f"v{position},{label}\n" for position, label in enumerate(labels))
    path = written(tmp_path, "a.csv", "x,y\n" + rows * 9)
    model = tan.fit(path, "y")
    assert model.classes == classes and model.evaluate(path)["accuracy"] == 1


@pytest.mark.parametrize(
    "odd",
    ["01067", "1.60", "+5", "-0", "1e3", str(2**64 - 1), "NA", "-", "?", "1,000", "cafe\u0301"],
)
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_one_odd_key_keeps_every_spelling(odd, name, tmp_path):
    frame = pl.DataFrame({"id": ["17", "-3", odd], "x": "p"})
    content = frame.write_csv() if name == "a.csv" else frame.write_ndjson()
    assert read(written(tmp_path, name, content), {"id": "key"})["id"] == ["17", "-3", odd]


def test_keys_are_numbers_only_if_written_as_whole_numbers(tmp_path):
    path = written(tmp_path, "a.csv", "id,x\n17,p\n-3,p\n,p\n0,p\n")
    assert read(path, {"id": "key"})["id"] == [17, -3, None, 0]
    path = written(tmp_path, "a.jsonl", '{"id": 1.60}\n{"id": 18446744073709551615}\n')
    assert read(path, {"id": "key"})["id"] == ["1.60", str(2**64 - 1)]
