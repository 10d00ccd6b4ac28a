"""A new kind and a new database take the two files each that docs/development.md names."""

import json
import os
import shutil
import subprocess
import sys

import duckdb
import polars as pl
import pytest

from tan_pipelines.config.write_keywords import keywords_source
from tests.support import ROOT, churn

CHAIN = """
from ..structure import Network

def learn(dependence, options):
    order = list(dependence.attributes)
    parents = {order[0]: ()} | {child: (parent,) for parent, child in zip(order, order[1:])}
    return [Network.augmented(parents)]
"""
# A database with its own scheme and dialect, which borrows DuckDB as its engine.
TOY = """
from ..runtime.secrets import Address
from .duckdb_dialect import DuckDBDialect
from .duckdb_file import DuckDBFile

class ToyDialect(DuckDBDialect):
    name = "toy"

DIALECT = ToyDialect()

class Toy(DuckDBFile):
    dialect = DIALECT

    def __init__(self, address):
        super().__init__(Address(address.resolved.removeprefix("toy://") + ".store"))
"""


@pytest.fixture
def copy(tmp_path):
    """The source, laid out as it is installed."""
    for folder, place in [
        ("tan_core", "tan_core"),
        ("pipelines", "tan_pipelines"),
        ("sql", "tan_pipelines/sql"),
        ("conf", "tan_pipelines/conf"),
    ]:
        shutil.copytree(ROOT / folder, tmp_path / place)
    return tmp_path


def edit(file, old, new):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new, 1), "utf-8")


def tan_in(folder, command):
    """With -S, no editable install of the checkout can come before the copy."""
    packages = [each for each in sys.path if each.endswith("-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(packages)}
    arguments = [sys.executable, "-S", "-m", "tan_pipelines", *command.split()]
    done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_new_kind(copy):
    (copy / "tan_core/learners/chain.py").write_text(CHAIN)
    edit(copy / "tan_core/kinds.py", "KINDS = {", 'KINDS = {"chain": Kind(),')
    churn().select("plan", "region", "tenure", "churned").write_parquet(copy / "t.parquet")
    tan_in(copy, "train t.parquet --target churned --model m --kind chain --estimator laplace")
    (edges,) = copy.glob("m/versions/*/edges.parquet")
    pairs = set(pl.read_parquet(edges).select("parent", "child").rows())
    assert {pair for pair in pairs if "churned" not in pair} == {
        ("plan", "region"),
        ("region", "tenure"),
    }
    assert json.loads(tan_in(copy, "score t.parquet --model m --out s --json"))["rows"] == 1500
    tan_in(copy, "audit --model m --source t.parquet")
    tan_in(copy, "report --model m --out r.html")


def test_a_new_database(copy):
    (copy / "tan_pipelines/databases/toy.py").write_text(TOY)
    schemes = copy / "tan_pipelines/databases/schemes.py"
    edit(schemes, "SCHEMES = {", 'SCHEMES = {"toy": "toy.Toy",')
    edit(schemes, "DIALECTS = {", 'DIALECTS = {"toy": "toy.DIALECT",')
    with duckdb.connect(copy / "shop.store") as store:
        store.register("frame", churn())
        store.execute("CREATE TABLE customers AS FROM frame")
    reading = "toy://shop --table customers --partition-by plan --model m"
    tan_in(copy, f"train {reading} --target churned --key id")
    tan_in(copy, f"score {reading} --out toy://shop")
    tan_in(copy, "audit --model m --source toy://shop")
    query = tan_in(copy, "export --model m --format sql --dialect toy --table customers")
    with duckdb.connect(copy / "shop.store") as store:
        compared = f"FROM ({query.strip().rstrip(';')}) AS q JOIN scores AS s USING (id)"
        rows, gap = store.sql(
            f"SELECT count(*), max(abs(q.p_yes - s.p_yes)) {compared}"
        ).fetchall()[0]
    assert rows == 1500 and gap < 1e-9


def test_the_typed_keywords_are_current():
    written = (ROOT / "pipelines/config/keywords.py").read_text("utf-8")
    assert written == keywords_source(), "run `make keywords`"
