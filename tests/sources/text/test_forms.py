"""A table saved in any ordinary way gives the model and scores of the clean one."""

import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.sources.text import decoding
from tests.sources.text.samples import (
    CHINESE,
    CLEAN,
    FORMS,
    assert_reads_as,
    text,
    written,
)
from tests.support import cli, cli_json, shared


@pytest.mark.parametrize("name", FORMS)
def test_form(name, tmp_path):
    assert_reads_as(written(tmp_path, name, FORMS[name]))


@pytest.mark.parametrize(
    "name", ["quoted.csv", "utf16.csv", "titles.csv", "decimal_commas.csv", "lines.jsonl"]
)
def test_form_in_many_pieces(name, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 4096)
    assert_reads_as(written(tmp_path, name, FORMS[name]))


def test_gbk_and_a_named_encoding(tmp_path):
    assert_reads_as(written(tmp_path, "a.csv", text(CHINESE).encode("gbk")), CHINESE)
    russian = CLEAN.with_columns(pl.col("plan").replace("café crème", "базовый"))
    assert_reads_as(
        written(tmp_path, "b.csv", text(russian).encode("koi8-r")), russian, encoding="koi8-r"
    )


@pytest.mark.parametrize(
    "word", ["Müller", "São Paulo", "Zürich", "naïve", "£5 plan", "Köln–Süd", "Ñandú", "上海", "是"]
)
def test_a_few_accents_are_enough(word, tmp_path):
    frame = CLEAN.with_columns(pl.col("plan").replace("café crème", word))
    for encoding in ("utf-8", "gbk" if word > "\u4e00" else "cp1252"):
        assert_reads_as(written(tmp_path, "a.csv", text(frame).encode(encoding)), frame)


def test_letter_case_and_spaces_in_headers_and_values(tmp_path):
    loud = CLEAN.with_columns(pl.col("plan").str.to_uppercase()).rename(
        lambda name: f" {name.title()} "
    )
    path, expected = written(tmp_path, "a.csv", text(loud)), tan.fit(CLEAN, "churned")
    assert expected.predict_proba(path).equals(expected.predict_proba(CLEAN))
    assert tan.fit(path, "churned", key="ID", include="joined").summary()["columns"] == [
        "Joined",
        "Plan",
        "Region",
        "Spend",
        "Tenure",
    ]


def test_line_breaks_and_quotes_inside_values(tmp_path):
    frame = CLEAN.with_columns(
        pl.col("plan").replace({"basic": 'two\nlines, "quoted" , too', "pro": '5" nail'})
    )
    assert_reads_as(written(tmp_path, "a.csv", text(frame)), frame)
    frame = CLEAN.with_columns(pl.col("plan").replace({"basic": '"so-called', "pro": '5" nail'}))
    assert_reads_as(
        written(tmp_path, "a.tsv", text(frame, separator="\t", quote_style="never")), frame
    )


def test_a_row_of_nulls_is_scored_when_rows_are_known_only_by_position(tmp_path):
    frame = pl.DataFrame({"a": ["x", None, "z"] * 4, "b": [1, None, 2] * 4, "y": [0, 1, 1] * 4})
    for columns in (["a", "b"], ["a"]):
        model = tan.fit(frame.select(*columns, "y"), "y")
        assert model.predict_proba(written(tmp_path, "a.csv", text(frame[columns]))).equals(
            model.predict_proba(frame)
        )


@pytest.mark.parametrize(
    ("name", "flags", "rows", "numbers"),
    [
        ("Telco-Customer-Churn.csv", ["--target", "Churn"], 7043, 4),
        ("bank-additional-full.csv", ["--target", "y"], 41188, 10),
        ("adult.data", ["--target", "-1", "--no-header"], 32561, 6),
    ],
)
def test_files_as_published(name, flags, rows, numbers, tmp_path):
    path = shared(f"data/raw/{name}")
    assert cli_json("train", path, *flags, "--model", tmp_path)["rows"] == rows
    assert (
        sum(v.edges is not None for v in tan.load(tmp_path).trained.model.schema.variables)
        == numbers
    )
    cli("audit", "--model", tmp_path, "--source", path)
