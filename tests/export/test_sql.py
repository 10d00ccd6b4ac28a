"""Exported SQL, run on each database, equals the scorer."""

import sqlite3
from datetime import timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.schema import EPOCH
from tan_pipelines.export import sql_cells
from tests.conformance.test_every_kind import ATTRIBUTES, VARIANTS, fitted
from tests.support import assert_close, chained, churn, cli, refused, split, with_unseen


@pytest.fixture(params=["duckdb", "postgres", "sqlite"])
def run(request):
    """Scores a frame inside a database."""
    dialect = request.param
    server = request.getfixturevalue("postgres") if dialect == "postgres" else None

    def score(model, frame, table="rows"):
        sql = model.export("sql", table='"{}"'.format(table.replace('"', '""')), dialect=dialect)
        if server:
            server.load(table, frame, "replace")
            return server.run(sql)
        if dialect == "duckdb":
            with duckdb.connect() as connection:
                connection.register(table, frame)
                return connection.sql(sql).pl()
        connection = sqlite3.connect(":memory:")
        frame.with_columns(pl.selectors.temporal().cast(pl.String)).to_pandas().to_sql(
            table, connection, index=False
        )
        cursor = connection.execute(sql)
        return pl.DataFrame(
            cursor.fetchall(), [column[0] for column in cursor.description], orient="row"
        )

    return score


def assert_same_scores(found, model, frame):
    expected = model.predict_proba(frame, max_unseen=1)
    assert_close(found[expected.columns], expected)
    assert found["prediction"].to_list() == model.predict(frame, max_unseen=1).to_list()


def made_awkward(model, frame):
    """With values on bin edges, nulls, unseen values, other letter case and stray spaces."""
    random, columns = np.random.default_rng(0), []
    for variable in model.trained.model.schema.variables:
        own, lot = pl.col(variable.name), pl.Series(random.random(len(frame)))
        if variable.edges:
            edges = random.choice(variable.edges, len(frame)).tolist()
            if variable.type in ("date", "timestamp"):
                edges = [EPOCH + timedelta(seconds=edge) for edge in edges]
            own = (
                pl.when(lot < 0.3)
                .then(pl.Series(edges).cast(frame[variable.name].dtype))
                .otherwise(own)
            )
        elif variable.edges is None:
            own = (
                pl.when(lot < 0.08)
                .then(pl.lit("never"))
                .when(lot < 0.2)
                .then(own.str.to_uppercase() + " ")
                .otherwise(own)
            )
        columns.append(pl.when(lot < 0.92).then(own).alias(variable.name))
    return frame.with_columns(columns)


@pytest.mark.parametrize("name", VARIANTS)
def test_every_kind(run, name):
    for classes in (2, 3):
        model, frame = fitted(name, classes), with_unseen(chained(60, seed=1), ATTRIBUTES, 0.4)
        assert_same_scores(run(model, frame), model, frame)


@pytest.mark.parametrize("estimator", ["weighted", "laplace"])
@pytest.mark.parametrize("name", ["adult", "flights", "soybean"])
def test_real_data(run, name, estimator):
    train, test = split(name)
    model = tan.fit(
        train, "class", estimator=estimator, **{"max_levels": 200} if estimator == "laplace" else {}
    )
    frame = made_awkward(model, test.head(150))
    assert_same_scores(run(model, frame), model, frame)


def test_keys_priors_costs_and_infinities(run):
    model = tan.fit(churn(), "churned", key="id", prior={"yes": 0.1}, threshold=0.15, max_levels=2)
    frame = made_awkward(model, churn(200, 1))
    frame[0, "spend"], frame[1, "spend"], frame[2, "spend"] = np.inf, -np.inf, np.nan
    found = run(model, frame, "tan_levels")
    assert_same_scores(found, model, frame)
    assert found.columns == ["id", "prediction", "p_no", "p_yes", "model_version"] and found[
        "id"
    ].equals(frame["id"])


def test_users_text_stays_text(run):
    odd = ["o'clock", 'say "hi"', "a\\", "x; DROP TABLE t --", "价格", "{0}%s$1", "two\nlines"]
    frame = pl.DataFrame(
        {name: np.random.default_rng(i).choice(odd, 300) for i, name in enumerate(odd)}
    )
    frame = frame.with_columns(
        prediction=pl.int_range(300), row_id=pl.col(odd[1]), y=pl.col(odd[0])
    )
    for estimator in ("weighted", "laplace"):
        model = tan.fit(frame, "y", key="prediction", estimator=estimator)
        found = run(model, frame, 'the "rows"')
        assert_same_scores(found, model, frame)
        assert found["key_prediction"].to_list() == list(range(300))


def test_the_command_and_its_refusals(tmp_path, monkeypatch):
    tan.fit(churn(), "churned").save(tmp_path)
    flags = ["export", "--model", tmp_path, "--format", "sql"]
    assert (
        'FROM "sales"."rows"' in cli(*flags, "--dialect", "duckdb", "--table", "sales.rows").stdout
    )
    assert "name the table" in refused(*flags)
    monkeypatch.setattr(sql_cells, "MAX_VALUES", 50)
    assert "the limit is 50" in refused(*flags, "--table", "t")
    tan.fit(churn(), "churned", text="plan").save(tmp_path)
    assert "text columns" in refused(*flags, "--table", "t")


def test_rare_nulls_and_many_levels_are_averaged_out(run):
    rows = churn(3000).with_columns(shop=pl.col("tenure").cast(pl.String) + "th")
    rows[0, "plan"] = None
    model = tan.fit(rows, "churned", key="id", kind="grown")
    frame = made_awkward(model, rows.head(150))
    assert frame["plan"].null_count() and frame["shop"].null_count()
    assert_same_scores(run(model, frame), model, frame)


def test_sqlite_averages_in_time_that_grows_with_the_rows_alone():
    sql = tan.fit(chained(), "y").export("sql", table="t", dialect="sqlite")

    def steps(rows):
        ticks = []
        connection = sqlite3.connect(":memory:")
        with_unseen(chained(rows), ATTRIBUTES).to_pandas().to_sql("t", connection)
        connection.set_progress_handler(lambda: ticks.append(1), 1000)
        connection.execute(sql).fetchall()
        return len(ticks)

    assert steps(800) < 5 * steps(200)
