"""Kind auto."""

import numpy as np
import polars as pl

import tan_pipelines as tan
from tests.support import assert_close, cli, refused


def parity(rows=3000):
    """No pair of columns says anything about the class."""
    bits = np.random.default_rng(0).integers(0, 2, (5, rows))
    return pl.DataFrame({f"b{n}": own for n, own in enumerate(bits)} | {"y": bits[:4].sum(0) % 2})


def test_it_picks_what_validates_best_and_says_so(tmp_path):
    parity().write_parquet(tmp_path / "rows.parquet")
    arguments = [tmp_path / "rows.parquet", "--target", "y", "--kind", "auto"]
    summary = cli("train", *arguments, "--model", tmp_path / "model", "--holdout", 0.2).stdout
    assert "auto chose kind grown" in summary
    assert tan.load(tmp_path / "model").summary()["kind"] == "grown"
    assert "name the kinds" in refused("evaluate", *arguments)


def test_the_chosen_kind_is_fitted_on_all_rows_with_the_other_settings():
    rows = parity(600)
    chosen = tan.fit(rows, "y", kind="auto", estimator="laplace")
    [note] = [note for note in chosen.summary()["notes"] if note.startswith("auto")]
    assert "grown" not in note and "600 validation rows" in note
    named = tan.fit(rows, "y", kind=chosen.summary()["kind"], estimator="laplace")
    assert_close(chosen.predict_proba(rows), named.predict_proba(rows))
