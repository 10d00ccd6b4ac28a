"""Copies a Parquet file into another kind of source, and prints that source's location."""

from __future__ import annotations

import sys

import pyarrow.parquet as pq


def load(kind: str, path: str, place: str) -> str:
    table = pq.read_table(path)
    if kind == "DuckDB":
        import duckdb

        with duckdb.connect(place) as connection:
            connection.from_arrow(table).create("rows")
    elif kind == "PostgreSQL":
        from adbc_driver_postgresql import dbapi

        with dbapi.connect(place, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("rows", table)
    elif kind == "ClickHouse":
        from chdb.session import Session

        with Session(place.removeprefix("chdb://")) as session:
            rows = f"SELECT * FROM file('{path}')"
            session.query("SET schema_inference_make_columns_nullable = 0")
            session.query(f"CREATE TABLE rows ENGINE MergeTree ORDER BY tuple() AS {rows}")
            session.query("OPTIMIZE TABLE rows FINAL")  # so that no merge runs during the timing
    elif kind == "Spark":
        from pyspark.sql import SparkSession

        spark = SparkSession.builder.remote(place).create()
        spark.read.parquet(path).write.saveAsTable("rows")
    elif kind == "Delta":
        from deltalake import write_deltalake

        write_deltalake(place, table)
    elif kind == "Iceberg":
        from pyiceberg.catalog.sql import SqlCatalog

        catalog = SqlCatalog("bench", uri="sqlite://", warehouse=f"file://{place}")
        catalog.create_namespace("bench")
        (created := catalog.create_table("bench.rows", table.schema)).append(table)
        return created.location()
    else:
        import boto3

        client = boto3.client("s3")
        client.create_bucket(Bucket="bench")
        client.upload_file(path, "bench", "rows.parquet")
    return place


if __name__ == "__main__":
    print(load(*sys.argv[1:]))
