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
