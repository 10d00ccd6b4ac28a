"""Delta and Iceberg tables, on disk and on an S3 mock."""

import json
from datetime import date

import polars as pl
import pytest
from deltalake import DeltaTable, Field, write_deltalake
from pyiceberg.types import StringType

import tan_pipelines as tan
from tests.sources.lakes import iceberg_table
from tests.support import churn, contents, read_scores

ROWS = churn()
EXPECTED = tan.fit(ROWS, "churned", key="id")


def check_lake_table(source, delete_pro_rows, tmp_path):
    def retrain():
        return tan.train(source, "churned", tmp_path / "m", key="id")

    retrain()
    assert contents(tan.load(tmp_path / "m")) == contents(EXPECTED)
    recent = tan.fit(
        source, "churned", date_column="joined", since="2021-01-01", where="tenure > 5"
    )
    assert recent.summary()["rows"] == len(
        ROWS.filter(pl.col("joined") >= date(2021, 1, 1), pl.col("tenure") > 5)
    )
    assert len(tan.score(source, tmp_path / "m", tmp_path / "s")["scored"]) == 3
    delete_pro_rows("plan = 'pro' AND id > 700")
    report = retrain()
    assert (
        report["partitions_counted"]
        == tan.score(source, tmp_path / "m", tmp_path / "s")["scored"]
        == ["plan=pro"]
    )
    assert report["rows"] == 1500 - len(ROWS.filter(pl.col("id") > 700, plan="pro"))


@pytest.mark.parametrize("on_s3", [False, True])
def test_delta(on_s3, tmp_path, request):
    path = f"{request.getfixturevalue('bucket')}/d" if on_s3 else str(tmp_path / "d")
    options = {"AWS_ALLOW_HTTP": "true"} if on_s3 else None
    write_deltalake(path, ROWS.to_arrow(), partition_by=["plan"], storage_options=options)
    check_lake_table(path, DeltaTable(path, storage_options=options).delete, tmp_path)


@pytest.mark.parametrize("on_s3", [False, True])
def test_iceberg(on_s3, tmp_path, request):
    table = iceberg_table(ROWS, tmp_path, request.getfixturevalue("bucket") if on_s3 else None)
    check_lake_table(table.location(), table.delete, tmp_path)


MAPPED = {"delta.columnMapping.mode": "name"}


def delta_table(folder, rows=ROWS, by=("plan",), **options):
    write_deltalake(folder, rows.to_arrow(), partition_by=list(by), **options)
    return DeltaTable(folder)


def rows_read(source):
    return tan.fit(source, "churned", key="id").summary()["rows"]


def test_delta_with_column_mapping(tmp_path):
    table = delta_table(tmp_path / "d", configuration=MAPPED)
    check_lake_table(str(tmp_path / "d"), table.delete, tmp_path)


@pytest.mark.parametrize("configuration", [None, MAPPED])
@pytest.mark.parametrize(
    "values",
    [
        ["it's", "a/b c", None],
        [True, False, None],
        [1, -2, 3],
        [date(2020, 1, d) for d in (1, 2, 3)],
    ],
    ids=["text", "flags", "numbers", "dates"],
)
def test_delta_partition_values(values, configuration, tmp_path):
    rows = ROWS.with_columns(pl.Series("My key", values * 500))
    delta_table(tmp_path / "d", rows, ["My key"], configuration=configuration)
    assert rows_read(tmp_path / "d") == 1500


@pytest.mark.parametrize("kind", ["delta", "mapped", "iceberg"])
def test_a_folder_or_glob_inside_a_table_reads_only_current_rows(kind, tmp_path):
    if kind == "iceberg":
        table = iceberg_table(ROWS, tmp_path / "lake")
        data = f"{table.location()}/data"
    else:
        data = tmp_path / "lake" / "d"
        table = delta_table(data, configuration=MAPPED if kind == "mapped" else None)
    table.delete("id > 700")
    left = ROWS.filter(pl.col("id") <= 700)
    assert rows_read(f"{data}/plan=pro") == len(left.filter(plan="pro"))
    assert rows_read(f"{data}/plan=p*/*.parquet") == len(left.filter(pl.col("plan") != "basic"))
    assert rows_read(f"{data}/**/*.parquet") == len(left)
    with pytest.raises(tan.TanError, match="no current rows"):
        rows_read(f"{data}/plan=gone")
    with pytest.raises(tan.TanError, match="name the table itself"):
        rows_read(f"{tmp_path}/lake/**/*.parquet")

    job = tmp_path / "m", tmp_path / "s"
    tan.train(data, "churned", job[0], key="id")
    assert len(tan.score(data, *job)["scored"]) == 3
    report = tan.score(f"{data}/plan=pro", *job, prune=True)
    assert report["scored"] == [] and len(read_scores(job[1])) == len(left)


def test_a_glob_that_splits_a_partition_is_refused(tmp_path):
    first = delta_table(tmp_path / "d").file_uris()[0]
    delta_table(tmp_path / "d", mode="append")
    with pytest.raises(tan.TanError, match="only some files"):
        rows_read(f"{first}*")


def test_an_iceberg_table_that_was_dropped_and_made_again(tmp_path):
    old = iceberg_table(ROWS, tmp_path)
    for _ in range(3):
        old.append(ROWS.to_arrow())
    assert rows_read(old.location()) == 6000
    old.catalog.drop_table("sales.rows")
    new = iceberg_table(ROWS.head(900), tmp_path)
    assert new.location() == old.location() and rows_read(new.location()) == 900
    assert rows_read(old.metadata_location) == 6000


@pytest.mark.parametrize("change", ["added", "replaced"])
def test_iceberg_partitions_keep_their_names_when_the_spec_changes(change, tmp_path):
    table = iceberg_table(ROWS, tmp_path)
    job = table.location(), tmp_path / "m", tmp_path / "s"
    tan.train(job[0], "churned", job[1], key="id")
    tan.score(*job)
    with table.update_spec() as spec:
        spec.add_identity("region")
        if change == "replaced":
            spec.remove_field("plan")
    assert tan.score(*job)["scored"] == []
    rows = pl.concat([ROWS, churn(seed=1).filter(pl.col("plan") != "basic")])
    table.append(rows[1500:].to_arrow())
    assert tan.score(*job)["scored"] == ["plan=plus", "plan=pro"]
    table.overwrite(rows.to_arrow())  # no file of the first spec is left
    assert tan.score(*job)["scored"] == []
    assert sorted(read_scores(job[2])["id"]) == sorted(rows["id"])


class DeltaColumns:
    """Changes the columns of a table with column mapping, as ALTER TABLE does."""

    def __init__(self, folder):
        self.source = folder / "d"
        delta_table(self.source, configuration=MAPPED)

    def add(self, name):
        DeltaTable(self.source).alter.add_columns([Field(name, "string")])

    def drop(self, name):
        DeltaTable(self.source).alter.drop_columns(name)

    def rename(self, old, new):
        """deltalake has no call for this, so the commit is written here."""
        commits = sorted((self.source / "_delta_log").glob("*.json"))
        lines = [line for commit in commits for line in commit.read_text().splitlines()]
        action = json.loads([line for line in lines if line.startswith('{"metaData"')][-1])
        schema = action["metaData"]["schemaString"]
        action["metaData"]["schemaString"] = schema.replace(f'"name":"{old}"', f'"name":"{new}"')
        commits[0].with_name(f"{len(commits):020}.json").write_text(json.dumps(action))


class IcebergColumns:
    def __init__(self, folder):
        self.table = iceberg_table(ROWS, folder)
        self.source = self.table.location()

    def add(self, name):
        self.table.update_schema().add_column(name, StringType()).commit()

    def drop(self, name):
        self.table.update_schema().delete_column(name).commit()

    def rename(self, old, new):
        self.table.update_schema().rename_column(old, new).commit()


@pytest.mark.parametrize("keys", [{"key": "id"}, {"exclude": "id"}], ids=["key", "no key"])
@pytest.mark.parametrize("lake", [DeltaColumns, IcebergColumns])
def test_gated_retraining_survives_changed_columns(lake, keys, tmp_path):
    table, model = lake(tmp_path), tmp_path / "m"
    columns = {"joined"}  # that the model is to use while the table has them

    def retrain(**more):
        if "joined" in columns:
            more["include"] = "joined"
        report = tan.train(table.source, "churned", model, min_auc=0.6, **keys, **more)
        assert report["gates"] and tan.load(model).version == report["version"]
        assert tan.audit(model, table.source)["passed"]
        return {variable.name for variable in tan.load(model).trained.model.schema.variables}

    assert {"joined", "spend"} < retrain()
    tan.score(table.source, model, tmp_path / "s")
    table.add("note")
    assert tan.audit(model, table.source)["passed"]
    assert tan.score(table.source, model, tmp_path / "s")["scored"] == []
    retrain()
    table.drop("joined")
    with pytest.raises(tan.TanError, match="joined"):
        tan.score(table.source, model, tmp_path / "after the drop")
    columns.clear()
    assert "joined" not in retrain()
    table.rename("spend", "outlay")
    renamed = tan.score(table.source, model, tmp_path / "renamed", rename={"spend": "outlay"})
    assert renamed["rows"] == 1500
    assert {"outlay", "spend"} & retrain(rename={"spend": "outlay"}) == {"outlay"}


@pytest.mark.parametrize("lake", [DeltaColumns, IcebergColumns])
def test_a_column_that_was_dropped_and_added_again_is_empty(lake, tmp_path):
    table = lake(tmp_path)
    table.drop("region")
    table.add("region")
    emptied = ROWS.with_columns(region=pl.lit(None, pl.String))
    expected = tan.fit(emptied, "churned", key="id")
    assert contents(tan.fit(table.source, "churned", key="id")) == contents(expected)


def test_compaction_and_an_unrelated_column_cause_no_rescoring(tmp_path):
    job = tmp_path / "d", tmp_path / "m", tmp_path / "s"
    for start in (0, 500, 1000):
        table = delta_table(job[0], ROWS.slice(start, 500), mode="append")
    tan.train(job[0], "churned", job[1], key="id")
    assert len(tan.score(*job)["scored"]) == 3
    assert table.optimize.compact()["numFilesRemoved"] == 9
    assert tan.score(*job)["scored"] == []
    noted = ROWS.reverse().with_columns(note=pl.lit("new"))
    delta_table(job[0], noted, mode="overwrite", schema_mode="overwrite")
    assert tan.score(*job)["scored"] == []
    assert tan.audit(job[1], job[0])["passed"]
