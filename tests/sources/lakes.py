"""An Iceberg table to test with."""

import os

from pyiceberg.catalog.sql import SqlCatalog


def iceberg_table(rows, folder, bucket=None):
    """`sales.rows` in the catalog `lake`, partitioned by plan."""
    folder.mkdir(exist_ok=True)
    options = {"warehouse": bucket or f"file://{folder}"}
    if bucket:
        options["s3.endpoint"] = os.environ["AWS_ENDPOINT_URL"]
        options["s3.region"] = "us-east-1"
    catalog = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", **options)
    catalog.create_namespace_if_not_exists("sales")
    table = catalog.create_table("sales.rows", rows.to_arrow().schema)
    with table.update_spec() as spec:
        spec.add_identity("plan")
    table.append(rows.to_arrow())
    return table
