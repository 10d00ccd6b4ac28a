"""Names, values, labels and partition values stay text through every step."""

import duckdb
import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import assert_close, cli

ODD = ["it's", 'a "b"', "x;y", "../up", "a.b", "^.*$", "价格", "100%", "a=b", "*", "back\\slash"]
OURS = ["count", "n", "class", "row", "weight", "cell", "t", "token", "model_version"]


@pytest.mark.parametrize("form", ["parquet", "csv", "duckdb"])
def test_every_step(form, tmp_path):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {name: random.choice(ODD, 600) for name in ODD + OURS} | {"prediction": np.arange(600)}
    )
    source, model, out = (
        tmp_path / f"it's [a] {{b}}.{form}",
        tmp_path / "m'[x]*",
        tmp_path / "out's",
    )
    reading = {"partition_by": ["a=b"]} if form == "duckdb" else {}
    if form == "duckdb":
        with duckdb.connect(source) as connection:
            connection.from_arrow(frame.to_arrow()).create("t")
    else:
        getattr(frame, f"write_{form}")(source)
    tan.train(
        source,
        "^.*$",
        model,
        key="prediction",
        root="*",
        text="token",
        holdout=0.1,
        where='"a ""b""" <> \'x\'',
        **reading,
    )
    assert tan.audit(model, source)["passed"]
    tan.score(source, model, out, reasons=2, **reading)
    files = list(out.rglob("*.parquet"))
    assert len(files) == (len(ODD) if reading else 1) and len(list(tmp_path.iterdir())) == 4
    scores = pl.concat(pl.read_parquet(file.read_bytes()) for file in files).sort("key_prediction")
    expected = tan.load(model).predict_proba(frame)
    assert set(scores["prediction"]) <= set(ODD) and expected.columns == [
        f"p_{label}" for label in sorted(ODD)
    ]
    assert_close(
        [scores.get_column(name) for name in expected.columns], expected.to_numpy().T, 1e-12
    )
    if reading:
        assert set(
            duckdb.read_parquet(list(map(str, files)), hive_partitioning=True).pl()[:, -1]
        ) == set(ODD)
    cli("explain", source, "--model", model)
    cli("report", "--model", model, "--out", tmp_path / "r.html")
    assert tan.evaluate(source, "^.*$", folds=2, group="*")["results"][0]["rows"] == 600
