"""`-v`, and the loggers behind it."""

import logging

import tan_pipelines as tan
from tests.servers import PASSWORD
from tests.support import churn, cli


def test_verbose_shows_stages_and_sql_and_no_password(postgres, tmp_path):
    postgres.load("rows", churn())
    reading = [postgres.url, "--table", "rows", "--model", tmp_path / "m"]
    where = f"plan <> '{postgres.url}'"
    trained = cli("-v", "train", *reading, "--target", "churned", "--key", "id", "--where", where)
    scored = cli("score", *reading, "--out", postgres.url, "-v")
    for log in (trained.stderr, scored.stderr):
        assert ": started" in log and ": done in" in log and 'FROM "rows"' in log
        assert PASSWORD not in log
    assert "tan:***@" in trained.stderr and "INSERT INTO" in scored.stderr
    assert cli("score", *reading, "--out", postgres.url).stderr == ""


def test_a_program_chooses_what_is_logged(caplog):
    tan.fit(churn(), "churned")
    assert not caplog.records
    with caplog.at_level(logging.INFO, "tan_pipelines"):
        tan.fit(churn(), "churned")
    assert {record.name for record in caplog.records} == {"tan_pipelines.stages"}
