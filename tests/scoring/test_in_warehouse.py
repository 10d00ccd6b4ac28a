"""Scoring as SQL in the source's database, against local scoring of the same rows."""

import hashlib
import json
import re
import uuid
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import count

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.databases import lease
from tan_pipelines.databases.base import Transaction
from tan_pipelines.databases.connected import Connected
from tan_pipelines.databases.schemes import find_database
from tan_pipelines.scoring.outputs.table import ScoreTable
from tests.databases.publishing import Killed, before_each_statement, killing_at
from tests.engines import WAREHOUSES
from tests.support import assert_close, churn, cli, cli_json, refused, with_unseen

INPUTS = ["plan", "region", "tenure", "spend", "joined"]
ENDINGS = ["", "_partitions", "_history", "_history_partitions"]


def on(*names):
    return pytest.mark.parametrize("warehouse", names, indirect=True)


# Each statement takes Spark a good part of a second, so it gets the short cases only.
quick = on(*(name for name in WAREHOUSES if name != "spark"))
one_engine = on("duckdb")


def days(*numbers, rows=60):
    return pl.concat(churn(rows, day).with_columns(day=day) for day in numbers)


def changed(rows, day, **columns):
    """With other values in one day's rows."""
    return rows.with_columns(
        pl.when(pl.col("day") == day).then(value).otherwise(name).alias(name)
        for name, value in columns.items()
    )


class Shop:
    """A table of rows, a model folder and a table of scores."""

    def __init__(self, warehouse, model):
        self.warehouse, self.model = warehouse, model
        self.options = {"table": "active", "partition_by": "day", "in_warehouse": True}

    def load(self, rows):
        self.warehouse.load("active", rows, "replace")

    def score(self, **options):
        url = self.warehouse.url
        return tan.score(url, self.model, url, **self.options | options)

    def statuses(self, **options):
        url = self.warehouse.url
        report = tan.verify(url, self.model, url, **self.options | options)
        return [partition["status"] for partition in report["partitions"]]

    def arguments(self):
        url = self.warehouse.url
        return [url, "--table", "active", "--model", self.model, "--out", url, "--in-warehouse"]

    def table(self, name="scores"):
        """Snowflake has tan's own tables in capitals, so that they need no quotes."""
        own = self.warehouse.quote(name) if name == "active" else name
        return self.warehouse.run(f"SELECT * FROM {own}")

    def records(self, name="scores"):
        rows = self.table(f"{name}_partitions").sort("source_partition").to_dicts()
        return [row | json.loads(row["tan_record"]) for row in rows]

    def tables(self):
        return {name.lower() for name in find_database(self.warehouse.url).table_names()}

    def edit_a_score(self, day):
        quote = self.warehouse.quote
        rows = self.table()
        first = rows.filter(day=day)["id"].min()
        if self.warehouse.name == "clickhouse":
            change = (
                "ALTER TABLE scores UPDATE p_yes = 0.5 WHERE id = {} SETTINGS mutations_sync = 1"
            )
        else:
            change = f"UPDATE scores SET {quote('p_yes')} = 0.5 WHERE {quote('id')} = {{}}"
        self.warehouse.run(change.format(first))


@pytest.fixture
def shop(warehouse, model):
    return Shop(warehouse, model)


def assert_as_local(shop, rows, folder, keys=("id",), **options):
    """The scores and the drift in their records are those of a local run on the same rows."""
    tan.score(rows, shop.model, folder / "local", key=list(keys), **options)
    local = pl.read_parquet(folder / "local" / "tan-scores.parquet")
    probabilities = [name for name in local.columns if name.startswith("p_")]
    order = [*keys, *probabilities]
    local, scores = local.sort(order), shop.table().sort(order)
    assert scores.columns[: local.width] == local.columns
    assert set(scores.columns[local.width :]) <= {"day", "source_partition", "tan_slot"}
    assert_close(scores[probabilities], local[probabilities], 1e-6)
    assert scores.select(*keys, "prediction").rows() == local.select(*keys, "prediction").rows()
    [expected] = pl.read_parquet(folder / "local.records" / "partitions.parquet").to_dicts()
    [record] = shop.records()
    assert record["features"] == json.loads(expected["tan_record"])["features"]
    for name in ("rows", "repeated_keys", "score_psi", "max_psi", "max_unseen_rate"):
        assert record[name] == expected[name], name
    return record


def drifted(rows=600):
    """With unseen values, nulls that have a level and nulls that have none, and repeated keys."""
    frame = with_unseen(churn(rows, 3), ["plan", "region"], 0.2).with_columns(
        pl.col("id") // 2, pl.col("spend") + 25, day=1
    )
    is_hidden = pl.int_range(pl.len()) % 9 == 0
    return frame.with_columns(
        pl.when(~is_hidden).then("plan"), pl.when(~is_hidden).then(pl.col("tenure") // 3)
    )


def test_scores_and_records_are_those_of_local_scoring(shop, tmp_path):
    shop.load(drifted())
    report = shop.score()
    assert (report["rows"], report["scored"]) == (600, ["day=1"])
    record = assert_as_local(shop, drifted(), tmp_path)
    assert record["repeated_keys"] == 300
    assert record["score_psi"] > 0 and record["max_psi"] > 0 and record["max_unseen_rate"] > 0
    assert record["in_warehouse"] and record["digests"] is None
    assert shop.tables() == {"active", "scores", "scores_partitions"}


@quick
@pytest.mark.parametrize("kind", ["nb", "tan", "aode"])
def test_other_kinds_and_numbered_classes_without_keys(shop, tmp_path, kind):
    rows = churn().with_columns(band=pl.col("tenure") // 20 + (pl.col("plan") == "pro"))
    shop.model = tmp_path / "bands"
    tan.train(rows["band", "plan", "region", "spend"], "band", shop.model, kind=kind)
    shop.load(drifted(200))
    shop.score(partition_by=[])
    assert assert_as_local(shop, drifted(200), tmp_path, keys=())["repeated_keys"] is None
    assert shop.score(partition_by=[])["up_to_date"] == [""]
    assert shop.statuses(partition_by=[]) == shop.statuses(partition_by=[], in_warehouse=False)
    assert shop.statuses(partition_by=[]) == ["verified"]


def test_awkward_names_and_values_stay_text(shop, tmp_path):
    values = [
        "it's",
        'say "x"',
        "back\\slash",
        "'); DROP TABLE active; --",
        "${x} {0} %s ?",
        "日本|,",
    ]
    random = np.random.default_rng(0)
    picks = random.integers(0, len(values), 120)
    rows = pl.DataFrame(
        {
            "prediction": [f"{values[pick]}{row}" for row, pick in enumerate(picks)],
            'a"b`c ${x}': [values[pick] for pick in picks],
            "tan_inputs": picks + random.normal(size=120),
            "term": random.choice(values, 120),
            "y": np.where(picks + random.normal(size=120) > 3, "o'clock", 'n"o'),
            "day": values[3],
        }
    )
    shop.model = tmp_path / "awkward"
    tan.train(rows.drop("day"), "y", shop.model, kind="tan", key=["prediction"])
    shop.load(rows)
    shop.score(key=["prediction", "term"])
    scores = shop.table().sort("key_prediction")
    rows = rows.sort("prediction")
    assert (
        scores["key_prediction", "term", "day"].rows() == rows["prediction", "term", "day"].rows()
    )
    expected = tan.load(shop.model).predict_proba(rows)
    assert_close(scores["p_o'clock"], expected["p_o'clock"], 1e-6)
    assert shop.statuses() == ["verified"]


@quick
def test_keys_of_any_type_arrive_unchanged(shop):
    rows = days(1, rows=4).with_columns(
        big=pl.Series([2**62 + 1, 2**62 + 2, -1, None]),
        code=pl.Series(["007", "7", " 7", ""]),
        amount=pl.Series(
            [Decimal("1.50"), Decimal(2), None, Decimal("-0.01")], dtype=pl.Decimal(9, 2)
        ),
        real=pl.Series([0.1, 1e300, 2.0, None]),
        flag=pl.Series([True, False, None, True]),
        born=pl.Series([date(2000, 2, 29)] * 4),
        seen=pl.Series([datetime(2026, 1, 1, 0, 0, 0, micros) for micros in range(4)]),
    )
    keys = ["id", "big", "code", "amount", "real", "flag", "born", "seen"]
    shop.load(rows)
    shop.score(key=keys)
    assert shop.table().sort("id")[keys].rows() == shop.table("active").sort("id")[keys].rows()
    assert shop.statuses() == shop.statuses(in_warehouse=False) == ["verified"]
    shop.score(key="code", force=True)
    assert shop.records()[0]["repeated_keys"] == 0


@on("duckdb", "postgres", "clickhouse")
def test_uuid_keys_stay_uuids_in_both_modes(shop):
    rows = days(1, 2, rows=3)
    ids = [str(uuid.UUID(int=7**number)) for number in range(6)]
    shop.load(rows.with_columns(id=pl.Series(ids)))
    query = f"SELECT CAST(t.id AS UUID) AS id, day, {', '.join(INPUTS)} FROM active AS t"
    shop.options |= {"table": None, "query": query}
    shop.score(until=1)
    shop.score(in_warehouse=False)
    stored = shop.warehouse.run("SELECT CAST(id AS text) AS key FROM scores")
    assert sorted(stored["key"]) == sorted(ids)
    assert shop.statuses() == shop.statuses(in_warehouse=False) == ["verified"] * 2


@quick
def test_rename_where_query_and_windows(shop):
    quote = shop.warehouse.quote
    rows = days(1, 2, 3)
    shop.load(rows.rename({"plan": "tariff", "id": "customer"}))
    shop.options |= {
        "rename": {"plan": "tariff", "customer": "id"},
        "where": f"{quote('tenure')} > 9",
    }
    assert shop.score(since=2)["scored"] == ["day=2", "day=3"]
    chosen = rows.filter(pl.col("tenure") > 9, pl.col("day") > 1).sort("id")
    scores = shop.table().sort("id")
    assert scores["id", "day"].rows() == chosen["id", "day"].rows()
    assert_close(scores["p_yes"], tan.load(shop.model).predict_proba(chosen)["p_yes"], 1e-6)
    assert shop.statuses(where=f"{quote('tenure')} > 30") == ["verified"] * 2
    with pytest.raises(tan.TanError, match="set force"):
        shop.score(where=None)
    query = f"SELECT * FROM {quote('active')} WHERE {quote('day')} = 1 -- the first"
    report = shop.score(table=None, query=query, partition_by=[], out_table="first")
    assert report["rows"] == len(rows.filter(pl.col("tenure") > 9, day=1))
    with pytest.raises(tan.TanError, match="holds no rows"):
        shop.score(where="1 = 0", partition_by=[], out_table="none")
    assert "none" not in shop.tables()


@quick
@pytest.mark.parametrize(
    ("broken", "limit", "error", "message"),
    [
        ({"plan": pl.lit("B1")}, {}, tan.TanError, "day=2: 100% of column 'plan' is values never"),
        ({"tenure": pl.lit(None)}, {}, tan.TanError, "day=2: 100% of column 'tenure' is null"),
        ({"tenure": pl.lit(1)}, {"max_psi": 1}, tan.CheckFailed, "day=2: PSI of tenure"),
        ({"tenure": pl.lit(1)}, {"max_score_psi": 0.5}, tan.CheckFailed, "day=2: score PSI"),
    ],
)
def test_a_stopped_partition_keeps_its_old_scores(shop, broken, limit, error, message):
    shop.load(days(2))
    shop.score()
    before = shop.table().sort("id")
    shop.load(changed(days(2, 3), 2, **broken))
    with pytest.raises(error, match=message):
        shop.score(**limit)
    assert shop.table().filter(day=2).sort("id").equals(before)
    assert len(shop.table()) == 120
    assert shop.tables() == {"active", "scores", "scores_partitions"}


def retrain_with_a_new_class(shop):
    rows = churn().with_columns(
        churned=pl.when(pl.col("tenure") > 50).then(pl.lit("vip")).otherwise("churned")
    )
    return tan.train(rows, "churned", shop.model, key="id", kind="nb")["version"]


@quick
def test_a_tables_life(shop):
    rows = days(1, 2, 3)
    shop.load(rows)
    first = shop.score()["version"]
    served = shop.table().sort("id")
    assert shop.score()["scored"] == []
    second = retrain_with_a_new_class(shop)
    # A late label, a new column and wider types change no key or input; a cent does.
    rows = changed(days(1, 2, 3, 4), 1, churned=pl.lit("yes"))
    rows = changed(rows, 2, spend=pl.col("spend") + 0.001)
    rows = rows.with_columns(pl.col("tenure").cast(pl.Float64), note=pl.lit("new"))
    shop.load(rows)
    report = shop.score()
    assert report["scored"] == ["day=2", "day=4"]
    assert report["replaced"] == {"day=2": "inputs changed"}
    assert [record["model_version"] for record in shop.records()] == [first, second] * 2
    kept = shop.table().filter(pl.col("day") % 2 == 1).sort("id")
    assert kept[served.columns].equals(served.filter(pl.col("day") != 2))
    assert kept["p_vip"].null_count() == len(kept)
    history = shop.table("scores_history").sort("id")
    assert history["id", "p_yes"].equals(served.filter(day=2)["id", "p_yes"])
    assert shop.statuses() == shop.statuses(in_warehouse=False) == ["verified"] * 4
    url = shop.warehouse.url
    watched = tan.monitor(url, "churned", url, table="active")["results"]
    assert [(each["is_current"], each["coverage"]) for each in watched].count((True, 1)) == 4
    shop.load(rows.filter(pl.col("day") != 3))
    report = shop.score(prune=True, rescore=True)
    assert (report["pruned"], report["replaced"]) == (["day=3"], {"day=1": "other version"})
    assert shop.table()["model_version"].to_list() == [second] * 180


@pytest.mark.parametrize("first_in_warehouse", [False, True])
def test_switching_modes_rescores_just_what_changed(shop, first_in_warehouse):
    if shop.warehouse.name == "spark" and first_in_warehouse:
        pytest.skip("the other direction runs all of Spark's SQL")
    shop.load(days(1, 2))
    first = shop.score(in_warehouse=first_in_warehouse)["version"]
    second = retrain_with_a_new_class(shop)
    rows = changed(days(1, 2), 1, churned=pl.lit("yes"))
    shop.load(changed(rows, 2, tenure=59 - pl.col("tenure")))
    report = shop.score(in_warehouse=not first_in_warehouse)
    assert (report["up_to_date"], report["replaced"]) == (["day=1"], {"day=2": "inputs changed"})
    assert [record["model_version"] for record in shop.records()] == [first, second]
    assert shop.records()[0]["warehouse_digests"]
    if shop.warehouse.name != "spark":
        # Both kinds of run now notice even what moves no score.
        shop.load(changed(rows.filter(day=1), 1, spend=pl.col("spend") + 1e-9))
        for in_warehouse in (False, True):
            planned = shop.score(in_warehouse=in_warehouse, dry_run=True)["dry_run"]
            assert planned["to_score"] == {"day=1": "inputs changed"}


@quick
@pytest.mark.parametrize("in_warehouse", [False, True])
def test_verify_tells_altered_scores_from_changed_inputs(shop, in_warehouse):
    shop.load(days(1, 2, 3, 4))
    shop.score()
    shop.edit_a_score(day=1)
    rows = days(1, 2, 3).with_columns(churned=pl.lit("no"))
    shop.load(changed(rows, 2, tenure=59 - pl.col("tenure")))
    expected = ["scores altered", "inputs changed", "verified", "inputs gone"]
    assert shop.statuses(in_warehouse=in_warehouse) == expected


@one_engine
def test_local_scores_are_verified_in_the_warehouse(shop):
    shop.load(days(1, 2, 3))
    shop.score(in_warehouse=False)
    shop.edit_a_score(day=1)
    shop.load(changed(days(1, 2, 3), 2, tenure=59 - pl.col("tenure")))
    assert shop.statuses() == ["scores altered", "differs", "verified"]
    assert shop.statuses(in_warehouse=False) == ["scores altered", "inputs changed", "verified"]
    report = cli_json("verify", *shop.arguments(), "--partition-by", "day", status=3)
    assert (report["partitions"][0]["differing"], report["partitions"][0]["examples"]) == (1, [])


@on("duckdb", "postgres")
def test_digests_outlast_a_widened_key(shop):
    shop.load(days(1))
    shop.score()
    rows = days(1, 2).with_columns(pl.col("id").cast(pl.String))
    shop.load(changed(rows, 2, id="C-" + pl.col("id")))
    assert shop.score()["scored"] == ["day=2"]
    assert shop.table()["id"].dtype == pl.String
    assert shop.statuses() == ["verified"] * 2


@quick
def test_digests_never_change(shop, tmp_path):
    """Stored records hold them. The texts are spelled out here, apart from tan's SQL."""
    shop.model = tmp_path / "small"
    version = tan.train(
        churn()["id", "plan", "spend", "churned"], "churned", shop.model, key="id", kind="nb"
    )["version"]
    shop.load(pl.DataFrame({"id": [7, 8], "plan": [" a|b", None], "spend": [2.5, None], "day": 1}))
    shop.score()

    def digest(texts):
        hashes = [hashlib.md5(text.encode()).hexdigest() for text in texts]
        if shop.warehouse.name == "snowflake":
            return sum(int(h[:18].translate(str.maketrans("abcdef", "012345"))) for h in hashes)
        return sum(int(h[:15], 16) for h in hashes)

    scores = [
        f"{row['id']}|,{row['prediction']}|,{version}|,"
        f"p_no={int(row['p_no'] * 1e15)}|,p_yes={int(row['p_yes'] * 1e15)}|,"
        for row in shop.table().to_dicts()
    ]
    assert shop.records()[0]["warehouse_digests"] == {
        "engine": shop.warehouse.name,
        "keys": digest(["7|,", "8|,"]),
        "inputs": digest(["7|,a|+b|,2.5|,", "8|,|-|-"]),
        "scores": digest(scores),
    }


@one_engine
def test_scores_stay_when_their_source_moves_to_files(shop, tmp_path):
    shop.load(days(1, 2))
    shop.score()
    days(1, 2).with_columns(churned=pl.lit("no")).write_parquet(tmp_path / "in", partition_by="day")
    report = tan.score(tmp_path / "in", shop.model, shop.warehouse.url)
    assert report["up_to_date"] == ["day=1", "day=2"]
    assert tan.verify(tmp_path / "in", shop.model, shop.warehouse.url)["passed"]


@one_engine
@pytest.mark.parametrize("first_in_warehouse", [False, True])
def test_deleted_scores_come_back_by_their_own_version(shop, first_in_warehouse):
    shop.load(days(1))
    shop.score(in_warehouse=first_in_warehouse)
    served = shop.table().sort("id")
    retrain_with_a_new_class(shop)
    shop.warehouse.run("DELETE FROM scores WHERE id % 2 = 0")
    shop.warehouse.load("other", days(2).with_columns(day=1))
    with pytest.raises(tan.TanError, match="set force"):
        shop.score(table="other")
    shop.load(days(1).drop("churned"))
    assert shop.score()["replaced"] == {"day=1": "damaged"}
    assert_close(shop.table().sort("id")["p_yes"], served["p_yes"])


@one_engine
@pytest.mark.parametrize("first_in_warehouse", [False, True])
def test_a_dropped_column_is_no_change(shop, first_in_warehouse):
    shop.load(days(1))
    shop.score(in_warehouse=first_in_warehouse)
    shop.load(days(1).drop("tenure"))
    assert shop.score()["up_to_date"] == ["day=1"]
    shop.load(days(1, 2).drop("tenure"))
    with pytest.raises(tan.TanError, match=r"day=2: .*tenure"):
        shop.score()


@one_engine
def test_a_tie_that_rounding_decides_is_no_difference(shop, tmp_path):
    shop.model = tmp_path / "even"
    rows = pl.DataFrame({"id": range(40), "x": ["a", "b"] * 20, "y": ["u", "u", "v", "v"] * 10})
    tan.train(rows, "y", shop.model, key="id", kind="nb")
    shop.load(rows.with_columns(day=1))
    shop.score(in_warehouse=False)
    shop.warehouse.run("UPDATE scores SET prediction = 'v'")
    assert shop.statuses() == ["verified"]
    assert shop.statuses(in_warehouse=False) == ["scores altered"]  # which the digest shows


@one_engine
def test_a_wrong_prediction_is_a_difference(shop):
    shop.load(days(1))
    shop.score(in_warehouse=False)
    shop.warehouse.run("UPDATE scores SET prediction = 'yes'")
    assert shop.statuses() == ["scores altered"]


@one_engine
def test_what_cannot_run_there_is_refused_before_anything_is_written(shop, tmp_path):
    shop.load(days(1).with_columns(remark=pl.lit("some words")))
    days(1).write_parquet(tmp_path / "rows.parquet")
    url, model = shop.warehouse.url, ["--model", shop.model, "--in-warehouse"]
    before = set(tmp_path.rglob("*"))
    assert "reasons" in refused("score", *shop.arguments(), "--reasons", 2)
    assert "not files" in refused("score", tmp_path / "rows.parquet", *model, "--out", url)
    for out in ("folder", "other.duckdb"):
        assert "source's database" in refused("score", url, *model, "--out", tmp_path / out)
    assert set(tmp_path.rglob("*")) == before
    rows = churn().with_columns(remark=pl.col("plan") + " and " + pl.col("churned"))
    tan.train(rows, "churned", shop.model, key="id", text=["remark"])
    assert "text in 'remark'" in refused("score", *shop.arguments())
    assert shop.tables() == {"active"}


def test_other_databases_are_refused(sqlite, model):
    shop = Shop(sqlite, model)
    shop.load(days(1))
    assert "sqlite" in refused("score", *shop.arguments()).replace(sqlite.url, "").lower()
    assert shop.tables() == {"active"}


@quick
def test_a_dry_run_prints_sql_that_runs_and_writes_nothing(shop):
    shop.load(days(1, 2))
    log = {path: path.read_bytes() for path in shop.model.rglob("*") if path.is_file()}
    arguments = ["score", *shop.arguments(), "--partition-by", "day", "--dry-run"]
    planned = cli_json(*arguments)["dry_run"]
    assert planned["to_score"] == {"day=1": "new", "day=2": "new"}
    assert len(shop.warehouse.run(planned["statements"][0])) == 60
    text = cli(*arguments).stdout
    assert "day=1 (new), day=2 (new)" in text and planned["statements"][1] in text
    assert shop.tables() == {"active"}
    assert log == {path: path.read_bytes() for path in shop.model.rglob("*") if path.is_file()}


def test_a_local_dry_run_writes_nothing(model, tmp_path):
    days(1, 2).write_parquet(tmp_path / "in", partition_by="day")
    before = set(tmp_path.rglob("*"))
    for out in ("out", "out.duckdb"):
        report = tan.score(tmp_path / "in", model, tmp_path / out, dry_run=True)
        assert (len(report["dry_run"]["to_score"]), report["scored"]) == (2, [])
    assert set(tmp_path.rglob("*")) == before


@on("clickhouse", "snowflake")
def test_rows_that_change_after_their_stamp_was_taken_are_not_published(shop, monkeypatch):
    """Were they changed back, the stamp would vouch for scores of other rows."""
    shop.load(days(1))
    replace_from = ScoreTable.replace_from

    def meanwhile(output, *arguments):
        table, tenure = map(shop.warehouse.quote, ("active", "tenure"))
        if shop.warehouse.name == "clickhouse":
            output.database.run(
                "ALTER TABLE active UPDATE tenure = 0 WHERE 1 SETTINGS mutations_sync = 1"
            )
        else:
            shop.warehouse.run(f"UPDATE {table} SET {tenure} = 0")
        return replace_from(output, *arguments)

    monkeypatch.setattr(ScoreTable, "replace_from", meanwhile)
    with pytest.raises(tan.TanError, match="changed while"):
        shop.score()
    assert shop.tables() == {"active"}


@quick
def test_a_killed_run_leaves_whole_partitions(shop, monkeypatch):
    monkeypatch.setattr(lease, "_has_run_out", lambda since: True)
    monkeypatch.setattr(lease, "LOOKS", 60_000)
    shop.load(days(1, 2, rows=9))
    shop.score()
    old = sorted(days(1, rows=9)["id"]), sorted(days(2, rows=9)["id"])
    for number in count(0, 7):
        rows = days(1, 2, rows=9).with_columns(pl.col("id") + 100 * (number + 1))
        shop.load(rows)
        has_ended = False
        with suppress(Killed), killing_at(number):
            has_ended = shop.score()
        new = sorted(rows.filter(day=1)["id"]), sorted(rows.filter(day=2)["id"])
        scores = shop.table()
        for day in (1, 2):
            assert sorted(scores.filter(day=day)["id"]) in (old[day - 1], new[day - 1])
        shop.score()
        assert sorted(shop.table()["id"]) == sorted(rows["id"])
        old = new
        if has_ended:
            break
    assert number and shop.statuses() == ["verified"] * 2
    assert shop.tables() == {"active", *(f"scores{end}" for end in ENDINGS)}


def bytes_fetched(monkeypatch, url, work):
    """Of every result of every query, by either of the ways in which tan asks."""
    database = type(find_database(url))
    sizes = []

    def counted_stream(stream):
        def counted(*arguments):
            for batch in stream(*arguments):
                sizes.append(len(repr(batch.to_pylist())))
                yield batch

        return counted

    def counted_rows(*arguments, rows=Transaction.rows):
        found = rows(*arguments)
        sizes.append(len(repr(found)))
        return found

    with monkeypatch.context() as patch:
        name = "fetch" if issubclass(database, Connected) else "stream"
        patch.setattr(database, name, counted_stream(getattr(database, name)))
        patch.setattr(Transaction, "rows", counted_rows)
        work()
    return sum(sizes)


@quick
def test_bytes_fetched_do_not_grow_with_the_rows(shop, monkeypatch):
    """Over new scores, a local run's scores that are taken over, and their verification."""
    fetched = {}
    for rows in (500, 10_000):
        shop.options["out_table"] = f"scores_{rows}"
        shop.load(days(1, rows=rows))
        local = bytes_fetched(
            monkeypatch, shop.warehouse.url, lambda: shop.score(in_warehouse=False)
        )
        shop.load(days(1, 2, rows=rows).drop("churned"))
        work = lambda: (shop.score(), shop.statuses())  # noqa: E731
        fetched[rows] = bytes_fetched(monkeypatch, shop.warehouse.url, work)
    assert fetched[10_000] < 1.1 * fetched[500]
    assert fetched[10_000] < local / 10


@one_engine
def test_scans_of_the_source(shop):
    def scans():
        statements = []
        with before_each_statement(statements.append):
            shop.score()
        scanning = [sql for sql in statements if not sql.endswith("LIMIT 0")]
        return sum(len(re.findall('FROM "active"', sql)) for sql in scanning)

    shop.load(days(1, 2, 3))
    assert scans() == 1 + 3  # the listing, and each new partition
    assert scans() == 1
    shop.load(changed(changed(days(1, 2, 3), 1, churned=pl.lit("no")), 2, tenure=pl.lit(3)))
    assert scans() == 1 + 1 + 2
