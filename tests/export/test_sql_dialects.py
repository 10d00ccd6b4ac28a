"""Exported SQL equals the scorer on the engines that keep no order of rows."""

import hashlib

import jinja2
import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.databases.schemes import find_dialect
from tan_pipelines.export.sql_select import scoring_sql
from tests.conformance.test_every_kind import ATTRIBUTES, VARIANTS, fitted
from tests.encoding import test_every_type as every_type
from tests.engines import by_name
from tests.export.test_sql import assert_same_scores, hub_model, made_awkward
from tests.support import assert_close, chained, churn, with_unseen

ODD = ["o'clock", 'say "hi"', "a\\", "b\\'`", "x; DROP TABLE t --", "价格", "{0}%s$1 ?", "${x} $$"]
ODD += ["two\r\nlines", "{{ 1 }}{% endraw %}{#", "{x:String} :a"]
# Spark shares its plan with ClickHouse, and Snowflake with MariaDB, and both plan slowly.
ONE_OF_EACH = ["nb-laplace", "tan-weighted", "spode-backoff", "aode-laplace", "kdb-3", "bn-k2"]
ONE_OF_EACH += ["multinet-bags", "grown"]


@pytest.fixture(params=["clickhouse", "spark", "snowflake", "mariadb"])
def unordered(request):
    return by_name(request)


def load(engine, frame, table="t"):
    engine.load(table, frame.with_columns(n=pl.int_range(pl.len())))


def scores(engine, model, table="t", key="n"):
    sql = model.export("sql", table=table, dialect=engine.name, key=key)
    return engine.run(sql).sort(pl.col(key).cast(pl.Int64))


def test_every_kind(unordered):
    frame = with_unseen(chained(40, seed=1), ATTRIBUTES, 0.4)
    frame = pl.concat([frame, frame.head(5), chained(5), frame.clear(1)])
    load(unordered, frame)
    for position, name in enumerate(VARIANTS):
        if unordered.name in ("spark", "snowflake") and name not in ONE_OF_EACH:
            continue
        model = fitted(name, 2 + position % 2)
        assert_same_scores(scores(unordered, model), model, frame)


def test_priors_costs_and_infinities(unordered):
    model = tan.fit(churn(), "churned", key="id", prior={"yes": 0.1}, threshold=0.15, max_levels=2)
    frame = made_awkward(model, churn(200, 1))
    if unordered.name != "mariadb":  # which has none
        frame[0, "spend"], frame[1, "spend"], frame[2, "spend"] = np.inf, -np.inf, np.nan
    load(unordered, frame)
    assert_same_scores(scores(unordered, model), model, frame)


def test_many_levels_and_mostly_empty_rows(unordered):
    model, rows = hub_model()
    frame = with_unseen(rows.head(60).with_columns(pl.col("a0").reverse()), rows.columns[:-1], 0.6)
    load(unordered, frame)
    assert_same_scores(scores(unordered, model), model, frame)


@pytest.mark.parametrize("mode", every_type.SETTINGS)
def test_every_type_and_its_text(unordered, mode):
    settings = every_type.SETTINGS[mode]
    model = tan.fit(every_type.TABLE, "y", estimator="laplace", kind="nb", **settings)
    plain = pl.DataFrame(every_type.plain_records(clock_as_seconds=False))
    typed = pl.from_arrow(every_type.TABLE.drop_columns("uuid"))
    # These types are missing from some engine, or from the way that rows are loaded into it.
    typed = typed.with_columns(
        plain.select("uuid", "time", "span", "uint64", "nanos").get_columns()
    )
    unordered.load("typed", typed)
    unordered.load("texts", plain.cast(pl.String))
    for table in ("typed", "texts"):
        found = scores(unordered, model, table, "id")
        assert_close(found["p_yes"], model.predict_proba(every_type.TABLE)["p_yes"])


def test_text_that_is_no_amount_stops_the_query(unordered):
    model = tan.fit(churn(), "churned", exclude="id", kind="nb", estimator="laplace")
    texts = churn(3).cast(pl.String)
    load(unordered, texts.with_columns(spend=pl.lit("N/A"), joined=pl.lit("")), "fine")
    assert len(scores(unordered, model, "fine")) == 3
    for column in ("spend", "joined"):
        load(unordered, texts.with_columns(pl.lit("twelve").alias(column)), column)
        with pytest.raises(Exception, match=r"twelve|a text is not a"):
            scores(unordered, model, column)


def odd_case():
    random = np.random.default_rng(0)
    # Many values are looked up in another way than a few. A collation may confuse the last four.
    many = [*ODD, *(f"w{number}" for number in range(70)), "e", "é", "😀", "😁"]
    columns = {name: random.choice(ODD, 900) for name in ODD}
    frame = pl.DataFrame(columns | {"many": random.choice(many, 900)})
    frame = frame.with_columns(y=pl.col(ODD[0]), x0=pl.col("many"), few=pl.col("many").str.tail(1))
    return tan.fit(frame, "y", kind="nb", estimator="laplace", max_levels=200), frame


def test_users_text_stays_text(unordered):
    model, frame = odd_case()
    table = "t" if unordered.name == "spark" else "the `rows`"  # its catalogue takes plain names
    load(unordered, frame, table)
    found = scores(unordered, model, table)
    assert_same_scores(found, model, frame)


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "clickhouse", "spark", "mysql"])
def test_a_dbt_model_renders_to_the_same_sql(dialect):
    model, _ = odd_case()
    template = model.export("sql", table="{{ ref('orders') }}", dialect=dialect)
    rendered = jinja2.Template(template).render(ref=find_dialect(dialect).quote)
    assert rendered == model.export("sql", table="orders", dialect=dialect)


def test_the_select_can_be_stored_with_its_codes(warehouse):
    model = tan.fit(churn(), "churned", key="id")
    frame = made_awkward(model, churn(200, 1))
    warehouse.load("t", frame)
    inner = model.trained.model
    dialect = find_dialect(warehouse.name)
    names = [inner.schema.names[attribute] for attribute in inner.used]
    sql = scoring_sql(
        model.trained, f"SELECT * FROM {warehouse.quote('t')}", dialect, ["id"], names
    )
    storage = {"clickhouse": "ENGINE = Log"}.get(warehouse.name, "")
    warehouse.run(f"CREATE TABLE scores {storage} AS {sql.select}")
    warehouse.run(f"INSERT INTO scores SELECT * FROM ({sql.select}) AS again")
    found = warehouse.run("SELECT * FROM scores").sort("id")
    assert found.columns == sql.columns
    assert_same_scores(found.gather_every(2), model, frame)
    plan = inner.schema.variables[inner.schema.node("plan")]
    codes = [plan.text_code(text and text.strip()) for text in frame["plan"]]
    expected = [plan.size + 1 if code is None else code for code in codes]
    assert {plan.size, plan.size + 1} < set(expected)
    assert found["plan"].gather_every(2).to_list() == expected
    assert len(warehouse.run(f"{sql.levels} SELECT k0 FROM tan_levels")) == len(frame)


@pytest.mark.parametrize("name", ["tan-weighted", "tan-laplace", "aode-laplace"])
def test_clickhouse_reads_many_blocks_once_and_keeps_keys_with_their_scores(clickhouse, name):
    model = fitted(name, 3)
    frame = with_unseen(chained(12_000, seed=1), ATTRIBUTES, 0.2)
    for part in frame.with_columns(n=pl.int_range(pl.len())).iter_slices(3000):
        clickhouse.load("t", part)
    sql = model.export("sql", table="t", dialect="clickhouse", key="n")
    threads = "max_threads = 4, max_block_size = 500"
    assert_same_scores(clickhouse.run(f"{sql} SETTINGS {threads}").sort("n"), model, frame)
    plan = clickhouse.run(f"SELECT * FROM (EXPLAIN {sql})")
    assert plan.to_series().str.contains("ReadFromMergeTree").sum() == 1


def test_clickhouse_types_and_names_of_its_own(clickhouse):
    frame = churn(300).drop_nulls().rename({"id": "total", "plan": "source", "region": "c1"})
    frame = frame.with_columns(at=pl.col("joined").cast(pl.Datetime) + pl.duration(hours=22))
    model = tan.fit(frame, "churned", key="total", kind="nb", estimator="laplace")
    clickhouse.load("given", frame)
    types = {
        "total": "UInt32",
        "source": "Enum8('basic' = 1, 'plus' = 2, 'pro' = 3)",
        "c1": "LowCardinality(Nullable(String))",
        "tenure": "UInt8",
        "spend": "Decimal(9, 3)",
        "joined": "Date",
        "at": "DateTime('Asia/Tokyo')",
    }
    columns = ", ".join(f"{name} {kind}" for name, kind in types.items())
    clickhouse.run(f"CREATE TABLE t ({columns}) ENGINE = Log")
    values = ", ".join(types).replace("spend", "toString(spend)")
    clickhouse.run(f"INSERT INTO t SELECT {values} FROM given")
    assert_same_scores(scores(clickhouse, model, key="total"), model, frame)


def test_spreading_constants_and_hashes(warehouse):
    dialect = find_dialect(warehouse.name)
    numbers = dialect.numbers({"n": [1, 2], "v": [0.1, -1e-7]})
    each = dialect.spread("v", ["n", "n * 10"], f"({numbers}) AS numbers", 5)
    expected = [(-1e-7, 5, 2), (-1e-7, 6, 20), (0.1, 5, 1), (0.1, 6, 10)]
    assert sorted(warehouse.run(each).rows()) == expected
    digits = hashlib.md5("é".encode()).hexdigest()
    hashed = int(digits[:15], 16)
    if warehouse.name == "snowflake":
        hashed = int(digits[:18].translate(str.maketrans("abcdef", "012345")))
    assert warehouse.run(f"SELECT {dialect.text_hash(dialect.literal('é'))} AS h").item() == hashed


def test_a_network_too_deep_for_mysql_is_refused():
    model = tan.fit(chained(200, attributes=65, classes=2), "y", estimator="laplace")
    with pytest.raises(tan.TanError, match="mysql cannot run a network of over 64 columns"):
        model.export("sql", table="t", dialect="mysql")
