"""Keys and partition values reach every output unchanged, from every source."""

import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tan_pipelines as tan
from tests.scoring.outputs import DuckDB, Folder, Postgres, databases
from tests.support import refused

ROWS = 6


def random_keys(seed):
    """By column: its values, and its type in Arrow and in SQL."""
    random = np.random.default_rng(seed)
    n = (random.permutation(900)[:ROWS] + 1).tolist()
    return {
        "whole": ([i * (-1) ** i * 10**15 for i in n], pa.int64(), "BIGINT"),
        "unsigned": ([2**64 - i for i in n], pa.uint64(), "NUMERIC(20)"),
        "zeros": ([f"0{i}" if i % 2 else str(i) for i in [1, *n[1:]]], pa.string(), "TEXT"),
        "words": ([f"é'{i}\\ 价" for i in n], pa.string(), "TEXT"),
        "exact": ([Decimal(10**17 + i) / 100 for i in n], pa.decimal128(22, 2), "NUMERIC(22, 2)"),
        "real": ([i + 0.6 for i in n], pa.float64(), "DOUBLE PRECISION"),
        "guid": ([uuid.UUID(bytes=random.bytes(16)) for _ in n], pa.uuid(), "UUID"),
        "on_day": ([date(2000 + i, 1, 31) for i in n], pa.date32(), "DATE"),
        "moment": (
            [datetime(2024, 1, 1, 2, 3, 4, i, UTC) for i in n],
            pa.timestamp("us", "UTC"),
            "TIMESTAMPTZ",
        ),
    }


def as_arrow(keys):
    columns = {name: pa.array(values, arrow) for name, (values, arrow, _) in keys.items()}
    return pa.table(columns | {"x": ["p", "q"] * (ROWS // 2)})


def create_in(database, keys):
    columns = ", ".join(f"{name} {sql}" for name, (*_, sql) in keys.items())
    rows = zip(*(values for values, *_ in keys.values()), strict=True)
    literals = [", ".join("'{}'".format(str(v).replace("'", "''")) for v in row) for row in rows]
    database.run(f"CREATE TABLE rows ({columns}, x TEXT)")
    database.run("INSERT INTO rows VALUES " + ", ".join(f"({row}, 'p')" for row in literals))


def stored_as(output, name, sql_type):
    """The stored values, each spelled by the database from the source's type."""
    spelled = f"SELECT CAST(CAST({name} AS {sql_type}) AS TEXT) AS v FROM"
    if isinstance(output, Folder):
        files = f"read_parquet('{output.out}/**/*.parquet', hive_types_autocast = false)"
        return duckdb.sql(f"{spelled} {files}").pl()["v"].to_list()
    return output.run(f"{spelled} scores")["v"].to_list()


def assert_unchanged(output, keys):
    for name, (values, _, sql_type) in keys.items():
        parse = {datetime: datetime.fromisoformat, date: date.fromisoformat}
        parse = parse.get(type(values[0]), type(values[0]))
        assert sorted(map(parse, stored_as(output, name, sql_type))) == sorted(values), name


@pytest.fixture
def plain_model(tmp_path):
    tan.fit({"x": ["p", "q"] * 9, "y": ["no", "yes"] * 9}, "y").save(tmp_path / "m")
    return tmp_path / "m"


@pytest.mark.parametrize("kind", ["frame", "parquet", "csv", "jsonl", "duckdb", "postgres"])
def test_keys_of_every_type_through_every_source(kind, output, plain_model, tmp_path, request):
    keys, options = random_keys(len(kind)), {}
    source = tmp_path / f"rows.{kind}"
    texts = {name: list(map(str, values)) for name, (values, *_) in keys.items()}
    spelled = pl.DataFrame(texts | {"x": ["p"] * ROWS})
    if kind == "frame":
        source = as_arrow(keys)
    elif kind == "parquet":
        pq.write_table(as_arrow(keys), source)
    elif kind == "csv":
        spelled.write_csv(source)
    elif kind == "jsonl":
        source.write_text("\n".join(map(json.dumps, spelled.to_dicts())))
    else:
        server = request.getfixturevalue("postgres") if kind == "postgres" else None
        database = Postgres(server) if server else DuckDB(tmp_path)
        create_in(database, keys)
        source, options = database.out, {"table": "rows"}
    assert tan.score(source, plain_model, output.out, key=list(keys), **options)["rows"] == ROWS
    assert_unchanged(output, keys)
    assert tan.score(source, plain_model, output.out, key=list(keys), **options)["rows"] == 0
    assert tan.verify(source, plain_model, output.out, **options)["passed"]


@databases
def test_scores_join_to_their_source_without_a_cast(output, plain_model):
    keys = random_keys(0)
    create_in(output, keys)
    tan.score(output.out, plain_model, output.out, table="rows", key=list(keys))
    joined = output.run(f"SELECT x FROM rows JOIN scores USING ({', '.join(keys)})")
    assert len(joined) == ROWS


@pytest.mark.parametrize("column", ["unsigned", "zeros", "words", "exact", "real", "guid"])
def test_partition_values_of_a_database(column, output, plain_model, tmp_path):
    keys, database = random_keys(1), DuckDB(tmp_path)
    create_in(database, keys)
    options = {"table": "rows", "partition_by": column, "key": "whole"}
    assert len(tan.score(database.out, plain_model, output.out, **options)["scored"]) == ROWS
    assert_unchanged(output, {column: keys[column]})
    assert tan.verify(database.out, plain_model, output.out, table="rows", partition_by=column)[
        "passed"
    ]


def write_csv(folder, ids, name="rows.csv"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("id,x\n" + "".join(f"{each},p\n" for each in ids))


def test_keys_and_partition_values_keep_one_type_over_files_and_nights(
    output, plain_model, tmp_path
):
    source = tmp_path / "in"
    nights = [
        {"shop=7": [["10115", "17"]]},
        {"shop=007": [["18"], ["01067"]], "shop=8": [["19"]]},
        {"shop=1.6": [["20", str(2**64 - 1)]]},
    ]
    expected = []
    for night in nights:
        for folder, files in night.items():
            for position, ids in enumerate(files):
                write_csv(source / folder, ids, f"{position}.csv")
                expected += [(folder[5:], each) for each in ids]
        assert sorted(tan.score(source, plain_model, output.out, key="id")["scored"]) == sorted(
            night
        )
        assert sorted(output.table()["shop", "id"].cast(pl.String).rows()) == sorted(expected)
        if isinstance(output, Folder):
            assert len(pl.read_parquet(output.out, hive_partitioning=False)) == len(expected)
    assert not len(output.table("_history"))
    assert tan.verify(source, plain_model, output.out)["passed"]


@databases
@pytest.mark.parametrize("sql_type", ["REAL", "NUMERIC(4, 0)", "UUID"])
def test_a_column_that_would_change_a_key_is_refused(output, sql_type, plain_model, tmp_path):
    output.run(
        f"CREATE TABLE scores (id {sql_type}, prediction TEXT, model_version TEXT, "
        "source_partition TEXT)"
    )
    write_csv(tmp_path / "in", ["16777217"])
    command = ["score", tmp_path / "in", "--model", plain_model, "--out", output.out, "--key", "id"]
    assert "would change some of these" in refused(*command)
    assert not len(output.table())


def test_long_partition_values_in_other_scripts(output, plain_model, tmp_path):
    database, values = DuckDB(tmp_path), ["北京市朝阳区" * 12, "Ж" * 100]
    database.load("rows", pl.DataFrame({"id": [1, 2], "x": "p", "place": values}))
    options = {"table": "rows", "partition_by": "place"}
    for expected in (2, 0):
        assert (
            tan.score(database.out, plain_model, output.out, key="id", **options)["rows"]
            == expected
        )
    tan.score(database.out, plain_model, output.out, key="id", force=True, **options)
    assert (
        sorted(output.table()["place"])
        == sorted(output.table("_history")["place"])
        == sorted(values)
    )
