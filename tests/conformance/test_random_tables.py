"""Small awkward tables under random settings: everything runs, and the pieces agree."""

import duckdb
import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import applies, assert_close

KINDS = ["nb", "tan", "spode", "aode", "kdb", "multinet", "bn", "grown"]
EXTRAS = [
    {"bags": 3},
    {"select": 2},
    {"max_redundancy": 0.5},
    {"max_levels": 1},
    {"binning": "mdl"},
    {"binning": "width", "bins": 2},
    {"edges": "bic"},
    {"k": "auto"},
    {"min_cmi_sigmas": 0},
    {"root_by": "cmi"},
    {"weight": "w"},
]


def random_table(random):
    rows = int(random.choice([2, 3, 10, 60]))
    makers = [
        lambda: random.choice(list("abc")[: random.integers(1, 4)], rows),
        lambda: random.integers(0, random.integers(1, 30), rows),
        lambda: random.normal(size=rows) * 10.0 ** random.integers(-8, 8),
        lambda: random.random(rows) < 0.3,
    ]
    columns = {}
    for position in range(random.integers(1, 6)):
        hidden = random.random(rows) < random.choice([0, 0, 0.4])
        hidden[0] = False
        columns[f"x{position}"] = pl.Series(makers[random.integers(4)]()).set(
            pl.Series(hidden), None
        )
    labels = np.r_[0, 1, random.integers(0, random.integers(2, 5), rows - 2)]
    return pl.DataFrame(columns | {"y": labels, "w": random.random(rows) * 3 + 0.01})


@pytest.mark.parametrize("seed", range(80))
def test_a_random_table(seed, tmp_path):
    random = np.random.default_rng(seed)
    frame, options = random_table(random), {"kind": KINDS[seed % 8]}
    if options["kind"] != "grown":
        options["estimator"] = str(random.choice(["laplace", "backoff", "weighted"]))
    for extra in random.choice(EXTRAS, 2):
        options |= {name: value for name, value in extra.items() if applies(name, options["kind"])}
    frame = frame if "weight" in options else frame.drop("w")
    frame.write_parquet(tmp_path / "t.parquet")
    tan.train(tmp_path / "t.parquet", "y", tmp_path / "m", **options)
    assert tan.audit(tmp_path / "m", tmp_path / "t.parquet")["passed"]
    model = tan.load(tmp_path / "m")
    holes = frame.select(
        pl.when(pl.Series(random.random(len(frame)) < 0.7)).then(c).alias(c) for c in frame.columns
    )
    expected = model.predict_proba(holes)
    assert_close(expected.sum_horizontal(), np.ones(len(frame)))
    with duckdb.connect() as connection:
        connection.register("rows", holes)
        assert_close(
            connection.sql(model.export("sql", table="rows")).pl()[expected.columns], expected
        )
    assert model.explain(holes)["row"].n_unique() == len(frame)
    assert tan.score(tmp_path / "t.parquet", tmp_path / "m", tmp_path / "s", reasons=7)[
        "rows"
    ] == len(frame)
    model.update(frame).save(tmp_path / "m")
