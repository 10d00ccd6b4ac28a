"""Training, updating and scoring agree on which spellings are one value."""

import sqlite3
from dataclasses import replace
from decimal import Decimal
from xml.etree import ElementTree

import duckdb
import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.schema import Variable
from tan_pipelines.databases.schemes import find_dialect
from tan_pipelines.encoding.sql import CategoryLookup
from tests.support import assert_close, cli, contents, write_partitions

FLAGS = [[False, True], [0, 1], [0.0, 1.0], ["False", "True"], ["FALSE", "true"], ["0.0", "1.0"]]


def flagged(spellings):
    no, yes = spellings
    return pl.DataFrame({"x": [no, yes, yes] * 6, "n": range(18), "y": [no, yes, no] * 6})


def levels(model, name="x"):
    schema = model.trained.model.schema
    return schema.variable(schema.node(name)).values


@pytest.mark.parametrize("other", FLAGS[1:], ids=str)
def test_flags_across_files_and_updates(other, tmp_path):
    write_partitions(tmp_path / "t", {1: flagged(FLAGS[0]), 2: flagged(other)})
    options = {"exclude": "month", "kind": "nb", "estimator": "laplace"}
    model = tan.fit(tmp_path / "t", "y", **options)
    plain = tan.fit(pl.concat([flagged(FLAGS[0])] * 2), "y", kind="nb", estimator="laplace")
    assert model.classes == [False, True] and levels(model) == ("false", "true")
    assert_close(model.predict_proba(flagged(other)), plain.predict_proba(flagged(other)))
    assert "are one class" in repr(model)
    model.save(tmp_path / "m")
    assert tan.audit(tmp_path / "m", tmp_path / "t")["passed"]
    first = tan.fit(flagged(FLAGS[0]), "y", kind="nb", estimator="laplace")
    updated = first.update(flagged(other))
    assert updated.classes == [False, True] and levels(updated) == ("false", "true")
    assert updated.trained.model.class_counts.tolist() == [24, 12]


def test_words_merge_under_their_commonest_spelling_unless_declared():
    rows = {"x": ["Oslo", "Oslo", "OSLO", "Ｏｓｌｏ", "Rome", "Rome"] * 5, "note": ["a b"] * 30}
    rows["y"] = ["yes", "yes", "YES", "Yes", "no", "no"] * 5
    model = tan.fit(rows, "y", text="note")
    assert levels(model) == ("Oslo", "Rome") and model.classes == ["no", "yes"]
    assert "'OSLO' and 'Oslo' are one level" in repr(model)
    assert model.evaluate(rows)["accuracy"] == 1
    assert levels(
        model.update({"x": ["oslo"] * 99, "note": ["a"] * 99, "y": ["NO"] * 99})
    ) == levels(model)
    declared = tan.fit(rows, "y", categorical=["x", "y"])
    assert len(levels(declared)) == len(declared.classes) == 4


def test_zeros_that_may_mean_something_are_kept():
    model = tan.fit({"x": ["3.1", "3.10", "007", "7", "7.0"] * 4, "y": [0, 1] * 10}, "y")
    assert levels(model) == ("007", "3.1", "3.10", "7")
    typed = tan.fit({"x": [Decimal("2.50"), Decimal(1)], "y": [0, 1]}, "y", categorical="x")
    assert levels(typed.update({"x": ["2.50", "1.00"], "y": [0, 1]})) == ("1", "2.5")


def test_the_cache_follows_a_level_that_changes_its_name(tmp_path):
    random = np.random.default_rng(0)
    spellings = [("oslo", "yes"), ("OSLO", "YES"), ("Oslo", "Yes"), ("OSLO", "yes")]
    for month, (city, yes) in enumerate(spellings):
        rows = 40 * 2**month
        x = random.choice([city, "Rome", "Bern", f"rare{month}"], rows, p=[0.5, 0.3, 0.15, 0.05])
        frame = pl.DataFrame({"x": x, "y": random.choice([yes, "no"], rows)})
        write_partitions(tmp_path / "t", {month: frame})
        # A half-life keeps small partitions apart in the cache.
        options = {"exclude": "month", "half_life": 1e300, "max_levels": 3}
        flags = ["--exclude", "month", "--half-life", 1e300, "--max-levels", 3]
        cli("train", tmp_path / "t", "--target", "y", "--model", tmp_path / "m", *flags)
        model = tan.load(tmp_path / "m")
        assert city in levels(model)
        assert contents(model) == contents(tan.fit(tmp_path / "t", "y", **options))
    assert len(model.trained.lineage.counted) == 4


def test_long_codes_keep_their_identity_in_any_split(tmp_path):
    frames = {i: pl.DataFrame({"x": [2**60 + i] * 9, "y": [i % 2] * 9}) for i in range(3)}
    model = tan.fit(write_partitions(tmp_path, frames), "y", exclude="month")
    assert levels(model) == tuple(str(2**60 + i) for i in range(3))
    nanoseconds = {"x": [10**18 + day * 10**14 for day in range(40)] * 2, "y": [0, 1] * 40}
    assert tan.fit(nanoseconds, "y").trained.model.schema.variables[0].edges


def test_a_float32_falls_where_its_decimal_does():
    decimals = np.arange(4900, 5100) / 100
    variable = Variable("x", "number", edges=tuple(decimals[::7].tolist()))
    widened = decimals.astype(np.float32).astype(np.float64)
    expected = np.searchsorted(variable.edges, decimals).tolist()
    assert variable.bin_codes(widened).tolist() == expected
    assert list(map(variable.bin_code, widened.tolist())) == expected
    assert variable.bin_code(np.nextafter(49.07, 50)) == 2
    as_counted = np.searchsorted(variable.edges, widened).tolist()
    assert replace(variable, is_format_1=True).bin_codes(widened).tolist() == as_counted != expected


def test_format_1_matches_as_it_did():
    old = Variable("x", "text", ("0:05:00", "2.5", "Oslo", "US", "us"), is_format_1=True)
    texts = ["us", "US", "Us", "OSLO", "Ｏｓｌｏ", "2.50", "300"]
    assert list(map(old.text_code, texts)) == [4, 3, None, 2, None, None, 0]


@pytest.mark.parametrize("name", ["duckdb", "postgres", "sqlite"])
def test_sql_finds_the_level_that_python_does_for_any_text(name, request):
    random = np.random.default_rng(0)
    values = ("1", "-2.5", "10", "10:00:00", "2024-01-01", "2024-01-01 05:30:00.25", "é-ςi", "ガ")
    variable = Variable("x", "text", values, has_null=True)
    pieces = [
        [
            ["", "-", "--", "1-"],
            ["1", "2", "10", "１", "10:00:00", ""],
            ["", ".", ".0", ".50", ".5."],
        ],
        [["2024-01-01", "2023-12-31"], ["T", " ", "t"], ["00:00:00", "05:30:00", "20:30:00"]],
        [["É", "é", "e\u0301", "E\u0301"], ["-", "－"], ["Σ", "σ", "ς"], ["I", "İ", "ı", "Ｉ"]],
        [["ｶﾞ", "ガ", "カ", "？", "?", "TRUE", "Ｔｒｕｅ"]],
    ]
    pieces[1] += [["", ".000", ".250", "."], ["", "Z", "+00", "+05:30", "-0330", "+5", "+05:"]]
    texts = {"".join(map(random.choice, choices)) for choices in pieces for _ in range(600)} - {""}
    dialect = find_dialect(name)
    lookup = CategoryLookup(variable, dialect)
    rows = ", ".join(f"({dialect.literal(text)})" for text in sorted(texts))
    query = f"WITH t (c) AS (VALUES {rows}) SELECT c, {lookup.key('c')} AS k FROM t"
    if name == "postgres":
        found = request.getfixturevalue("postgres").run(query).rows()
    else:
        found = (
            (duckdb if name == "duckdb" else sqlite3).connect(":memory:").execute(query).fetchall()
        )
    codes = {text: lookup.by_text.get(text, lookup.by_key.get(key)) for text, key in found}
    assert codes == {text: variable.text_code(text) for text in texts}
    assert set(codes.values()) == {None, *range(variable.size)}


def test_case_twins_are_refused_where_sql_cannot_tell_them_apart():
    model = tan.fit({"v": [0, 0, 0, 1] * 9, "V": [0, 1] * 18, "y": ["a", "b"] * 18}, "y")
    for dialect in ("duckdb", "sqlite"):
        with pytest.raises(tan.TanError, match="cannot tell the columns 'V' and 'v' apart"):
            model.export("sql", table="t", dialect=dialect)
    assert 'source."V"' in model.export("sql", table="t", dialect="postgres")


def test_control_characters_in_xmlbif():
    rows = {"x\x02": ["a\x01", "a\\x01", "a\rb"] * 4, "y": ["\x00n", "y"] * 6}
    tree = ElementTree.fromstring(tan.fit(rows, "y", estimator="laplace").export("xmlbif"))
    outcomes = {element.text for element in tree.iter("OUTCOME")}
    assert outcomes == {"\\x00n", "y", "a\\x01_2", "a\\x01", "a\\rb"}
    assert {element.text for element in tree.iter("FOR")} == {"x\\x02", "y"}
