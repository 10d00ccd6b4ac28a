import shutil

import duckdb
import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import churn, cli, cli_json, refused, write_partitions

MONTHS = {month: churn(400, seed=month) for month in (1, 2, 3)}


@pytest.fixture
def model(tmp_path):
    return tmp_path / "m"


@pytest.fixture
def source(tmp_path):
    return write_partitions(tmp_path / "in", {1: MONTHS[1], 2: MONTHS[2]})


def train(source, model, **options):
    if "holdout" in options:
        options["max_regression"] = 1  # so that a worse version is stored too
    return tan.train(source, "churned", model, exclude="joined", **options)


def measured(source, model, *flags, versions=()):
    """What `trained_on` says, and the rows that every version was measured on."""
    named = [word for version in versions for word in ("--version", version["version"])]
    report = cli_json("evaluate", source, "--model", model, *named, *flags)
    (rows,) = {result["rows"] for result in report["results"]}
    return report["trained_on"], rows


def test_its_own_source_flatters_but_new_partitions_do_not(source, model):
    train(source, model)
    text = cli("evaluate", source, "--model", model).stdout
    assert "may flatter" in text and "test rows" not in text
    write_partitions(source, {3: MONTHS[3]})
    assert measured(source, model) == ("some", 1200)
    assert measured(source, model, "--from", 3) == ("none", 400)
    assert measured(source / "month=3", model) == ("none", 400)
    assert measured(source / "month=2", model) == ("some", 400)


@pytest.mark.parametrize("key", [[], ["id"]])
def test_a_challenger_is_compared_on_what_both_held_out(source, model, key):
    champion = train(source, model, key=key, holdout=0.3)
    challenger = train(source, model, key=key, holdout=0.2, kind="nb", promote=False)
    named = ["--version", champion["version"], "--version", challenger["version"]]
    report = cli_json("evaluate", source, "--model", model, *named)
    assert report["trained_on"] == "none" and report["best"] == champion["version"]
    assert {result["rows"] for result in report["results"]} == {challenger["held_out"]["rows"]}
    assert report["results"][1]["log_loss"] == pytest.approx(challenger["held_out"]["log_loss"])


def test_versions_are_compared_on_partitions_that_came_after_both(source, model):
    versions = [train(source, model, until=1), train(source, model, promote=False)]
    assert measured(source, model, versions=versions) == ("some", 800)
    write_partitions(source, {3: MONTHS[3].with_columns(churned=pl.lit(None, pl.String))})
    assert measured(source, model, versions=versions) == ("some", 800)
    write_partitions(source, {3: MONTHS[3]})
    assert measured(source, model, versions=versions) == ("none", 400)


def test_a_moved_source_is_known_by_its_content(source, model, tmp_path):
    versions = [train(source, model, holdout=0.25), train(source, model, holdout=0.25, kind="nb")]
    moved = shutil.move(source, tmp_path / "moved")
    held_out = versions[0]["held_out"]["rows"]
    assert measured(moved, model) == ("some", 800)
    assert measured(moved, model, versions=versions) == ("none", held_out)
    write_partitions(moved, {3: MONTHS[3]})
    assert measured(moved, model, versions=versions) == ("none", held_out + 400)


def test_a_renamed_partition_is_not_new(source, model):
    versions = [train(source, model), train(source, model, kind="nb")]
    shutil.move(source / "month=2", source / "month=4")
    write_partitions(source, {3: MONTHS[3]})
    assert measured(source, model, versions=versions) == ("none", 400)


def test_copies_in_other_forms_are_known_and_other_rows_are_not(model, tmp_path):
    frame = pl.concat(MONTHS.values())
    frame.write_parquet(tmp_path / "t.parquet")
    train(tmp_path / "t.parquet", model)
    frame.reverse().write_csv(tmp_path / "copy.csv")
    assert measured(tmp_path / "copy.csv", model) == ("some", 1200)
    assert measured(write_partitions(tmp_path / "split", MONTHS), model) == ("some", 1200)
    assert tan.load(model).evaluate(frame)["trained_on"] == "some"
    assert tan.load(model).evaluate(churn(1200, seed=9))["trained_on"] == "unknown"
    new_level = frame.with_columns(pl.col("plan").replace("pro", "gold"))
    assert tan.load(model).evaluate(new_level)["trained_on"] == "unknown"


def test_a_new_file_of_a_plain_folder_is_new(model, tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    for month in (1, 2):
        MONTHS[month].write_parquet(folder / f"{month}.parquet")
    versions = [train(folder, model), train(folder, model, kind="nb")]
    MONTHS[3].write_parquet(folder / "3.parquet")
    assert measured(folder, model, versions=versions) == ("none", 400)
    assert measured(folder / "1.parquet", model) == ("some", 400)


def test_filters_on_a_table_claim_only_what_is_known(model, tmp_path):
    file = tmp_path / "w.duckdb"
    with duckdb.connect(file) as connection:
        connection.from_arrow(churn(600).to_arrow()).create("t")
    train(file, model, table="t", where="id < 400")
    assert measured(file, model, "--table", "t") == ("some", 600)
    assert measured(file, model, "--table", "t", "--where", "id < 400") == ("some", 400)
    assert measured(file, model, "--table", "t", "--where", "id >= 400") == ("unknown", 200)


@pytest.mark.parametrize("column", ["region", "month", "churned", "shop"])
def test_each_group_equals_an_evaluation_of_its_rows(source, model, tmp_path, column):
    train(source, model)
    shop = pl.format("00{}", pl.col("id") % 3)
    frame = churn(600, seed=7).with_columns(month=pl.col("id") % 2 + 1, shop=shop)
    frame.write_csv(tmp_path / "t.csv")
    (result,) = cli_json("evaluate", tmp_path / "t.csv", "--model", model, "--by", column)[
        "results"
    ]
    values = frame[column].cast(pl.String)
    expected = values.unique().sort(nulls_last=True).to_list()
    assert [group["value"] for group in result["by_value"]] == expected
    for group in result["by_value"]:
        alone = tan.load(model).evaluate(frame.filter(values.eq_missing(group["value"])))
        alone |= {name: alone["by_class"][1][name] for name in ("precision", "recall")}
        for name in ("rows", "accuracy", "auc", "ks", "log_loss", "precision", "recall"):
            assert group[name] == pytest.approx(alone[name])


def test_folds_by_a_column_that_is_no_attribute(source):
    plain = tan.evaluate(source, "churned", folds=3, exclude="region")["results"][1]
    result = tan.evaluate(source, "churned", folds=3, exclude="region", by="region")["results"][1]
    groups = result["by_value"]
    sizes = pl.concat([MONTHS[1], MONTHS[2]])["region"].value_counts()
    assert {group["value"]: group["rows"] for group in groups} == dict(sizes.iter_rows())
    summed = sum(group["log_loss"] * group["rows"] for group in groups)
    assert summed / 800 == pytest.approx(plain["log_loss"])
    assert "(missing)" in cli("evaluate", source, "--target", "churned", "--by", "region").stdout


def test_by_refuses_an_unknown_or_endless_column(source, model):
    train(source, model)
    assert "did you mean 'region'" in refused("evaluate", source, "--model", model, "--by", "regio")
    assert "more than 400" in refused("evaluate", source, "--model", model, "--by", "id")


def test_write_best_replaces_only_its_own_unedited_file(tmp_path):
    source = tmp_path / "t.csv"
    churn(200).write_csv(source)
    search = ["evaluate", source, "--target", "churned", "--folds", 2, "--write-best"]
    assert "exists and is not" in refused(*search, source) and len(pl.read_csv(source)) == 200
    best = tmp_path / "best.yaml"
    cli(*search, best)
    cli(*search, best, "--bins", 3)
    assert "bins: 3" in best.read_text()
    best.write_text(best.read_text() + "  min_auc: 0.7\n")
    assert "exists and is not" in refused(*search, best)
