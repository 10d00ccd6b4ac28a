"""What is particular to one engine."""

import re
from contextlib import closing
from datetime import UTC, date, datetime
from uuid import UUID

import polars as pl
import pyarrow as pa
import pytest

from tan_core.errors import TanError, Unavailable
from tan_pipelines.config.source import SourceSettings
from tan_pipelines.databases import lease
from tan_pipelines.databases.schemes import find_database
from tan_pipelines.sources.opening import open_source
from tan_pipelines.sources.request import Request
from tests.databases.publishing import ROWS, publish, record, score_table
from tests.servers import PASSWORD, web_server

COLUMNS = "source_partition {0}, prediction {0}, model_version {0}"


def read(url, keys=(), **settings):
    with open_source(SourceSettings.parse(settings), url) as source:
        request = Request(tuple(source.columns), dict.fromkeys(keys, "key"))
        return pa.concat_tables(batch() for batch in source.batches(request)).to_pydict()


@pytest.mark.parametrize(
    ("name", "definition"),
    [
        ("mariadb", f"({COLUMNS.format('TEXT')}) ENGINE = MyISAM"),
        ("clickhouse", f"({COLUMNS.format('String')}) ENGINE = MergeTree ORDER BY ()"),
        (
            "clickhouse",
            f"({COLUMNS.format('String')}, tan_slot String) ENGINE = ReplacingMergeTree "
            "ORDER BY prediction PARTITION BY tan_slot",
        ),
        ("spark", f"({COLUMNS.format('STRING')}, tan_slot STRING) USING parquet"),
    ],
    ids=["myisam", "unpartitioned", "replacing", "spark"],
)
def test_a_table_that_cannot_be_replaced_safely_is_refused(name, definition, request):
    engine = request.getfixturevalue(name)
    engine.run(f"CREATE TABLE scores {definition}")
    with pytest.raises(TanError, match=r"no transactions|in one step"):
        score_table(engine.url).current()


def test_a_database_that_cannot_roll_back_is_refused(sqlalchemy, monkeypatch):
    output = score_table(sqlalchemy.url)
    connect = output.database.connect
    autocommit = {"isolation_level": "AUTOCOMMIT"}
    monkeypatch.setattr(
        output.database, "connect", lambda: connect().execution_options(**autocommit)
    )
    with pytest.raises(TanError, match="cannot undo"), output.writing():
        pass
    assert not output.database.table_names()


def test_partitions_that_an_outputs_collation_confuses_are_refused(mariadb):
    mariadb.run(f"CREATE TABLE scores ({COLUMNS.format('TEXT COLLATE utf8mb4_general_ci')})")
    output = score_table(mariadb.url)
    with output.writing():
        publish(output, 1, "shop=a")
        with pytest.raises(TanError, match="binary collation"):
            publish(output, 2, "shop=A")
    assert mariadb.run("SELECT * FROM scores")["model_version"].to_list() == ["1"] * ROWS


def test_a_run_that_was_taken_for_dead_publishes_nothing(snowflake, short_lease, monkeypatch):
    stalled = score_table(snowflake.url)
    with stalled.writing():
        other = score_table(snowflake.url)
        with other.writing():
            publish(other, 1)
        monkeypatch.setattr(lease, "LEASE_SECONDS", 0.0)
        with pytest.raises(Unavailable, match="lost the lock"):
            publish(stalled, 2)
    assert snowflake.run("SELECT * FROM scores")["model_version"].to_list() == ["1"] * ROWS


def test_snowflake_folds_names_unless_they_exist_as_given(snowflake):
    snowflake.run("CREATE TABLE orders AS SELECT 1 AS x")
    snowflake.run('CREATE TABLE "lower" AS SELECT 1 AS x')
    database = find_database(snowflake.url)
    assert str(database.table("shop.public.orders")) == '"SHOP"."PUBLIC"."ORDERS"'
    assert str(database.table("lower")) == '"lower"'
    output = score_table(snowflake.url)
    with output.writing():
        publish(output, 1)
    assert {"SCORES", "SCORES_PARTITIONS"} < set(database.table_names())
    assert "prediction" in snowflake.run("SELECT * FROM scores").columns


def test_snowflake_is_told_not_to_probe_or_report(snowflake):
    from snowflake import connector

    find_database(f"{snowflake.url}?platform_detection_timeout_seconds=1&role=r").table_names()
    options = connector.connect.call_args.kwargs
    assert options["platform_detection_timeout_seconds"] == 0
    assert options["session_parameters"]["CLIENT_TELEMETRY_ENABLED"] is False
    assert (options["password"], options["account"], options["role"]) == (PASSWORD, "emulated", "r")
    assert options.keys() <= connector.connection.DEFAULT_CONFIGURATION.keys()


def test_clickhouses_own_types(clickhouse):
    identifier = "61f0c404-5cb3-11e7-907b-a6006ad3dba0"
    query = (
        f"SELECT toUUID('{identifier}') AS id, CAST('b' AS Enum8('a' = 1, 'b' = 2)) AS kind, "
        "toDateTime('2024-03-01 01:00:00', 'Asia/Tokyo') AS seen, toDate('2024-03-01') AS day, "
        "toInt128(5) AS wide, toIPv4('10.0.0.1') AS ip, [1, NULL] AS list, NULL AS nothing"
    )
    assert read(clickhouse.url, query=query, date_column="seen", until="2024-02-29") == {
        "id": [str(UUID(identifier))],
        "kind": ["b"],
        "seen": [datetime(2024, 2, 29, 16, tzinfo=UTC)],
        "day": [date(2024, 3, 1)],
        "wide": [5],
        "ip": ["10.0.0.1"],
        "list": [[1, None]],
        "nothing": [None],
    }


def test_a_clickhouse_server(clickhouse, tmp_path):
    """The real driver speaks HTTP to a front for the real engine."""
    import chdb

    def answer(request):
        sent = request.query.get("query", "").encode() + b"\n" + request.body
        insert = re.match(rb"\s*(INSERT INTO .*?) FORMAT ArrowStream\n+", sent)
        if insert:
            (tmp_path / "block").write_bytes(sent[insert.end() :])
            sent = insert[1] + f" FROM INFILE '{tmp_path}/block' FORMAT ArrowStream".encode()
        try:
            return 200, {}, engine.query(sent.decode(), "TabSeparated").bytes()
        except RuntimeError as error:
            return 404, {"X-ClickHouse-Exception-Code": "60"}, str(error).encode()

    clickhouse.load("t", pl.DataFrame({"x": range(100_000)}))
    with closing(chdb.connect(clickhouse.path)) as engine, web_server(answer) as front:
        url = front.replace("http://", f"clickhouse://me:{PASSWORD}@") + "/default?compress=false"
        assert sorted(read(url, table="t")["x"]) == list(range(100_000))
        with pytest.raises(TanError, match="nowhere") as caught:
            read(url, table="nowhere")
        assert PASSWORD not in str(caught.value)
        output = score_table(url)
        with output.writing():
            publish(output, 1)
            publish(output, 2)
    assert clickhouse.run("SELECT * FROM scores")["model_version"].to_list() == ["2"] * ROWS


def test_sqlites_columns_have_the_type_of_their_values(sqlite):
    sqlite.run("CREATE TABLE t (mixed, number, day, seen, almost, id)")
    sqlite.run(
        "INSERT INTO t VALUES (1, 1, '2024-03-01', '2024-03-01T02:00+02:00', '2024-02-30', "
        "'2024-03-01T00:00'), ('x', 1.5, NULL, '2024-03-01 00:00:01.5', '2024-03-01', NULL)"
    )
    assert read(sqlite.url, ["id"], partition_by="mixed") == {
        "mixed": ["x", "1"],
        "number": [1.5, 1.0],
        "day": [None, date(2024, 3, 1)],
        "seen": [datetime(2024, 3, 1, 0, 0, 1, 500_000, UTC), datetime(2024, 3, 1, tzinfo=UTC)],
        "almost": ["2024-03-01", "2024-02-30"],
        "id": [None, "2024-03-01T00:00"],
    }


def test_postgres_stages_from_the_runs_snapshot(postgres):
    postgres.load("t", pl.DataFrame({"id": range(ROWS)}))
    output = score_table(postgres.url)
    select = "SELECT id, 'yes' AS prediction, '1' AS model_version FROM t"
    settings = SourceSettings.parse({"table": "t"})
    with output.writing(), open_source(settings, postgres.url, held=output.database):
        postgres.run("DELETE FROM t")
        for day in ("day=1", "day=2"):  # the second must see the tables that the first made
            output.replace_from(day, {}, select, lambda rows, staged, day=day: record(day, 1))
    assert len(postgres.run("SELECT * FROM scores")) == 2 * ROWS
