"""Every type of column, binned and categorical, from every source, means the same on every path."""

import csv
import json
import sqlite3
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tan_pipelines as tan
from tests.support import assert_close

ROWS, VALUES = 240, 16
START = datetime(2024, 3, 30)
INDIA = timezone(timedelta(hours=5, minutes=30))
WORDS = [
    "Paris",
    "PARIS",
    " paris",
    "ＰＡＲＩＳ",
    "École",
    "ÉCOLE",
    "ΟΔΟΣ",
    "οδος",
    "价格",
    "o'clock",
]
WORDS += ["007", "7", "3.1", "3.10", "1.0", "true"]


def moment(i):
    return START + timedelta(hours=12 * i, microseconds=250_100 * (i % 3))


# Each column's Arrow type, its type in DuckDB and PostgreSQL, and its i-th value.
AMOUNTS = {
    "int8": (pa.int8(), "SMALLINT", lambda i: 7 * i - 50),
    "int64": (pa.int64(), "BIGINT", lambda i: i * 10**14),
    "double": (pa.float64(), "FLOAT8", lambda i: [1e-5, 1 / 3, 2.5e12, -0.1][i % 4] * (i + 1)),
    "single": (pa.float32(), "FLOAT4", lambda i: round(49.1 + i / 10, 1)),
    "decimal": (pa.decimal128(9, 2), "NUMERIC(9, 2)", lambda i: Decimal(25 * i - 100).scaleb(-2)),
    "date": (pa.date32(), "DATE", lambda i: date(2024, 2, 20) + timedelta(i)),
    "naive": (pa.timestamp("us"), "TIMESTAMP", moment),
    "nanos": (pa.timestamp("ns"), "TIMESTAMP", moment),
    "zoned": (
        pa.timestamp("us", "Asia/Kolkata"),
        "TIMESTAMPTZ",
        lambda i: moment(i).replace(tzinfo=UTC).astimezone(INDIA),
    ),
    "time": (pa.time64("us"), "TIME", lambda i: time(i, 30, 0, 500_000 * (i % 2))),
    "span": (pa.duration("us"), "INTERVAL", lambda i: timedelta(hours=5 * i - 10, seconds=i / 2)),
}
CODES = {
    "uint64": (pa.uint64(), "NUMERIC(20)", lambda i: 2**64 - 1 - i),
    "long": (pa.int64(), "BIGINT", lambda i: 2**60 + i),
    "bool": (pa.bool_(), "BOOLEAN", lambda i: i % 2 == 0),
    "text": (pa.string(), "TEXT", WORDS.__getitem__),
    "uuid": (pa.uuid(), "UUID", lambda i: uuid.UUID(int=(i + 10) * 11**35)),
}
COLUMNS = AMOUNTS | CODES
SETTINGS = {
    "categorical": {"categorical": list(AMOUNTS), "key": "id"},
    # These edges lie on values, where a rounding or a time zone would show.
    "binned": {
        "key": "id",
        "column_bins": {
            "single": "49.3,49.4,49.7,49.9,50.2",
            "decimal": "-0.25,0.75",
            "date": "2024-02-29",
            "naive": "2024-03-30T12:00:00,2024-03-31T12:00:00",
            "zoned": "2024-03-31T12:00:00,2024-04-02",
        },
    },
}


def make_rows():
    random = np.random.default_rng(0)
    rows = []
    for number in range(ROWS):
        label = int(random.integers(2))
        row = {"id": number}
        for name, (_, _, value) in COLUMNS.items():
            i = int(random.integers(VALUES) if random.random() < 0.8 else 9 * label)
            row[name] = value(i) if random.random() < 0.95 else None
        rows.append(row | {"y": ["no", "yes"][label]})
    return rows


RECORDS = make_rows()
TYPES = {"id": pa.int64()} | {n: own[0] for n, own in COLUMNS.items()} | {"y": pa.string()}
TABLE = pa.table({name: pa.array([row[name] for row in RECORDS], t) for name, t in TYPES.items()})


def without_own_type(value, clock_as_seconds):
    """What a format with only numbers and text would hold."""
    if isinstance(value, time) and clock_as_seconds:
        value = datetime.combine(date.min, value) - datetime.min
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, date | time):
        return value.isoformat()
    is_too_long = isinstance(value, int) and value >= 2**63
    return str(value) if is_too_long or isinstance(value, Decimal | uuid.UUID) else value


def plain_records(clock_as_seconds):
    return [{n: without_own_type(v, clock_as_seconds) for n, v in row.items()} for row in RECORDS]


def table_sql():
    def literal(value):
        if isinstance(value, timedelta):
            return f"'{value.total_seconds()} seconds'"
        return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"

    columns = ", ".join(f'"{name}" {own[1]}' for name, own in COLUMNS.items())
    values = ", ".join(f"({', '.join(map(literal, row.values()))})" for row in RECORDS)
    return [f"CREATE TABLE t (id BIGINT, {columns}, y TEXT)", f"INSERT INTO t VALUES {values}"]


def make_source(name, mode, folder, request):
    """A frame or a location."""
    path = folder / f"t.{name}"
    uuids_as_text = [row["uuid"] and str(row["uuid"]) for row in RECORDS]
    no_uuids = TABLE.set_column(TABLE.column_names.index("uuid"), "uuid", [uuids_as_text])
    plain = plain_records(clock_as_seconds=mode == "binned")
    if name == "arrow":
        return TABLE
    if name == "dicts":
        return RECORDS
    if name == "polars":
        return pl.from_arrow(no_uuids)
    if name == "pandas":
        nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
        return no_uuids.to_pandas(types_mapper=nullable.get)
    if name == "parquet":
        pq.write_table(TABLE, path)
    elif name == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(TYPES))
            writer.writeheader()
            writer.writerows(plain)
    elif name == "jsonl":
        path.write_text("\n".join(map(json.dumps, plain)))
    elif name == "duckdb":
        with duckdb.connect(path.with_stem("warehouse")) as connection:
            connection.execute(";".join(table_sql()))
        return path.with_stem("warehouse")
    elif name == "postgres":
        server = request.getfixturevalue("postgres")
        for statement in table_sql():
            server.run(statement)
        return server.url
    elif name == "delta":
        lacking = {n: pl.Series([row[n] for row in plain]) for n in ("uint64", "time", "span")}
        pl.from_arrow(no_uuids).with_columns(**lacking).write_delta(path)
    return path


@pytest.fixture(scope="module", params=SETTINGS)
def reference(request):
    """The mode, its model of the Arrow table, and that model's probabilities."""
    model = tan.fit(TABLE, "y", estimator="laplace", kind="nb", **SETTINGS[request.param])
    return request.param, model, model.predict_proba(TABLE)["p_yes"]


def test_each_value_has_the_level_that_it_should(reference):
    mode, model, _ = reference
    variables = {variable.name: variable for variable in model.trained.model.schema.variables}
    assert variables.keys() == COLUMNS.keys()
    distinct = dict.fromkeys(COLUMNS, VALUES) | {"bool": 2, "text": 10}
    for name, variable in variables.items():
        if mode == "binned" and name in AMOUNTS:
            assert variable.edges, name
        else:
            assert len(variable.values) == distinct[name], name


@pytest.mark.parametrize(
    "name",
    [
        "arrow",
        "dicts",
        "polars",
        "pandas",
        "parquet",
        "csv",
        "jsonl",
        "duckdb",
        "postgres",
        "delta",
    ],
)
def test_batches_and_the_recount_from_every_source(reference, name, tmp_path, request):
    mode, model, expected = reference
    source = make_source(name, mode, tmp_path, request)
    assert_close(model.predict_proba(source)["p_yes"], expected)
    model.save(tmp_path / "reference")
    assert tan.audit(tmp_path / "reference", source)["passed"]
    own = tan.fit(source, "y", estimator="laplace", kind="nb", **SETTINGS[mode])
    assert_close(own.predict_proba(TABLE)["p_yes"], expected)
    assert_close([own.predict_one(row)["yes"] for row in RECORDS], expected)
    assert_close(in_duckdb(own), expected)


def test_single_rows(reference, tmp_path):
    mode, model, expected = reference
    polars, pandas = (make_source(name, mode, tmp_path, None) for name in ("polars", "pandas"))
    columns = [pandas[name].to_numpy(object if name in CODES else None) for name in TYPES]
    forms = {
        "python": TABLE.to_pylist(),
        "text": plain_records(clock_as_seconds=False),
        "polars": polars.to_dicts(),
        "series": [pandas.iloc[row] for row in range(ROWS)],
        "named tuples": pandas.itertuples(),
        "numpy": [dict(zip(TYPES, row, strict=True)) for row in zip(*columns, strict=True)],
    }
    for rows in forms.values():
        assert_close([model.predict_one(row)["yes"] for row in rows], expected)


def in_duckdb(model):
    with duckdb.connect() as connection:
        connection.execute(";".join([*table_sql(), "SET TimeZone = 'America/St_Johns'"]))
        return connection.sql(model.export("sql", table="t", dialect="duckdb")).pl()["p_yes"]


def test_sql_on_duckdb_over_arrow_and_over_text(reference):
    _, model, expected = reference
    texts = pl.DataFrame(plain_records(clock_as_seconds=False)).cast(pl.String)
    for table in (TABLE, texts):
        with duckdb.connect() as connection:
            connection.register("t", table)
            found = connection.sql(model.export("sql", table="t", dialect="duckdb")).pl()
        assert_close(found["p_yes"], expected)


def test_sql_on_postgres(reference, postgres):
    _, model, expected = reference
    name = postgres.url.rpartition("/")[2]
    for statement in [*table_sql(), f"ALTER DATABASE {name} SET TimeZone = 'America/St_Johns'"]:
        postgres.run(statement)
    postgres.load("texts", pl.DataFrame(plain_records(clock_as_seconds=False)).cast(pl.String))
    for table in ("t", "texts"):
        found = postgres.run(model.export("sql", table=table, dialect="postgres"))
        assert_close(found["p_yes"], expected)


def test_sql_on_sqlite(reference):
    _, model, expected = reference
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE t ({', '.join(map(json.dumps, TYPES))})")
    rows = [list(row.values()) for row in plain_records(clock_as_seconds=False)]
    connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(TYPES))})", rows)
    found = connection.execute(model.export("sql", table="t", dialect="sqlite")).fetchall()
    assert_close([row[3] for row in found], expected)
