"""An empty database on each engine, with ways to fill and ask it that owe nothing to tan."""

import importlib.util
import json
import sqlite3
import uuid
from contextlib import closing, contextmanager, suppress
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests import servers
from tests.support import missing

WAREHOUSES = ["duckdb", "postgres", "clickhouse", "spark", "snowflake"]
ENGINES = ["duckdb", "postgres", "sqlite", "mariadb", "clickhouse", "spark", "snowflake"]


class Engine:
    """`run` gives a frame for a query, and None for any other statement."""

    def quote(self, name):
        return '"' + name.replace('"', '""') + '"'

    def load(self, table, frame, mode="create_append"):
        """`mode` is create, append, replace or create_append."""
        rows = frame if isinstance(frame, pa.Table) else frame.to_arrow(compat_level=OLDEST)
        if mode == "replace":
            self.run(f"DROP TABLE IF EXISTS {self.quote(table)}")
        self.insert(self.quote(table), rows)


OLDEST = pl.CompatLevel.oldest()  # without string views


def is_query(sql):
    return sql.lstrip("( \n").upper().startswith(("SELECT", "WITH", "FROM", "SHOW", "DESC", "--"))


class DuckDB(Engine):
    name = "duckdb"

    def __init__(self, path):
        self.url = str(path)
        self.run("CHECKPOINT")

    def run(self, sql):
        with duckdb.connect(self.url) as connection:
            result = connection.execute("SET TimeZone = 'UTC'").sql(sql)
            return None if result is None else result.pl()

    def insert(self, table, rows):
        with duckdb.connect(self.url) as connection:
            insert_in_duckdb(connection, table, rows)


def insert_in_duckdb(connection, table, rows):
    connection.register("given_rows", rows)
    connection.execute(f"CREATE TABLE IF NOT EXISTS {table} AS FROM given_rows LIMIT 0")
    connection.execute(f"INSERT INTO {table} FROM given_rows")


class Postgres(Engine):
    name = "postgres"

    def __init__(self, url):
        self.url = url

    def connect(self):
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(self.url, autocommit=True)

    def run(self, sql):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetch_polars() if cursor.description else None

    def load(self, table, frame, mode="create_append"):
        rows = frame if isinstance(frame, pa.Table) else frame.to_arrow()
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(table, rows, mode)


class RowByRow(Engine):
    """Through Python's own interface to databases. Times with a zone are stored in UTC."""

    def run(self, sql):
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(sql)
            if not cursor.description:
                return None
            names = [column[0] for column in cursor.description]
            rows = list(cursor.fetchall())
            return pl.DataFrame(rows, names, orient="row", infer_schema_length=None)

    def insert(self, table, rows):
        columns = ", ".join(f"{self.quote(f.name)} {self.sql_type(f.type)}" for f in rows.schema)
        values = [list(map(self.stored, column.to_pylist())) for column in rows.columns]
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
            cursor.execute("BEGIN")
            marks = ", ".join([self.mark] * rows.num_columns)
            name = table.replace("%", "%%") if self.mark == "%s" else table
            cursor.executemany(
                f"INSERT INTO {name} VALUES ({marks})", list(zip(*values, strict=True))
            )
            cursor.execute("COMMIT")

    def sql_type(self, kind):
        if pa.types.is_decimal(kind):
            return f"DECIMAL({kind.precision}, {kind.scale})"
        if pa.types.is_integer(kind):
            return "BIGINT"
        if pa.types.is_floating(kind):
            return "DOUBLE"
        if pa.types.is_timestamp(kind):
            return "DATETIME(6)"
        return {pa.bool_(): "BOOLEAN", pa.date32(): "DATE"}.get(kind, "TEXT")

    def stored(self, value):
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        if isinstance(value, list | dict):
            return json.dumps(value)
        if isinstance(value, date | Decimal):
            return str(value)
        return value if value == value else None


class SQLite(RowByRow):
    name = "sqlite"
    mark = "?"

    def __init__(self, path):
        self.path = self.url = str(path)
        self.run("VACUUM")

    def connect(self):
        return sqlite3.connect(self.path, isolation_level=None)


class MariaDB(RowByRow):
    name = "mariadb"
    mark = "%s"

    def __init__(self, url):
        self.url = url

    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"

    def connect(self):
        import pymysql

        port, _, database = self.url.rpartition(":")[2].partition("/")
        login = {"user": "tan", "password": servers.PASSWORD, "database": database or None}
        return pymysql.connect(host="127.0.0.1", port=int(port), autocommit=True, **login)


class ClickHouse(Engine):
    """A process can have one folder of chdb's open at a time, so none is kept open."""

    name = "clickhouse"

    def __init__(self, path):
        self.path = str(path)
        self.url = f"chdb://{path}"
        self.run("CREATE DATABASE IF NOT EXISTS default")

    def quote(self, name):
        return super().quote(name.replace("\\", "\\\\"))

    def run(self, sql):
        import chdb

        with closing(chdb.connect(self.path)) as connection:
            for limit in ("max_query_size", "max_ast_elements", "max_expanded_ast_elements"):
                connection.query(f"SET {limit} = {2**30}")
            result = connection.query(sql, "ArrowStream").bytes()
        return pl.from_arrow(pa.ipc.open_stream(result).read_all()) if is_query(sql) else None

    def insert(self, table, rows):
        file = f"{self.path}.parquet"
        pq.write_table(rows, file)
        given = f"SELECT * FROM file('{file}') SETTINGS schema_inference_use_cache_for_file = 0"
        self.run(
            f"CREATE TABLE IF NOT EXISTS {table} ENGINE = MergeTree ORDER BY () EMPTY AS {given}"
        )
        self.run(f"INSERT INTO {table} {given}")


class Spark(Engine):
    """Its URL names no schema, so the server is emptied for each test: do not share one."""

    name = "spark"

    def __init__(self, url):
        self.url = url

    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"

    @contextmanager
    def session(self):
        """A new one each time, as a session remembers which files a table has."""
        from pyspark.sql.connect.session import SparkSession

        session = SparkSession(self.url)
        try:
            session.conf.set("spark.sql.session.timeZone", "UTC")
            yield session
        finally:
            with suppress(Exception):  # the server may still be ending the last query
                session.client.release_session()
            session.client.close()

    def run(self, sql):
        with self.session() as session:
            result = session.sql(sql)
            return pl.from_arrow(result.toArrow()) if is_query(sql) else None

    def insert(self, table, rows):
        from pyspark.sql.pandas.types import from_arrow_schema

        with self.session() as session:
            session.conf.set("spark.sql.variable.substitute", "false")
            types = from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
            frame = session.createDataFrame(rows, types)
            frame.coalesce(1).write.saveAsTable(table, mode="append")

    def empty(self):
        with self.session() as session:
            for (schema,) in session.sql("SHOW SCHEMAS").collect():
                if schema != "default":
                    session.sql(f"DROP SCHEMA {self.quote(schema)} CASCADE")
            for kind in ("VIEW", "TABLE"):
                for _, name, _ in session.sql(f"SHOW {kind}S").collect():
                    session.sql(f"DROP {kind} {self.quote(name)}")


class Snowflake(Engine):
    """The emulator, which lives in this process: other processes cannot reach it."""

    name = "snowflake"
    url = f"snowflake://tan:{servers.PASSWORD}@emulated/shop/public"

    def connect(self):
        import snowflake.connector

        return snowflake.connector.connect(database="shop", schema="public")

    def run(self, sql):
        with self.connect() as connection:
            cursor = connection.cursor().execute(sql)
            return pl.from_arrow(cursor._arrow_table) if is_query(sql) else None

    def insert(self, table, rows):
        with self.connect() as connection:
            insert_in_duckdb(connection._duck_conn, table, rows)


def arrow_batches(cursor, force_microsecond_precision):
    """What the emulator lacks. As in the driver, each batch has the narrowest integers."""
    for batch in cursor._arrow_table.to_batches(1000):
        columns = []
        for column in batch.columns:
            is_small = pa.types.is_integer(column.type) and set(column.to_pylist()) <= {0, 1, 2}
            columns.append(column.cast(pa.int8()) if is_small else column)
        yield pa.Table.from_arrays(columns, batch.schema.names)


def installed(*modules):
    for module in modules:
        if not importlib.util.find_spec(module):
            missing(f"{module} is not installed: pip install -e '.[engines]'")


def started(server):
    try:
        with server() as url:
            yield url
    except servers.ServerMissingError as error:
        missing(str(error))


@pytest.fixture(scope="session")
def postgres_server():
    yield from started(servers.postgres_server)


@pytest.fixture(scope="session")
def mariadb_server():
    yield from started(servers.mariadb_server)


@pytest.fixture(scope="session")
def spark_server():
    yield from started(servers.spark_server)


@pytest.fixture
def duckdb_engine(tmp_path):
    return DuckDB(tmp_path / "engine.duckdb")


@pytest.fixture
def postgres(postgres_server):
    name = f"test_{uuid.uuid4().hex}"
    Postgres(f"{postgres_server}/postgres").run(f"CREATE DATABASE {name}")
    return Postgres(f"{postgres_server}/{name}")


@pytest.fixture
def sqlite(tmp_path):
    return SQLite(tmp_path / "engine.sqlite")


@pytest.fixture
def mariadb(mariadb_server):
    name = f"test_{uuid.uuid4().hex}"
    MariaDB(mariadb_server).run(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    return MariaDB(f"{mariadb_server}/{name}")


@pytest.fixture
def clickhouse(tmp_path):
    installed("chdb", "clickhouse_connect")
    return ClickHouse(tmp_path / "chdb")


@pytest.fixture
def spark(spark_server):
    engine = Spark(spark_server)
    engine.empty()
    return engine


@pytest.fixture
def snowflake(monkeypatch):
    installed("fakesnow")
    import fakesnow
    from fakesnow.cursor import FakeSnowflakeCursor

    monkeypatch.setattr(FakeSnowflakeCursor, "fetch_arrow_batches", arrow_batches, raising=False)
    with fakesnow.patch():
        yield Snowflake()


def by_name(request):
    """The engine that a fixture's parameter names."""
    return request.getfixturevalue({"duckdb": "duckdb_engine"}.get(request.param, request.param))


@pytest.fixture(params=ENGINES)
def engine(request):
    """An empty database on each engine."""
    return by_name(request)


@pytest.fixture(params=WAREHOUSES)
def warehouse(request):
    """An empty database on each engine that can train and score by itself."""
    return by_name(request)
