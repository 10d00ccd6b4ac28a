"""An ARFF file is read as it declares itself."""

from datetime import date, datetime

import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.config.source import SourceSettings
from tan_pipelines.sources.opening import open_source
from tests.sources.reading import read
from tests.sources.text.samples import (
    written,
)
from tests.support import cli, contents


def test_nominal_and_sparse_arff(tmp_path):
    head = "@relation r\n@attribute code {1,2}\n@attribute 'a b' real\n"
    head += "@attribute y{'it\\'s',no}\n@data\n"
    model = tan.fit(
        written(tmp_path, "a.arff", head + "2, 1.5, no % note\n{1 3, 2 'it\\'s'}\n{0 2}\n"), "y"
    )
    assert contents(model) == contents(
        tan.fit({"code": ["2", "1", "2"], "a b": [1.5, 3, 0], "y": ["no", "it's", "it's"]}, "y")
    )


HEAD = "@relation r\n@attribute x numeric\n@attribute c {a, 'b c', '?'} % note\n"
HEAD += "@attribute y {no yes}\n@data\n"


@pytest.mark.parametrize(
    "row",
    [
        "1.5,'b c',yes",
        "1.5 'b c' yes",
        '1.5\t"b c"\tyes % note, with a comma',
        "1.5, 'b c' yes,",
        "1.5,b c,yes",
        "1.5,'b c',yes,{1}",
        "{0 1.5,1 'b c',2 yes}",
        "{ 0\t1.5 1 'b\\u0020c' , 2 yes } {1}",
    ],
)
def test_separators(row, tmp_path):
    path = written(tmp_path, "a.arff", HEAD + row + "\n?,'?',?\n{}\n")
    assert read(path) == {"x": [1.5, None, 0], "c": ["b c", "?", "a"], "y": ["yes", None, "no"]}


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("1,a,maybe", "'maybe', which 'y' does not declare"),
        ("{3 1}", "the index 3"),
        ("{0 1, 1", "cut short"),
        ("1 a", "2 fields, not 3"),
    ],
)
def test_a_bad_row_is_named(row, problem, tmp_path):
    with pytest.raises(tan.TanError, match=f"line 6 .*{problem}"):
        read(written(tmp_path, "a.arff", HEAD + row))


@pytest.mark.parametrize(
    ("declared", "cell", "value"),
    [
        ("yyMMdd", "990102", date(1999, 1, 2)),
        ('"yy/MM/dd"', "21/02/03", date(2021, 2, 3)),
        ('"MM/dd/yyyy"', "01/02/2024", date(2024, 1, 2)),
        ("yyyy", "2024", date(2024, 1, 1)),
        ("\"d MMM yyyy 'at' h:mm a\"", "'2 Jan 2024 at 3:04 PM'", datetime(2024, 1, 2, 15, 4)),
        ("\"yyyy-MM-dd'T'HH:mmZ\"", "2024-01-02T03:04+0100", datetime(2024, 1, 2, 2, 4)),
        ("", "2024-01-02T03:04:05", datetime(2024, 1, 2, 3, 4, 5)),
    ],
)
def test_dates_follow_their_format(declared, cell, value, tmp_path):
    head = f"@relation r\n@attribute d date {declared}\n@attribute k real\n@data\n"
    assert read(written(tmp_path, "a.arff", f"{head}{cell},1\n?,1\n"))["d"] == [value, None]
    with pytest.raises(tan.TanError, match=r"'soon'.* (no|not a) date"):
        read(written(tmp_path, "a.arff", f"{head}soon,1\n"))


def test_nominals_are_declared_and_classes_keep_their_spelling(tmp_path):
    head = "@relation r\n@attribute code {1,2}\n@attribute y {0,1,NA}\n@data\n"
    path = written(tmp_path, "a.arff", head + "1,0\n2,1\n2,NA\n" * 3)
    assert tan.fit(path, "y").classes == ["0", "1", "NA"]
    with open_source(SourceSettings(), path) as source:
        assert source.fragments[0].declared_categorical() == ["code", "y"]


def test_instance_weights_are_used_or_ignored_only_when_asked(tmp_path):
    rows = "1,a,no,{5}\n2,a,yes\n{0 3, 2 yes}, {0.5}\n1 a no {2}\n" * 5
    path = written(tmp_path, "a.arff", HEAD + rows)
    same = pl.DataFrame({"x": [1, 2, 3, 1] * 5, "c": "a", "y": ["no", "yes", "yes", "no"] * 5})
    with pytest.raises(tan.TanError, match="end in instance weights: pass --weight"):
        tan.fit(path, "y")
    weighted = same.with_columns(w=pl.Series([5.0, 1.0, 0.5, 2.0] * 5))
    model = tan.fit(path, "y", weight="instance_weight")
    assert model.predict_proba(path).equals(tan.fit(weighted, "y", weight="w").predict_proba(same))
    assert contents(tan.fit(path, "y", exclude="instance_weight")) == contents(tan.fit(same, "y"))
    cli("train", path, "--target", "y", "--weight", "instance_weight", "--model", tmp_path / "m")
    cli("audit", "--model", tmp_path / "m", "--source", path)
