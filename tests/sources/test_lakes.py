"""Delta and Iceberg tables, on disk and on an S3 mock."""

import os
from datetime import date

import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import churn, contents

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
    from deltalake import DeltaTable, write_deltalake

    path = f"{request.getfixturevalue('bucket')}/d" if on_s3 else str(tmp_path / "d")
    options = {"AWS_ALLOW_HTTP": "true"} if on_s3 else None
    write_deltalake(path, ROWS.to_arrow(), partition_by=["plan"], storage_options=options)
    check_lake_table(path, DeltaTable(path, storage_options=options).delete, tmp_path)


@pytest.mark.parametrize("on_s3", [False, True])
def test_iceberg(on_s3, tmp_path, request):
    from pyiceberg.catalog.sql import SqlCatalog

    options = {"warehouse": f"file://{tmp_path}"}
    if on_s3:
        options = {
            "warehouse": request.getfixturevalue("bucket"),
            "s3.endpoint": os.environ["AWS_ENDPOINT_URL"],
            "s3.region": "us-east-1",
        }
        options |= {
            "s3.resolve-region": "false",
            "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
        }
    catalog = SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/catalog.db", **options)
    catalog.create_namespace("sales")
    table = catalog.create_table("sales.rows", ROWS.to_arrow().schema)
    with table.update_spec() as spec:
        spec.add_identity("plan")
    table.append(ROWS.to_arrow())
    check_lake_table(table.location(), table.delete, tmp_path)
