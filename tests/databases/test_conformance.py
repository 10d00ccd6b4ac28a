"""What holds on every database."""

import signal
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count

import polars as pl
import pyarrow as pa
import pytest

import tan_pipelines as tan
from tan_core.errors import TanError, Unavailable
from tan_pipelines.config.source import SourceSettings
from tan_pipelines.databases.schemes import find_database
from tan_pipelines.sources.database import unchanged
from tan_pipelines.sources.opening import open_source
from tan_pipelines.sources.request import Request
from tests.databases.publishing import (
    ROWS,
    Killed,
    killing_at,
    publish,
    record,
    score_table,
)
from tests.support import ROOT, assert_close, churn, contents

TEXTS = ["it's", 'a "b"', "`c`", "d\\", "\\'e", "100%s %", ":name", "?", "$$", "${x}", "{a:b} {0}"]
TEXTS += ["two\nlines", "数据 é 😀", "'; DROP TABLE t; --"]
ODD_NAME = 'it\'s "a" `b` c\\ %s :d ? $$ {e} é'
OWN_TABLES = {"scores", "scores_partitions", "scores_history", "scores_history_partitions"}
PLAIN_TABLE_NAMES = ("spark", "snowflake")  # Spark allows no others, nor does the emulator
WITHOUT_BOOLEANS = ("sqlite", "mariadb")


def typed_rows(engine):
    start = datetime(2024, 3, 1, 22, 30, 0, 250_000, tzinfo=UTC)
    return churn(400).with_columns(
        price=(pl.col("spend") / 2).cast(pl.Decimal(9, 2)),
        seen=pl.lit(start) + pl.duration(hours=pl.col("tenure")),
        is_new=pl.when(pl.col("id") % 7 > 0)
        .then(pl.col("tenure") < 20)
        .cast(pl.Int64 if engine.name in WITHOUT_BOOLEANS else pl.Boolean),
        half=pl.col("id") % 2,
    )


def table(engine, name):
    return engine.run(f"SELECT * FROM {engine.quote(name)}")


def table_names(engine):
    return {name.lower() for name in find_database(engine.url).table_names()}


def opened(engine, **settings):
    return open_source(SourceSettings.parse({"table": "t"} | settings), engine.url)


def values_by_partition(source, column):
    found = {}
    for partition in source.partitions:
        batches = partition.batches(Request((column,)))
        found[partition.name] = sorted(v for batch in batches for v in batch()[0].to_pylist())
    return found


def test_the_model_and_scores_are_the_local_ones(engine, tmp_path):
    rows = typed_rows(engine)
    engine.load("t", rows)
    options = {"key": "id", "exclude": ["half"], "kind": "tan"}
    local = tan.fit(rows, "churned", **options)
    fitted = tan.fit(engine.url, "churned", table="t", partition_by="half", **options)
    assert contents(fitted)["counts"] == contents(local)["counts"]
    assert contents(fitted)["levels"] == contents(local)["levels"]
    fitted.save(tmp_path / "model")
    assert tan.score(engine.url, tmp_path / "model", engine.url, table="t")["rows"] == len(rows)
    stored = table(engine, "scores").sort("id")
    assert stored["id"].to_list() == rows["id"].to_list()
    assert_close(stored["p_yes"], local.predict_proba(rows)["p_yes"], 1e-6)


def test_filters_windows_and_partitions_of_each_type(engine):
    rows = typed_rows(engine).filter(pl.col("id") < 3).with_columns(tenure=pl.Series([0, 1, 2]))
    rows = rows.with_columns(seen=pl.col("seen").min().dt.replace(day=1, hour=22))
    rows = rows.with_columns(pl.col("seen") + pl.duration(hours=pl.col("tenure")))
    engine.load("t", rows)
    columns = ["joined", "seen", "price", "is_new", "spend"]
    with opened(engine, partition_by=columns) as source:
        assert sorted(values_by_partition(source, "id").values()) == [[0], [1], [2]]
    where = f"{engine.quote('tenure')} > 0 -- not the first"
    day = rows["seen"][0].date()
    with opened(engine, where=where, date_column="SEEN", until=str(day)) as source:
        assert values_by_partition(source, "id") == {"": [1]}
    with opened(engine, where=where, partition_by="half") as source:
        assert not any(partition.is_whole for partition in source.partitions)
    with opened(engine, where=where, partition_by="tenure") as source:
        assert [partition.is_whole for partition in source.partitions] == [True, True]


def test_a_collation_does_not_merge_partitions(engine):
    text = {
        "duckdb": "TEXT COLLATE NOCASE",
        "sqlite": "TEXT COLLATE NOCASE",
        "postgres": "text COLLATE loose",
        "mariadb": "VARCHAR(9) COLLATE utf8mb4_general_ci",
        "spark": "STRING COLLATE UTF8_LCASE",
        "clickhouse": "LowCardinality(String)",
    }.get(engine.name, "TEXT")
    if engine.name == "postgres":
        options = "provider = icu, locale = 'und-u-ks-level1', deterministic = false"
        engine.run(f"CREATE COLLATION loose ({options})")
    engine.run(f"CREATE TABLE t (id INT, shop {text})" + " ORDER BY id" * ("Low" in text))
    engine.run("INSERT INTO t VALUES (1, 'a'), (2, 'A'), (3, 'a'), (4, 'a '), (5, '')")
    with opened(engine, partition_by="shop") as source:
        found = {
            name.partition("=")[2]: ids for name, ids in values_by_partition(source, "id").items()
        }
    assert found == {"a": [1, 3], "A": [2], "a%20": [4], "": [5]}


def test_awkward_names_and_values_stay_text(engine, tmp_path):
    shop = " ".join(TEXTS)
    keys = [f"{text}{number}" for number in range(4) for text in TEXTS]
    classes = ["it's \\ 100%", 'a "b" `c`']
    # The emulator of Snowflake does not escape a column's name in its own catalog.
    odd = ODD_NAME.replace("'", "") if engine.name == "snowflake" else ODD_NAME
    classes[0] = classes[0].replace("'", "") if engine.name == "snowflake" else classes[0]
    rows = pl.DataFrame({"key ?": keys, odd: TEXTS * 4, "y": classes * (len(keys) // 2)})
    rows = rows.with_columns(pl.lit(shop).alias(f"shop {odd}"))
    name, out = (
        ("t", "scores") if engine.name in PLAIN_TABLE_NAMES else ("t 'a` %s\\:b", "s 'a` %s\\:b")
    )
    engine.load(name, rows)
    reading = {"table": name, "partition_by": [rows.columns[-1]]}
    options = {"key": "key ?", "exclude": rows.columns[-1:], "kind": "nb"}
    fitted = tan.fit(engine.url, "y", **reading, **options)
    assert contents(fitted)["counts"] == contents(tan.fit(rows, "y", **options))["counts"]
    fitted.save(tmp_path / "model")
    tan.score(engine.url, tmp_path / "model", engine.url, out_table=out, **reading)
    stored = table(engine, out)
    assert sorted(stored["key ?"]) == sorted(keys)
    assert set(stored["prediction"]) == set(classes) and set(stored[rows.columns[-1]]) == {shop}


def test_a_tables_life(engine, tmp_path):
    model = tmp_path / "model"
    tan.fit(churn(), "churned", key="id", kind="nb").save(model)
    days = {day: churn(50, day).with_columns(day=pl.lit(day, pl.Int64)) for day in (1, 2)}
    reading = {"table": "t", "partition_by": "day"}

    def score(**options):
        engine.load("t", pl.concat(days.values()), "replace")
        return tan.score(engine.url, model, engine.url, **reading, **options)

    assert score()["scored"] == ["day=1", "day=2"]
    served = table(engine, "scores").sort("id")
    days[2] = days[2].with_columns(plan=pl.lit("pro"))
    del days[1]
    report = score(prune=True)
    assert report["replaced"] == {"day=2": "inputs changed"} and report["pruned"] == ["day=1"]
    assert table(engine, "scores_history").sort("id")["p_yes"].equals(served["p_yes"])
    assert table(engine, "scores")["day"].to_list() == [2] * 50
    assert tan.verify(engine.url, model, engine.url, **reading)["passed"]
    for _ in range(1 if engine.name == "spark" else 2):  # the second reads the first's results
        measured = tan.monitor(days[2].select("id", "churned"), "churned", engine.url)
        assert not measured["notes"]
    assert sorted(table(engine, "scores_monitor")["labelled"]) == [0, 50]
    days[2] = days[2].with_columns(churned=pl.lit("no"))  # which is no input
    assert score()["up_to_date"] == ["day=2"]
    output = score_table(engine.url)
    with output.writing():
        assert output.expire(datetime.now(UTC) + timedelta(seconds=1)) == 2
    assert table(engine, "scores_history").is_empty()
    assert table_names(engine) == {"t", "scores_monitor", *OWN_TABLES}


def test_keys_of_each_type_still_verify(engine, tmp_path):
    rows = churn(20).with_columns(
        moment=pl.lit(datetime(2024, 3, 1, tzinfo=UTC)) + pl.duration(hours="id"),
        amount=pl.Series([Decimal("12345678901234567890.10")] * 20),
        flag=pl.col("id") % 2 == 0,
    )
    keys = ["moment", "amount", "flag", "joined"]
    tan.fit(rows, "churned", key=keys, exclude="id", kind="nb").save(tmp_path / "model")
    tan.score(rows, tmp_path / "model", engine.url)
    assert tan.verify(rows, tmp_path / "model", engine.url)["passed"]


@pytest.mark.parametrize("partition_by", [[], ["day"]], ids=["whole", "partitioned"])
def test_a_change_during_the_run_is_not_seen_or_is_refused(engine, partition_by):
    """One value changes, in a column that the first pass did not read."""
    rows = pl.DataFrame({"day": [1, 1], "id": [1, 2], "x": [10, 20]})
    engine.load("t", rows)
    with opened(engine, partition_by=partition_by) as source:
        assert list(values_by_partition(source, "id").values()) == [[1, 2]]
        if engine.name == "duckdb":  # the run holds the file
            with pytest.raises(Exception, match=r"(?i)conflict|already|lock"):
                engine.run("UPDATE t SET x = 11")
        elif engine.name == "postgres":  # a reload would wait
            engine.run("UPDATE t SET x = 11")
        else:
            engine.load("t", rows.with_columns(x=pl.Series([11, 20])), "replace")
        if find_database(engine.url).has_snapshots:
            assert list(values_by_partition(source, "x").values()) == [[10, 20]]
            return
        with pytest.raises(Unavailable, match="run again"):
            values_by_partition(source, "x")
        with pytest.raises(Unavailable, match="run again"), unchanged(source.fragments):
            pass


def generations(engine, name):
    """The generation of each row of a table, as the user's own tools see it."""
    return sorted(map(int, table(engine, name)["model_version"]))


def assert_repaired(engine, served):
    """After the next run has begun, each generation ever served is whole, once, with its record."""
    output = score_table(engine.url)
    with output.writing():
        [current] = output.current().values()
        history = [int(stored.record.model_version) for stored in output.history()]
    newest = int(current.record.model_version)
    assert current.is_intact and generations(engine, "scores") == [newest] * ROWS
    assert generations(engine, "scores_history") == sorted(history * ROWS)
    assert [*history, newest] == sorted({*served, newest})
    assert table_names(engine) == OWN_TABLES
    return newest


@pytest.fixture
def scored_twice(engine):
    output = score_table(engine.url)
    with output.writing():
        publish(output, 1, p_gone=[0.5] * ROWS)
        publish(output, 2, p_new=[0.5] * ROWS)


# One of each way to write. Spark shares ClickHouse's journal, and is too slow for this.
@pytest.mark.parametrize(
    "engine", ["duckdb", "sqlite", "mariadb", "clickhouse", "snowflake"], indirect=True
)
def test_a_run_stopped_at_any_statement_leaves_whole_partitions(engine, scored_twice, short_lease):
    served = {1, 2}
    for number in count():
        output = score_table(engine.url)
        generation = 10 + number
        has_ended = False
        with suppress(Killed), killing_at(number), output.writing():
            publish(output, generation)
            has_ended = True
        seen = generations(engine, "scores")
        assert seen in ([max(served)] * ROWS, [generation] * ROWS)
        served.add(seen[0])
        served.add(assert_repaired(engine, served))
        if has_ended:
            break
    assert number > 5 and generation in served


def test_a_killed_process_leaves_whole_partitions(engine, scored_twice, short_lease):
    if engine.name == "snowflake":
        pytest.skip("the emulator dies with the process")
    command = [sys.executable, "-m", "tests.databases.publishing", engine.url, "3"]
    assert subprocess.run(command, cwd=ROOT).returncode == -signal.SIGKILL
    has_journal = engine.name in ("clickhouse", "spark")
    assert generations(engine, "scores") == [3 if has_journal else 2] * ROWS
    if has_journal:  # no reader is given new scores with the old record
        with pytest.raises(Unavailable, match="was killed"):
            score_table(engine.url).current()
    assert assert_repaired(engine, {1, 2}) == (3 if has_journal else 2)


def test_a_second_run_waits_for_the_first(engine):
    if engine.name == "duckdb":
        pytest.skip("it refuses a second run")
    order = []

    def second_run():
        with score_table(engine.url).writing():
            order.append("second")

    waiting = threading.Thread(target=second_run)
    with score_table(engine.url).writing():
        waiting.start()
        waiting.join(1)
        order.append("first")
    waiting.join()
    assert order == ["first", "second"] and not table_names(engine)


def test_keys_that_outgrow_their_column_are_kept_or_refused(engine):
    output = score_table(engine.url)
    texts = ["007", *map(str, range(ROWS - 1))]
    with output.writing():
        publish(output, 1)
        if engine.name in ("spark", "snowflake", "sqlalchemy"):
            with pytest.raises(TanError, match="another out_table"):
                publish(output, 2, "day=2", texts)
            assert generations(engine, "scores") == [1] * ROWS
            return
        publish(output, 2, "day=2", texts)
    assert sorted(table(engine, "scores")["id"]) == sorted([*map(str, range(ROWS)), *texts])


def test_scores_from_a_query(warehouse):
    warehouse.load("t", pl.DataFrame({"id": range(ROWS)}))
    quote = warehouse.quote
    select = (
        f"WITH kept AS (SELECT * FROM {quote('t')}) SELECT {quote('id')}, 2 AS {quote('helper')}, "
        f"'yes' AS {quote('prediction')}, '1' AS {quote('model_version')} FROM kept"
    )

    def make_record(rows, staged):
        assert int(rows(f"SELECT sum({quote('helper')}) FROM {staged}")[0][0]) == 2 * ROWS
        return record("day=1", 1)

    output = score_table(warehouse.url)
    day = {"day": pa.array([1])}
    with output.writing():
        assert output.replace_from("day=1", day, f"{select} WHERE 1 = 0", make_record) is None
        with pytest.raises(ZeroDivisionError):
            output.replace_from("day=1", day, select, lambda rows, staged: 1 / 0)
    assert table_names(warehouse) == {"t"}
    with output.writing():
        output.replace_from("day=1", day, select, make_record, unpublished=["helper"])
        assert output.current()["day=1"].is_intact
    stored = table(warehouse, "scores")
    assert "helper" not in stored.columns and stored["day"].to_list() == [1] * ROWS


def test_writing_a_whole_table(engine):
    database = find_database(engine.url)
    has_schemas = engine.name not in ("sqlite", "mariadb")
    if has_schemas:
        database.create_schema("audit")
    name = "audit.counts" if has_schemas else "counts"
    for columns in ({"n": [1]}, {"n": [2, None]}, {"level": ["it's"], "p": [0.1]}):
        database.write_table(name, pa.table(columns))
        assert pl.DataFrame(columns).equals(
            engine.run(f"SELECT * FROM {name}").sort(pl.first(), nulls_last=True)
        )


def test_a_missing_table_or_column_is_named_without_the_password(engine):
    engine.load("t", pl.DataFrame({"x": [1]}))
    for settings in ({"table": "nowhere"}, {"where": "nowhere > 1", "partition_by": "x"}):
        with pytest.raises(TanError, match=r"(?i)nowhere") as caught, opened(engine, **settings):
            pass
        assert "s3cret" not in str(caught.value)
