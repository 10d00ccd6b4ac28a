"""Exported SQL, run on each database, equals the scorer."""

import re
import sqlite3
from datetime import timedelta
from functools import cache

import duckdb
import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.additive import additive_tables, against_first_class
from tan_core.schema import EPOCH
from tan_pipelines.export import sql_cells, sql_text
from tests.conformance.test_every_kind import ATTRIBUTES, VARIANTS, fitted
from tests.support import assert_close, chained, churn, cli, refused, split, with_unseen


@pytest.fixture(params=["duckdb", "postgres", "sqlite"])
def run(request):
    """Scores a frame inside a database."""
    dialect = request.param
    server = request.getfixturevalue("postgres") if dialect == "postgres" else None

    def score(model, frame, table="rows", compiles=False):
        sql = model.export("sql", table='"{}"'.format(table.replace('"', '""')), dialect=dialect)
        if server:
            server.load(table, frame, "replace")
            # Compiling a query takes seconds. One test leaves it on, as a server comes.
            jit = "on" if compiles else "off"
            return type(server)(f"{server.url}?options=-c%20jit%3D{jit}").run(sql)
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
        if variable.part:
            continue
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


@cache
def real_case(name, estimator):
    """A model of a reference set and rows to score, made once for all the databases."""
    train, test = split(name)
    model = tan.fit(
        train, "class", estimator=estimator, **{"max_levels": 200} if estimator == "laplace" else {}
    )
    return model, made_awkward(model, test.head(150))


@pytest.mark.parametrize("estimator", ["weighted", "laplace"])
@pytest.mark.parametrize("name", ["adult", "flights", "soybean"])
def test_real_data(run, name, estimator):
    model, frame = real_case(name, estimator)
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
    assert_same_scores(run(model, frame, compiles=True), model, frame)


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


@pytest.mark.parametrize("name", VARIANTS)
def test_sqlite_indexes_every_table_that_it_joins(name):
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE t ({', '.join(ATTRIBUTES)})")
    sql = fitted(name, 3).export("sql", table="t", dialect="sqlite")
    loops = {}
    for _, parent, _, step in connection.execute(f"EXPLAIN QUERY PLAN {sql}"):
        if step.startswith(("SCAN", "SEARCH")) and "VIRTUAL TABLE" not in step:
            loops.setdefault(parent, []).append(step)
    assert loops
    for _, *inner in loops.values():
        for step in inner:  # n<i> lists an attribute's levels, and is meant to be scanned
            assert re.match(r"SEARCH|SCAN n\d", step), inner


@cache
def hub_model():
    """One column of many levels is the neighbour of all the others, as a flight's number is."""
    random = np.random.default_rng(0)
    hub = random.integers(0, 600, 12_000)
    columns = {"hub": hub}
    for position in range(5):
        columns[f"a{position}"] = random.integers(0, 30, 600)[hub]
    label = random.random(len(hub)) < random.random(600)[hub]
    frame = pl.DataFrame(columns).select(pl.all().cast(pl.String) + "th")
    frame = frame.with_columns(y=label)
    return tan.fit(frame, "y"), frame


def numbers_in(model):
    tables = against_first_class(additive_tables(model.trained.model))
    return sum(np.count_nonzero(values) for values in tables.values())


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "sqlite"])
def test_the_size_is_in_proportion_to_the_model(dialect):
    model, _ = hub_model()
    inner = model.trained.model
    counts = sum(np.count_nonzero(table) for table in inner.counts.values())
    sql = model.export("sql", table="t", dialect=dialect)
    # A number with its place takes 30 bytes at most, and reading a column 2,000.
    assert len(sql) < 30 * (numbers_in(model) + counts) + 2000 * len(inner.used)


def test_levels_that_never_met_are_guessed_as_the_scorer_does(run):
    model, rows = hub_model()
    frame = rows.head(60).with_columns(pl.col("a0").reverse())
    frame = with_unseen(frame, rows.columns[:-1])
    assert_same_scores(run(model, frame), model, frame)


def test_what_averaging_adds_does_not_count_toward_the_limit(monkeypatch):
    model, _ = hub_model()
    monkeypatch.setattr(sql_cells, "MAX_VALUES", numbers_in(model))
    assert "tan_guesses" in model.export("sql", table="t")
    monkeypatch.setattr(sql_cells, "MAX_VALUES", numbers_in(model) // 2)
    with pytest.raises(tan.TanError, match="the limit is"):
        model.export("sql", table="t")


def test_more_tables_than_one_list_holds(run):
    model = tan.fit(chained(300, attributes=110, classes=2), "y", kind="nb")
    assert len(model.trained.model.used) > sql_text.CHUNK
    frame = chained(20, attributes=110, classes=2, seed=1)
    frame = with_unseen(frame, frame.columns[:-1], 0.1)
    assert_same_scores(run(model, frame), model, frame)


def test_postgres_expects_a_table_of_codes_to_add_no_rows(postgres):
    model, rows = hub_model()
    postgres.load("t", rows.head(1000))
    postgres.run("ANALYZE t")
    sql = model.export("sql", table="t", dialect="postgres")
    assert "spelling" in sql
    with postgres.connect() as connection, connection.cursor() as cursor:
        cursor.adbc_statement.set_options(**{"adbc.postgresql.use_copy": "false"})
        cursor.execute(f"EXPLAIN {sql}")
        plan = "\n".join(line for (line,) in cursor.fetchall())
    assert re.findall(r"Scan on tan_levels .*rows=(\d+)", plan) == ["1000"]
