"""Publishing the audit of each promoted version."""

import pytest

import tan_pipelines as tan
from tan_core.errors import Unavailable
from tan_pipelines.config.audit import AuditTables
from tan_pipelines.export.audit_publishing import publish_audits
from tan_pipelines.export.audit_script import AuditObjects
from tan_pipelines.registry.folder import Registry
from tests.audit.test_script import failing, fresh_schema, light, within  # noqa: F401
from tests.support import churn, cli


def trained(folder, rows, **options):
    frame = churn(rows).select("plan", "region", "churned")
    return tan.train(frame, "churned", folder, kind="nb", **options)["version"]


def publish(folder, engine, schema):
    return publish_audits(Registry(folder), AuditTables(database=engine.url, schema=schema))


def shown_rows(engine, schema):
    return engine.run(f"SELECT sum(n) FROM {within(engine, schema, 'class_counts')}").item()


def test_a_failure_loses_nothing_and_is_made_good(light, tmp_path, monkeypatch):  # noqa: F811
    folder = tmp_path / "m"
    schema = fresh_schema()
    first = trained(folder, 100)
    assert publish(folder, light, schema) == [first]
    second = trained(folder, 200)
    trained(folder, 300, promote=False)

    def drop_the_connection(objects):
        raise Unavailable("the connection dropped")
        yield

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(AuditObjects, "last_views", drop_the_connection)  # after the tables are full
        publish(folder, light, schema)
    assert shown_rows(light, schema) == 100
    assert publish(folder, light, schema) == [second]
    assert shown_rows(light, schema) == 200 and failing(light, schema) == set()
    cli("promote", "--model", folder, "--rollback")
    assert publish(folder, light, schema) == [] and shown_rows(light, schema) == 100
    listed = light.run(f"SELECT * FROM {within(light, schema, 'published_versions')}")
    assert {version: shown_rows(light, name) for version, name in listed.rows()} == {
        first: 100,
        second: 200,
    }


def test_a_users_own_view_is_never_replaced(postgres, tmp_path):
    trained(tmp_path, 100)
    postgres.run("CREATE VIEW edges AS SELECT 1 AS mine")
    for _ in range(2):
        with pytest.raises(tan.TanError, match="edges of its own"):
            publish(tmp_path, postgres, "public")
    assert postgres.run("SELECT * FROM edges").rows() == [(1,)]
    with pytest.raises(tan.TanError, match="not a database"):
        publish_audits(Registry(tmp_path), AuditTables(database="folder"))


@pytest.mark.parametrize("ending", ["duckdb", "sqlite"])
def test_a_database_file_is_made(ending, tmp_path):
    version = trained(tmp_path / "m", 100)
    settings = AuditTables(database=tmp_path / f"new.{ending}")
    assert publish_audits(Registry(tmp_path / "m"), settings) == [version]
    assert publish_audits(Registry(tmp_path / "m"), settings) == []
