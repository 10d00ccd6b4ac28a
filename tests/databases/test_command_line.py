"""The program itself, which starts otherwise than the commands do within a test."""

import pytest

from tests.support import churn, process


@pytest.mark.parametrize("engine", ["sqlite", "mariadb", "clickhouse", "spark"], indirect=True)
def test_the_program_reads_and_writes(engine, tmp_path):
    engine.load("events", churn(200).drop("joined"))
    common = [engine.url, "--table", "events", "--model", tmp_path / "model"]
    process("train", *common, "--target", "churned", "--key", "id")
    process("score", *common, "--out", engine.url)
    assert len(engine.run("SELECT * FROM scores")) == 200
