"""The runbook's commands, run as they are written."""

import re
import runpy
import shlex
import subprocess
import textwrap

import duckdb
import pytest
from polars.testing import assert_frame_equal

import tan_pipelines as tan
from tests.support import ROOT, TAN, assert_close, read_scores

TRAINING = {"table": "history", "partition_by": "month", "key": "customer_id", "exclude": "month"}
SCORING = {"table": "active", "partition_by": "day", "reasons": 2, "toward": "yes"}


def blocks(heading, language):
    page = (ROOT / "docs" / "runbook.md").read_text()
    section = page.split(f"## {heading}\n")[1].split("\n## ")[0]
    return [textwrap.dedent(x) for x in re.findall(f"```{language}\n(.*?)```", section, re.DOTALL)]


def follow(heading):
    script = "\n".join([f'tan() {{ {shlex.join(TAN)} "$@"; }}', *blocks(heading, "sh")])
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def good_version(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "make_warehouse.py"))["main"]("warehouse.duckdb")
    return tan.train("warehouse.duckdb", "churned", "model", **TRAINING)["version"]


def test_an_auditor(good_version, tmp_path):
    tan.score("warehouse.duckdb", "model", "scores", **SCORING)
    printed = follow("For an auditor")
    assert f"60,000 scores by version {good_version}" in printed
    assert f"1 score by version {good_version}" in printed
    with duckdb.connect("warehouse.duckdb", read_only=True) as warehouse:
        in_sql = warehouse.sql((tmp_path / "score.sql").read_text()).pl().sort("customer_id")
    assert_close(in_sql["p_yes"], read_scores(tmp_path / "scores").sort("customer_id")["p_yes"])


def test_a_bad_night(good_version, tmp_path):
    tan.score("warehouse.duckdb", "model", "expected", **SCORING)
    tan.score("warehouse.duckdb", "model", "scores", **SCORING, until="2026-07-02")
    bad = tan.train("warehouse.duckdb", "churned", "model", **TRAINING, where="tenure > 60")
    follow("On a bad night")
    assert_frame_equal(read_scores(tmp_path / "scores"), read_scores(tmp_path / "expected"))
    (query,) = blocks("On a bad night", "sql")
    replaced = duckdb.sql(query).pl()
    assert len(replaced) == 20_000
    assert set(replaced["model_version"]) == {bad["version"]}
