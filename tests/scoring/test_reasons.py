import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import churn, cli, cli_json, read_scores, refused, write_partitions


@pytest.fixture
def folders(tmp_path):
    tan.fit(churn(), "churned", key="id").save(tmp_path / "m")
    write_partitions(
        tmp_path / "in", {s: churn(300, i) for i, s in enumerate(["007", "008", "010"], 1)}, "shop"
    )
    return tmp_path / "in", tmp_path / "m", tmp_path / "out"


def test_reasons_are_the_strongest_contributions(folders):
    tan.score(*folders, reasons=2, toward="yes")
    scores = read_scores(folders[2] / "shop=007")
    parts = tan.load(folders[1]).explain(churn(300, 1), toward="yes")
    parts = parts.filter(pl.col("columns") != "(baseline)", pl.col("contribution") > 0)
    best = parts.sort("contribution", descending=True).rows_by_key("row", named=True)
    for row, found in enumerate(scores.iter_rows(named=True)):
        expected = [(each["reason"], each["contribution"]) for each in best.get(row, [])] + [
            (None, None)
        ] * 2
        assert [(found[f"reason_{i}"], found[f"reason_{i}_value"]) for i in (1, 2)] == expected[:2]
    assert scores["reason_1"].str.contains("^tenure <= [0-9]+$").any()


def test_explain_shows_the_counts_behind_a_row(folders):
    source, model, _ = folders
    (row,) = cli_json("explain", source, "--model", model, "--row", 301)
    own = churn(300, 2).row(1, named=True)
    item = next(each for each in row["contributions"] if each["reason"] == f"plan = {own['plan']}")
    assert item["counts"] == dict(churn().filter(plan=own["plan"])["churned"].value_counts().rows())
    assert row["keys"] == {"id": own["id"]}
    assert tan.load(model).explain_one(own)["contributions"] == row["contributions"]
    assert row["baseline"] + sum(each["value"] for each in row["contributions"]) == pytest.approx(
        row["score"]
    )
    assert "log odds" in cli("explain", source, "--model", model).stdout
    assert "no row 900" in refused("explain", source, "--model", model, "--row", 900)
