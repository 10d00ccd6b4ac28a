"""The stored model, and an audit that notices every alteration of it."""

import shutil
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.inference import Scorer
from tan_pipelines.runtime.sql_files import list_sql
from tan_pipelines.scoring import in_memory
from tan_pipelines.scoring.predict import Predictor
from tests.support import assert_close, churn, cli, cli_json, refused

FIRST = pl.int_range(pl.len()) == 0
LAST = pl.int_range(pl.len()) == pl.len() - 1


def changed(column, where, by):
    return lambda frame: frame.with_columns(pl.when(where).then(by).otherwise(column).alias(column))


def swap_within_margins(counts):
    """Moves one row round a rectangle of a pair table, so that every margin stays."""
    pair = counts["variables"].list.join(",") == "plan,region"
    first, second = (pl.col("levels").list.get(i, null_on_oob=True) for i in (0, 1))
    return changed(
        "n",
        pair & (first < 2) & (second < 2) & (pl.col("class") == "no"),
        pl.col("n") + 1 - 2 * ((first + second) % 2),
    )(counts)


def change_gaussian(field, change):
    """Changes the first number of one field, in the last Gaussian term."""

    def altered(components):
        rows = components.to_dicts()
        numbers = rows[0]["gaussians"][-1][field]
        while isinstance(numbers[0], list):
            numbers = numbers[0]
        numbers[0] = change(numbers[0])
        return pl.DataFrame(rows, components.schema)

    return altered


def with_measures(rows):
    """More numbers, which differ by class in their means and in how they vary together."""
    random = np.random.default_rng(0)
    has_left = (rows["churned"] == "yes").to_numpy()
    shared = random.normal(size=len(rows)) * (1 + 2 * has_left)
    for position in range(5):
        own = shared + random.normal(size=len(rows)) + 0.5 * has_left * (-1) ** position
        rows = rows.with_columns(pl.Series(f"measure{position}", own))
    return rows


ALTERATIONS = {
    "gaussians": ("components", change_gaussian("roots", lambda root: root * 1.0001)),
    "class_totals": ("counts", changed("n", LAST, pl.col("n") + 1)),
    "margins": ("levels", changed("n", FIRST, pl.col("n") + 1)),
    "cmi": ("counts", swap_within_margins),
    "names": ("counts", changed("class", LAST, pl.lit("maybe"))),
    "sums_to_one": ("probabilities", lambda frame: frame[:-1]),
    "probabilities": ("tables", changed("strength", LAST, pl.col("strength") * 2)),
    "log_values": (
        "factors",
        changed("weight", pl.col("factor_id") == 2, pl.col("weight") + 0.001),
    ),
    "tokens": ("tokens", changed("n", FIRST, pl.col("n") + 1)),
    "token_values": ("tokens", changed("log_value", FIRST, pl.col("log_value") + 0.001)),
}


@pytest.fixture
def stored(tmp_path):
    rows = with_measures(churn()).with_columns(note=pl.col("plan") + " customer")
    rows.write_parquet(tmp_path / "t.parquet")
    version = tan.train(tmp_path / "t.parquet", "churned", tmp_path / "m", text="note")["version"]
    return tmp_path / "m" / "versions" / version


def alter(folder, table, change):
    change(pl.read_parquet(folder / f"{table}.parquet")).write_parquet(folder / f"{table}.parquet")


def failed_checks(folder, *flags):
    checks = cli_json("audit", "--model", folder, *flags, status=3)["checks"]
    return {check["name"] for check in checks if check["offending"]}


@pytest.mark.parametrize("check", list_sql("audits"))
def test_each_check_can_fail(check, stored):
    alter(stored, *ALTERATIONS[check])
    assert check in failed_checks(stored)
    assert "offending rows" in cli("audit", "--model", stored, status=3).stdout


@pytest.mark.parametrize("value", [float("nan"), None, -1.0, float("inf")])
@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("counts", "n"),
        ("probabilities", "probability"),
        ("cmi", "cmi"),
        ("log_values", "log_value"),
    ],
)
def test_impossible_numbers_fail(stored, table, column, value):
    alter(stored, table, changed(column, LAST, pl.lit(value)))
    assert failed_checks(stored)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame[1:],
        changed("plan", FIRST, pl.lit("new")),
        changed("tenure", FIRST, 59 - pl.col("tenure")),
        changed("churned", FIRST, pl.lit("maybe")),
    ],
)
def test_an_altered_source_fails_the_recount(stored, change, tmp_path):
    cli("audit", "--model", stored, "--source", tmp_path / "t.parquet")
    alter(tmp_path, "t", change)
    assert failed_checks(stored, "--source", tmp_path / "t.parquet") - {"source_tokens"} == {
        "source"
    }


def test_plain_duckdb_reads_the_views(stored):
    with duckdb.connect() as connection:
        connection.execute(f"SET VARIABLE model = '{stored}'")
        connection.execute((stored / "views.sql").read_text())
        pairs = connection.sql(
            "FROM pair_counts WHERE variable_a = 'plan' AND variable_b = 'region'"
        ).pl()
        for (view,) in connection.sql(
            "SELECT view_name FROM duckdb_views() WHERE NOT internal"
        ).fetchall():
            assert connection.sql(f"FROM {view}").fetchall() or view == "stored_pooled"
    expected = churn().group_by("plan", "region", "churned").len()
    assert set(pairs["value_a", "value_b", "class", "n"].rows()) == set(expected.rows())


def test_a_score_follows_from_the_views(stored, tmp_path):
    model = tan.fit(churn()["plan", "region", "churned"], "churned")
    model.save(tmp_path / "two")
    sql = """SELECT class, sum(log_value) + any_value(intercepts[class_index + 1]) AS score
        FROM factor_values JOIN classes USING (class)
        JOIN stored_components USING (member, component)
        WHERE list_has_all(['pro', 'east'], "values") AND list_count("values") = len("values")
        GROUP BY class ORDER BY class"""
    no, yes = (row["score"] for row in cli_json("audit", "--model", tmp_path / "two", "--sql", sql))
    assert 1 / (1 + 2.718281828459045 ** (no - yes)) == pytest.approx(
        model.predict_one({"plan": "pro", "region": "east"})["yes"]
    )
    assert "query failed" in refused("audit", "--model", stored, "--sql", "FROM nowhere")
    assert "yes" in cli("audit", "--model", stored, "--sql", "FROM class_counts").stdout


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda v: (v / "levels.parquet").unlink(), "damaged: levels.parquet"),
        (lambda v: (v / "log_values.parquet").write_bytes(b"PAR1"), "damaged"),
        (lambda v: flip_a_bit(v / "log_values.parquet"), "damaged"),
        (lambda v: alter(v, "log_values", lambda frame: frame[1:]), "cells are missing"),
        (lambda v: alter(v, "model", changed("format_version", FIRST, 99)), "newer"),
        (lambda v: (v.parent.parent / "CURRENT").write_text("../.."), "CURRENT is damaged"),
        (lambda v: shutil.rmtree(v.parent.parent), "holds no model"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(stored, damage, message, tmp_path):
    damage(stored)
    assert message in refused(
        "score", tmp_path / "t.parquet", "--model", tmp_path / "m", "--out", tmp_path / "s"
    )


@pytest.mark.parametrize(
    "folder",
    sorted((Path(__file__).parent.parent / "registry" / "formats").glob("*/*")),
    ids=lambda folder: folder.name,
)
def test_models_of_every_format_still_open(folder):
    expected = pl.read_csv(folder / "expected.csv", try_parse_dates=True)
    model = tan.load(folder)
    predictor = Predictor(model.trained)
    predictor.scorer = Scorer(model.trained.model, drops_unobserved=True)
    then = in_memory.predict_proba(predictor, expected, {}, 0.5)
    assert_close(then, expected["p_no", "p_yes"], 1e-12)
    codes = Scorer(model.trained.model).as_read(predictor.encode(expected.to_arrow()).codes)
    is_complete = (codes < predictor.scorer.sizes[:, None]).all(axis=0)
    assert is_complete.any()
    assert_close(model.predict_proba(expected).filter(is_complete), then.filter(is_complete), 1e-12)
    assert tan.audit(folder)["passed"]
