from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import tan_pipelines as tan
from tests.support import churn


@pytest.fixture
def file(tmp_path):
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.from_arrow(churn().to_arrow()).create("rows")
    return tmp_path / "w.duckdb"


def test_threads_share_a_classifier_and_a_file(file):
    model = tan.fit(file, "churned")
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: model.predict_proba(file), range(32)))
    assert all(result.equals(model.predict_proba(churn())) for result in results)


@pytest.mark.parametrize("name", ["mart.scores", "w.scores", "MART.Scores", '"a.b"'])
def test_scores_in_a_schema(name, file, tmp_path):
    with duckdb.connect(file) as connection:
        connection.sql("CREATE SCHEMA mart")
    tan.train(file, "churned", tmp_path / "m", key="id")
    rows = [
        tan.score(file, tmp_path / "m", file, table="rows", out_table=name)["rows"] for _ in "12"
    ]
    assert rows == [1500, 0]
