"""A scorecard, added up by hand, gives the model's probabilities."""

import io

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import assert_close, chained, cli, refused


def loans(rows=3000):
    random = np.random.default_rng(0)
    income = random.gamma(4, 10, rows).round(1)
    purpose = random.choice(["car", "=1+1", "home"], rows)
    is_missing = random.random(rows) < 0.1
    odds = 1 - income / 20 + (purpose == "car") + is_missing
    return pl.DataFrame(
        {
            "income": pl.Series(income).scatter(np.flatnonzero(is_missing), None),
            "purpose": purpose,
            "defaulted": np.where(random.logistic(size=rows) < odds, "yes", "no"),
        }
    )


def read(text):
    return pl.read_csv(io.StringIO(text), infer_schema_length=None)


def total(card, row):
    points = card["points"][0]
    for column, value in row.items():
        lines = card.filter(pl.col("column") == column)
        if isinstance(value, float):
            is_above = (pl.col("above") < value).fill_null(pl.col("up_to").is_not_null())
            found = lines.filter(is_above & (pl.col("up_to") >= value).fill_null(True))
        else:
            found = lines.filter(pl.col("level").str.strip_prefix("'") == (value or "(missing)"))
        points += (found if len(found) else lines.filter(level="(unseen)"))["points"].item()
    return points


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"positive": "no"},
        {"bags": 3, "prior": {"yes": 0.02}},
        {"estimator": "laplace"},
        {"estimator": "backoff"},
    ],
    ids=str,
)
def test_points_add_up_to_the_odds(options):
    model = tan.fit(loans(), "defaulted", kind="nb", **options)
    card = read(model.export("scorecard", base_points=500, base_odds=10, doubling=40))
    rows = loans().drop("defaulted").head(80)
    if "estimator" in options:
        rows[0, "purpose"] = "boat"
    odds_against = np.array([10 * 2 ** ((total(card, row) - 500) / 40) for row in rows.to_dicts()])
    expected = model.predict_proba(rows)[f"p_{options.get('positive', 'yes')}"]
    assert_close(1 / (1 + odds_against), expected, 1e-6)


def test_counts_woe_and_iv_are_those_of_the_rows(tmp_path):
    tan.fit(loans(), "defaulted", kind="nb").save(tmp_path)
    card = read(cli("export", "--model", tmp_path, "--format", "scorecard").output)
    bad = pl.col("defaulted") == "yes"
    expected = loans().group_by("purpose").agg(bad=bad.sum(), good=(~bad).sum()).sort("purpose")
    goods, bads = (expected[name] / expected[name].sum() for name in ("good", "bad"))
    found = card.filter(pl.col("column") == "purpose", pl.col("rows").is_not_null())
    assert found["level"].to_list() == ["'=1+1", "car", "home"]
    assert found["positives"].to_list() == expected["bad"].to_list()
    assert found["rows"].to_list() == (expected["bad"] + expected["good"]).to_list()
    assert_close(found["woe"], (goods / bads).log(), 1e-6)
    assert_close(found["column_iv"][0], ((goods - bads) * (goods / bads).log()).sum(), 1e-6)
    assert abs((found["points"] * found["rows"]).sum()) < 0.01


def test_what_is_no_scorecard_is_refused(tmp_path):
    with pytest.raises(tan.TanError, match="two classes, and this model has 3"):
        tan.fit(chained(), "y", kind="nb").export("scorecard")
    with pytest.raises(tan.TanError, match=r"joins a.* and a.*kind nb"):
        tan.fit(chained(classes=2), "y").export("scorecard")
    with pytest.raises(tan.TanError, match="text column 'purpose'"):
        tan.fit(loans(), "defaulted", kind="nb", text="purpose").export("scorecard")
    assert "only to the format scorecard" in refused(
        "export", "--model", tmp_path, "--format", "dot", "--doubling", 10
    )
