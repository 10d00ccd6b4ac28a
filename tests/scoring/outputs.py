"""The three kinds of output, as a user's own tools see them."""

import duckdb
import polars as pl
import pyarrow as pa
import pytest


class Folder:
    def __init__(self, folder):
        self.out = folder / "out"
        self.records = folder / "out.records"

    def table(self, ending=""):
        files = {
            "": self.out.rglob("tan-scores.parquet"),
            "_history": self.records.glob("history/**/*.parquet"),
        }.get(ending) or self.records.glob(f"{ending[1:]}.parquet")
        files = list(map(str, files))
        if not files:
            return pl.DataFrame()
        options = "hive_types_autocast = false, union_by_name = true"
        with duckdb.connect() as connection:
            return connection.sql(f"FROM read_parquet(?, {options})", params=[files]).pl()


class Database:
    def table(self, ending=""):
        name = f"scores{ending}"
        known = self.run(f"SELECT 1 FROM information_schema.tables WHERE table_name = '{name}'")
        return self.run(f"SELECT * FROM {name}") if len(known) else pl.DataFrame()


class DuckDB(Database):
    def __init__(self, folder):
        self.out = folder / "warehouse.duckdb"

    def run(self, sql):
        with duckdb.connect(self.out) as connection:
            result = connection.sql(sql)
            return None if result is None else result.pl()

    def load(self, name, rows):
        with duckdb.connect(self.out) as connection:
            connection.register("incoming", pa.table(rows))
            connection.sql(f"CREATE OR REPLACE TABLE {name} AS FROM incoming")


class Postgres(Database):
    def __init__(self, server):
        self.out = server.url
        self.run = server.run
        self.load = lambda name, rows: server.load(name, rows, "replace")


def make_output(kind, folder, request):
    if kind == "postgres":
        return Postgres(request.getfixturevalue("postgres"))
    return {"folder": Folder, "duckdb": DuckDB}[kind](folder)


KINDS = ["folder", "duckdb", "postgres"]
databases = pytest.mark.parametrize("output", KINDS[1:], indirect=True)
