"""Large tables train, and tables past a limit are refused, in bounded memory."""

import os
import subprocess

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import TAN

MEMORY_CAP = 2 * 2**30
# A child starts with its parent's high-water mark, so a small launcher goes between.
LAUNCHER = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))"""


def table(rows, columns, levels, classes):
    random = np.random.default_rng(0)
    values = pl.DataFrame(random.integers(0, levels, (rows, columns)))
    return values.select(("v" + pl.all().cast(pl.String)).name.keep()).with_columns(
        y=random.integers(0, classes, rows)
    )


def train(frame, tmp_path):
    frame.write_parquet(tmp_path / "t.parquet")
    command = [*TAN, "train", tmp_path / "t.parquet", "--target", "y", "--model", tmp_path / "m"]
    done = subprocess.run([TAN[0], "-c", LAUNCHER, *command], capture_output=True, text=True)
    peak = int(done.stdout.split()[-1]) * (1 if os.uname().sysname == "Darwin" else 1024)
    assert peak < MEMORY_CAP
    return done


@pytest.mark.parametrize(
    "shape",
    [(1500, 1000, 4, 2), (40_000, 20, 10, 200), (3_000_000, 1, 1_060_000, 2)],
    ids=["1,000 columns", "200 classes", "a million values"],
)
def test_large_tables_train(shape, tmp_path):
    done = train(table(*shape), tmp_path)
    assert done.returncode == 0 and f"{shape[1]} used" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((30, 5001, 2, 2), "the limit is 5,000"),
        ((9000, 2, 2, 5000), "more than 1,000 distinct values"),
        ((3000, 300, 2, 900), "merge classes"),
        ((4000, 300, 200, 10), "levels): lower max_levels"),
    ],
    ids=["columns", "classes", "both", "cells"],
)
def test_tables_past_a_limit_are_refused(shape, message, tmp_path):
    done = train(table(*shape), tmp_path)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize("kind", ["aode", "bn"])
def test_costly_kinds_ask_for_fewer_columns(kind):
    frame = table(50, 201, 2, 2)
    with pytest.raises(tan.TanError, match="at most 200 columns"):
        tan.fit(frame, "y", kind=kind)
    assert len(tan.fit(frame, "y", kind=kind, select=5).summary()["columns"]) <= 5
