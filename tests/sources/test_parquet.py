"""Parquet as other systems write it."""

from datetime import datetime

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tan_pipelines as tan
from tan_pipelines.config.source import SourceSettings
from tan_pipelines.sources.opening import open_source
from tests.sources.reading import read
from tests.support import churn, contents


@pytest.mark.parametrize("stores_schema", [False, True])
@pytest.mark.parametrize(
    "moments",
    [
        [datetime(2020, 1, 1, 2, 3, 4, 5), None, datetime(9999, 12, 31)],
        [datetime(1, 1, 1), datetime(2020, 1, 1)],
        [pd.Timestamp("2020-01-01 00:00:00.000000001")],
    ],
)
def test_int96_keeps_far_dates_and_nanoseconds(moments, stores_schema, tmp_path):
    unit = "ns" if isinstance(moments[0], pd.Timestamp) else "us"
    table = pa.table({"at": pa.array(moments, pa.timestamp(unit))})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": stores_schema}
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=1, **options)
    assert read(tmp_path)["at"] == moments


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_delta_encoded_strings(encoding, tmp_path):
    table = pa.table({"x": ["p", None, "q"], "y": ["a", "b", "a"]})
    pq.write_table(
        table, tmp_path / "a.parquet", use_dictionary=["y"], column_encoding={"x": encoding}
    )
    assert read(tmp_path) == table.to_pydict()


def test_duckdb_version_2_with_encodings_that_differ_by_row_group(tmp_path):
    rows = "SELECT if(i < 2048, 'p', 'q' || i) AS x FROM range(4096) t(i)"
    duckdb.sql(f"COPY ({rows}) TO '{tmp_path}/a.parquet' (PARQUET_VERSION v2, ROW_GROUP_SIZE 2048)")
    footer = pq.read_metadata(tmp_path / "a.parquet")
    assert "DELTA_LENGTH_BYTE_ARRAY" in footer.row_group(1).column(0).encodings
    assert read(tmp_path, where="x <> 'q4095'")["x"] == ["p"] * 2048 + [
        f"q{i}" for i in range(2048, 4095)
    ]


@pytest.mark.parametrize("stores_schema", [False, True])
def test_unannotated_text_is_text_and_other_bytes_are_not(stores_schema, tmp_path):
    table = churn(200).to_arrow()
    as_bytes = [f.with_type(pa.binary()) if "string" in str(f.type) else f for f in table.schema]
    pq.write_table(
        table.cast(pa.schema(as_bytes)), tmp_path / "a.parquet", store_schema=stores_schema
    )
    assert contents(tan.fit(tmp_path, "churned")) == contents(tan.fit(table, "churned"))
    blobs = {"late": [b"a", b"\xff"], "packed": [b"\0\1", b"\0\2"], "id": [b"a", b"b"]}
    pq.write_table(pa.table(blobs), tmp_path / "a.parquet", row_group_size=1)
    assert read(tmp_path, {"id": "key"}) == blobs


def test_a_pandas_index_is_a_column_if_it_has_a_name_or_is_asked_for(tmp_path):
    path = tmp_path / "a.parquet"
    frame = pd.DataFrame({"x": ["p", "q", "r"]}, index=[5, 3, 9])
    frame.to_parquet(path)
    assert list(read(path)) == ["x"]
    assert read(path, expected=["__index_level_0__"])["__index_level_0__"] == [5, 3, 9]
    model = tan.fit({"__index_level_0__": [3, 5, 9] * 9, "y": ["a", "b", "c"] * 9}, "y")
    frame.assign(y=["b", "a", "c"]).to_parquet(path)
    assert model.evaluate(path)["accuracy"] == 1
    frame.rename_axis("id").to_parquet(path)
    assert read(path)["id"] == [5, 3, 9]
    frame.set_axis(pd.RangeIndex(10, 16, 2, name="id")).to_parquet(path, row_group_size=2)
    assert read(path, expected=["id"]) == {"x": ["p", "q", "r"], "id": [10, 12, 14]}


def test_only_pandas_categories_are_declared(tmp_path):
    frame = pd.DataFrame({"code": pd.Categorical([10, 20]), "word": ["p", "q"], "n": [1, 2]})
    frame.to_parquet(tmp_path / "a.parquet")
    pq.write_table(pa.table({"word": pa.array(["p"]).dictionary_encode()}), tmp_path / "b.parquet")
    with open_source(SourceSettings(), tmp_path) as source:
        assert [each.declared_categorical() for each in source.fragments] == [["code"], []]
