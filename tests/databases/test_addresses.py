"""Which database an address means, and that its secrets stay hidden."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import quote_plus

import pytest

from tan_core.errors import TanError
from tan_pipelines.databases.schemes import find_database
from tan_pipelines.runtime.secrets import Address
from tests.support import refused

ODBC = "Driver={ODBC Driver 18};Server=db;UID=me;PWD={hunter; 2&x};Database=shop"


@pytest.mark.parametrize(
    "url",
    [
        "sc://host:443/;token=hunter2;use_ssl=true",
        "sc://host:443/;user_id=me@corp.com;token=hunter2",
        "sc://host:443/;token=hunter@2hunter",
        "snowflake://me@corp.com:hunter2@account/db",
        "snowflake://me@account/db?authenticator=oauth&token=hunter2",
        "snowflake://me@account/db?private_key_file=k&private_key_file_pwd=hunter2&role=r",
        "snowflake://me@account/db?private_key=hunter2",
        "clickhouse://host/db?access_token=hunter2",
        "clickhouse://me:hunter?token=hunter2@host/db",
        "postgresql://host/db?password=a;hunter2",
        "bigquery://project?credentials_base64=hunter2",
        "az://box/data?sv=1&sig=hunter2",
        f"mssql+pyodbc:///?odbc_connect={ODBC}",
        f"mssql+pyodbc:///?odbc_connect={quote_plus(ODBC)}",
        f"mssql+pyodbc:///?odbc_connect={quote_plus('PWD=hunter2;Server=db')}",
    ],
)
def test_secrets_are_masked(url):
    address = Address(url)
    assert "hunter" not in str(address) and "2&x" not in str(address)
    assert str(address).startswith(url[:12])
    assert "hunter" not in address.redact(f"could not log in to {url}")


def test_a_secret_that_a_driver_quotes_by_itself_is_masked():
    assert Address("sc://host/;token=hunter2;a=b").redact("bad: hunter2") == "bad: ***"


@pytest.mark.parametrize(
    "text",
    ["sc://host/;token=${TOKEN};use_ssl=true", "token='a' AND secret=1", "abfs://box@shop/x"],
)
def test_what_is_no_secret_is_shown(text):
    assert str(Address(text)) == text


@pytest.mark.parametrize(
    ("url", "same", "other"),
    [
        ("clickhouse://a:hunter@h/x", "clickhouse://b@h/x?secure=1", "clickhouse://h/x?database=y"),
        ("snowflake://a:hunter@acct/d/s", "snowflake://b@acct/D?schema=S", "snowflake://acct/d/t"),
        ("mysql+pymysql://a:hunter@h/x", "mysql://b@h/x?charset=utf8", "mysql://h/y"),
        (
            "sc://h/;token=hunter;x-databricks-cluster-id=1",
            "sc://h/;x-databricks-cluster-id=1",
            "sc://h/;x-databricks-cluster-id=2",
        ),
        (
            f"mssql+pyodbc:///?odbc_connect={quote_plus(ODBC)}",
            f"mssql+pyodbc:///?odbc_connect={quote_plus('Server=db;Database=shop')}",
            f"mssql+pyodbc:///?odbc_connect={quote_plus('Server=db;Database=test')}",
        ),
    ],
)
def test_identity_is_of_the_database_and_not_the_login(url, same, other):
    identity = find_database(url).identity
    assert "hunter" not in identity
    assert identity == find_database(same).identity != find_database(other).identity


@pytest.mark.parametrize("url", ["gs://b/x", "abfss://b@a/x", "iceberg://c/t", "https://h/x.csv"])
def test_files_are_no_database(url):
    assert find_database(url) is None


def test_an_unknown_scheme_names_the_remedy():
    with pytest.raises(TanError, match=r"unknown scheme nosuch://.*SQLAlchemy dialect"):
        find_database("nosuch://me:hunter2@host/db")


@pytest.mark.parametrize(
    ("url", "module", "remedy"),
    [
        ("clickhouse://127.0.0.1:1", "clickhouse_connect", ".[clickhouse]"),
        ("chdb://nowhere", "chdb", ".[chdb]"),
        ("sc://127.0.0.1:1", "pyspark.sql.connect.session", ".[spark]"),
        ("snowflake://me@account/db", "snowflake.connector", ".[snowflake]"),
        ("mysql+pymysql://127.0.0.1:1", "sqlalchemy", ".[sqlalchemy]"),
        ("mysql+pymysql://127.0.0.1:1", "pymysql", "needs the driver pymysql"),
    ],
)
def test_a_missing_driver_names_the_remedy(url, module, remedy, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, module, None)
    assert remedy in refused("train", url, "--table", "t", "--target", "y", "--model", tmp_path)


def test_a_db_file_is_known_by_its_content(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("CREATE TABLE orders (x)")
    assert find_database(tmp_path / "shop.db").table_names() == ["orders"]
    assert find_database(f"sqlite:///{tmp_path}/shop.db").table_names() == ["orders"]
    assert find_database(tmp_path / "new.db").dialect.name == "duckdb"


def test_a_run_on_files_imports_no_database_code():
    program = (
        "import sys, tan_pipelines.scoring.run, tan_pipelines.databases.schemes as schemes;"
        "schemes.find_database('rows.csv'); print(*sys.modules)"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "tan_pipelines.databases.schemes" in imported
    assert not imported & {"sqlalchemy", "sqlite3", "tan_pipelines.databases.connected"}
