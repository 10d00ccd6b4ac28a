"""A broken file is refused in one line that names the cause."""

import numpy as np
import pytest

import tan_pipelines as tan
from tests.sources.text.samples import (
    CLEAN,
    FORMS,
    lines,
    text,
    written,
)
from tests.support import refused

BROKEN = {
    "empty.csv": ("", "is empty"),
    "header_only.csv": (text(CLEAN[:0]), "no rows"),
    "one_class.csv": (text(CLEAN.filter(churned="no")), "single class"),
    "no_labels.csv": (text(CLEAN.with_columns(churned=None)), "none of its rows has a value"),
    "twice.csv": (text().replace("region", "plan", 1), "'plan' appears 2 times"),
    "other.csv": (text().replace("churned", "churn", 1), "did you mean 'churn'"),
    "cut.csv": (text()[:-22], "line 401 has"),
    "ragged.csv": (
        lines(lambda h, r: [h, *r[:100], r[100] + ",x", *r[101:]]),
        "line 102 has 8 fields, not 7",
    ),
    "open_quote.csv": (
        lines(lambda h, r: [h, *r[:100], r[100][:-2] + ',"x', *r[101:]]),
        "line 102 has an unclosed quote",
    ),
    "stray_word.csv": (
        lines(lambda h, r: [h, *r, "400,pro,east,oops,1.5,2021-01-01,no"]),
        "'tenure', data row 401: 'oops' is not a number",
    ),
    "cut.csv.gz": (FORMS["zipped.csv.gz"][:-200], "cannot be read"),
    "cut.jsonl": (FORMS["lines.jsonl"][:-9], "line 400 is not JSON"),
    "cut.arff": (FORMS["weka.arff"][:-25], "fields, not 7"),
    "cut.parquet": (b"PAR1" + bytes(200), "cannot be read"),
    "fake.xlsx": (text(), "cannot be read"),
    "binary.csv": (np.random.default_rng(0).bytes(4000), "text"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_input_gets_one_line(name, tmp_path):
    path = written(tmp_path, name, BROKEN[name][0])
    assert BROKEN[name][1] in refused(
        "train", path, "--target", "churned", "--model", tmp_path / "m"
    )


def test_the_remedies_for_a_stray_word(tmp_path):
    path = written(tmp_path, "a.csv", BROKEN["stray_word.csv"][0])
    schema = tan.fit(path, "churned", missing="oops").trained.model.schema
    assert schema.variable(schema.node("tenure")).has_null
    schema = tan.fit(path, "churned", categorical="tenure").trained.model.schema
    assert "oops" in schema.variable(schema.node("tenure")).values


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path):
    path = written(tmp_path, "a.csv", 'x,y\np,a\n"q,b\np,a\n5" nail,b\np,a\n')
    with pytest.raises(tan.TanError, match="line 3 has an unclosed quote"):
        tan.fit(path, "y")
