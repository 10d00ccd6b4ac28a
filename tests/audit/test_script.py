"""The audit that needs no tan."""

import uuid
from datetime import date
from pathlib import Path

import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.kinds import KINDS
from tan_pipelines.runtime.sql_files import list_sql
from tests.audit.prompts import dialect_of, run_script
from tests.audit.test_checks import ALTERATIONS, FIRST, alter, changed, stored  # noqa: F401
from tests.engines import ENGINES, WAREHOUSES, by_name
from tests.support import churn, cli, cli_json, refused

# Spark takes seconds for each check, so it has one test, which covers the most.
light = pytest.fixture(params=[name for name in ENGINES if name != "spark"], name="light")(by_name)

ROWS = churn(600).with_columns(
    month=pl.date(2024, 1 + pl.col("id") % 3, 1), share=(pl.col("id") % 4) / 3
)
AWKWARD = [
    "it's",
    'a "b"',
    "\\! echo hi",
    "x\n\\q",
    ":name :'name'",
    "a\\",
    "; DROP TABLE t; --",
    "%s ${x} {0}",
    "é",
    "e",
    "表",
    "\x1b[1mbold",
]


def export(model, engine, *flags):
    flags = ["--format", "audit-sql", "--dialect", dialect_of(engine), *flags]
    return cli("export", "--model", model, *flags).stdout


def fresh_schema():
    """MariaDB's schemas outlive a test."""
    return f"audit_{uuid.uuid4().hex}"


def within(engine, schema, name):
    return f"{schema}_{name}" if engine.name == "sqlite" else f"{schema}.{name}"


def failing(engine, schema):
    summary = engine.run(f"SELECT * FROM {within(engine, schema, 'audit_summary')}")
    return {name for name, offending in summary.rows() if offending}


def offending(engine, schema, check):
    return engine.run(f"SELECT * FROM {within(engine, schema, f'check_{check}')}")


def from_files(tmp_path, engine, rows=ROWS, **options):
    """A model of rows that the engine has too, as `t`."""
    engine.load("t", rows)
    rows.write_parquet(tmp_path / "t.parquet")
    tan.train(tmp_path / "t.parquet", "churned", tmp_path / "m", **options)
    return tmp_path / "m"


def test_an_altered_count_and_an_altered_row_are_found(engine, tmp_path):
    rows = ROWS.drop("joined")
    engine.load("t", rows)
    holdout = {"holdout": 0.2} if engine.name in WAREHOUSES else {}
    options = {"key": "id", "exclude": "month", "weight": "share", "half_life": 2, **holdout}
    monotonic = {"tenure": "down"}
    tan.train(engine.url, "churned", tmp_path, partition_by="month", monotonic=monotonic, **options)
    engine.load("t", rows.head(50).with_columns(month=date(2024, 4, 1), plan=pl.lit("new")))
    schema = fresh_schema()
    assert run_script(engine, export(tmp_path, engine, "--schema", schema)) == []

    counts = within(engine, schema, "flat_counts")
    engine.run(f"INSERT INTO {counts} VALUES (1, 0, 0, 1)")
    assert len(offending(engine, schema, "class_totals")) == 1
    engine.run(f"INSERT INTO {counts} VALUES (1, 0, 0, -1)")
    if engine.name in ("spark", "clickhouse"):  # which do not update in place
        other_plan = pl.when(pl.col("id") < 4).then(pl.lit("unheard of")).otherwise("plan")
        engine.load("t", rows.with_columns(plan=other_plan), "replace")
    else:
        engine.run("UPDATE t SET plan = 'unheard of' WHERE id < 4")
    found = offending(engine, schema, "source")
    assert "plan" in str(found.row(0)) and "(no level)" in str(found.rows())


@pytest.mark.parametrize(
    "options",
    [
        *({"kind": kind} for kind in KINDS),
        {"kind": "tan", "estimator": "laplace"},
        {"kind": "kdb", "estimator": "laplace", "bags": 3},
        {"monotonic": {"spend": "up", "tenure": "up"}},
        {"weight": "share", "holdout": 0.3},
    ],
    ids=str,
)
def test_psql_finds_every_kind_of_model_clean(options, postgres, tmp_path):
    model = from_files(tmp_path, postgres, exclude=["id", "month", "joined"], **options)
    script = export(model, postgres, "--table", "t")
    assert run_script(postgres, script) == []
    postgres.run("UPDATE t SET churned = 'maybe' WHERE id IN (1, 2, 3)")
    assert set(run_script(postgres, script)) == {"source"}  # it can be run again


@pytest.mark.parametrize("check", list_sql("audits"))
def test_each_check_can_fail_in_psql(check, stored, postgres):  # noqa: F811
    alter(stored, *ALTERATIONS[check])
    locally = cli_json("audit", "--model", stored, status=3)["checks"]
    script = tan_script(stored, "postgres")
    found = set(run_script(postgres, script)) - {"source", "source_tokens"}  # as not checked
    assert check in found and found == {each["name"] for each in locally if each["offending"]}


def tan_script(folder, dialect):
    """Without loading the model, which refuses some damage."""
    from tan_pipelines.databases.schemes import find_dialect
    from tan_pipelines.export.audit_schema import AuditSchema
    from tan_pipelines.export.audit_script import audit_objects
    from tan_pipelines.registry.folder import Registry

    files = Registry(folder).version(folder.name).files()
    schema = AuditSchema("audit", find_dialect(dialect))
    objects = audit_objects(files, schema)
    summary = "SELECT check_name FROM audit.audit_summary WHERE offending > 0"
    return ";\n".join([*schema.create(), *objects.loads(), *objects.last_views(), summary])


def test_awkward_text_and_the_documented_views(light, tmp_path):
    name = "a \"b\" 'c' :name \\q;"
    values = [value for value in AWKWARD if light.name != "snowflake" or "$" not in value]
    rows = ROWS.select("plan", "spend", "churned").with_columns(
        pl.Series(name, values * 60).head(len(ROWS)),
        pl.col("churned").replace({"yes": "y'\\e:name"}),
        note=pl.col("plan") + " customer",
    )
    model = from_files(tmp_path, light, rows, text="note", bags=2)
    schema = fresh_schema()
    script = export(model, light, "--table", "t", "--schema", schema)
    assert "Not checked: source_tokens" in script
    assert run_script(light, script) == ["source_tokens"]
    assert failing(light, schema) == set()
    lists = {"variables", "values", "parents", "parent_values"}
    for view in [
        "attribute_counts",
        "pair_counts",
        "counts",
        "probabilities",
        "weights",
        "factor_values",
        "token_values",
    ]:
        there = light.run(f"SELECT * FROM {within(light, schema, view)}")
        here = pl.DataFrame(
            cli_json("audit", "--model", model, "--sql", f"FROM {view}"), infer_schema_length=None
        )
        assert [column.lower() for column in there.columns] == here.columns
        assert comparable(there, lists) == comparable(here, lists), view


def comparable(frame, lists):
    def plain(value):
        if isinstance(value, list):
            return ", ".join("NULL" if item is None else item for item in value)
        return value if isinstance(value, str | None) else round(float(value), 7) + 0.0

    return sorted(str([plain(value) for value in row]) for row in frame.rows())


@pytest.mark.parametrize(
    "options",
    [
        {"table": "t", "where": "plan <> 'pro' -- not those", "rename": {"plan": "tariff"}},
        {
            "query": "SELECT *, id % 2 AS odd FROM t;",
            "partition_by": ["odd", "region"],
            "half_life": 3,
        },
        {"table": "t", "date_column": "joined", "since": "2020-06-01", "until": "2021-06-01"},
        {"table": "t", "partition_by": "month", "since": "2024-02-01", "holdout": 0.2},
        {"table": "t", "target": "grade", "small_classes": "drop", "min_class_rows": 10},
    ],
    ids=["filter", "query", "window", "partitions", "dropped"],
)
def test_the_recount_reads_what_was_trained_on(options, postgres, tmp_path):
    grade = pl.when(pl.col("id") < 3).then(pl.lit("rare")).otherwise("churned")
    postgres.load("t", ROWS.with_columns(grade=grade))
    options = {"target": "churned", "exclude": "id", "kind": "tan", **options}
    tan.train(postgres.url, options.pop("target"), tmp_path, **options)
    script = export(tmp_path, postgres)
    assert "s3cret" not in script
    assert run_script(postgres, script) == []
    postgres.run("UPDATE t SET tenure = 59 - tenure WHERE id < 30")
    assert set(run_script(postgres, script)) == {"source"}


def test_a_stored_count_is_exported_as_it_is(postgres, tmp_path):
    model = from_files(tmp_path, postgres, exclude="id", kind="nb")
    (folder,) = (model / "versions").iterdir()
    alter(folder, "counts", changed("n", FIRST, pl.col("n") + 1))
    assert {"class_totals", "source"} <= set(
        run_script(postgres, export(model, postgres, "--table", "t"))
    )


def test_a_named_schema_loses_nothing(postgres, tmp_path):
    model = from_files(tmp_path, postgres, exclude="id", kind="nb")
    postgres.run("CREATE TABLE levels AS SELECT 1 AS mine")
    with pytest.raises(AssertionError, match="already exists"):
        run_script(postgres, export(model, postgres, "--schema", "public"))
    assert postgres.run("SELECT * FROM levels").rows() == [(1,)]
    assert run_script(postgres, export(model, postgres, "--schema", '"a.b \\"')) == ["source"]
    assert "only to the format audit-sql" in refused(
        "export", "--model", model, "--format", "dot", "--schema", "a"
    )


def test_a_table_named_like_a_view(duckdb_engine, tmp_path):
    duckdb_engine.load("counts", ROWS)
    tan.train(duckdb_engine.url, "churned", tmp_path, exclude="id", kind="nb")
    assert run_script(duckdb_engine, export(tmp_path, duckdb_engine)) == []


@pytest.mark.parametrize(
    "folder",
    sorted((Path(__file__).parent.parent / "registry" / "formats").glob("*/*")),
    ids=lambda folder: folder.name,
)
def test_versions_of_every_format_are_exported(folder, postgres):
    assert set(run_script(postgres, export(folder, postgres))) <= {"source", "source_tokens"}


def test_an_imported_network_says_what_was_not_checked(duckdb_engine, tmp_path):
    counted = tan.fit(ROWS["plan", "region", "churned"], "churned", kind="tan", estimator="laplace")
    (tmp_path / "net.bif").write_text(counted.export("bif"))
    model = tmp_path / "m"
    tan.from_network(tmp_path / "net.bif", "churned").save(model)
    report = cli_json("audit", "--model", model)
    checked = {check["name"] for check in report["checks"]}
    assert report["imported_from"] == "net.bif"
    assert checked == {"log_values", "names", "sums_to_one"}
    assert "imported from net.bif, not counted" in cli("audit", "--model", model).stdout
    assert "nothing to recount" in refused("audit", "--model", model, "--source", "t.csv")
    script = export(model, duckdb_engine, "--table", "t")
    assert "imported from net.bif" in script
    assert set(run_script(duckdb_engine, script)) == {"source", *list_sql("audits")} - checked


def test_calendar_parts_are_recounted_from_their_column(postgres, tmp_path):
    hours = pl.col("id") * 7
    moment = pl.datetime(2024, 1, 1) + pl.duration(hours=hours)
    rows = ROWS.select("plan", at=moment, night=(hours % 24 < 6).cast(pl.String))
    postgres.load("t", rows)
    tan.train(postgres.url, "night", tmp_path, kind="nb", rename={"at": "when"})
    assert any(variable.part for variable in tan.load(tmp_path).trained.model.schema.variables)
    assert run_script(postgres, export(tmp_path, postgres)) == []
    assert tan.audit(tmp_path, postgres.url)["passed"]
    assert tan.audit(tmp_path, postgres.url, in_warehouse=True)["passed"]
