import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines import classifier
from tan_pipelines.training import update, waiting_rows
from tests.support import churn, contents


def rows(count, seed=0):
    return churn(count, seed).with_columns(
        w=pl.col("id") % 3 + 1,
        is_new=pl.col("tenure") < 9,
        case=pl.when(pl.col("id") % 2 == 0)
        .then(pl.lit("a"))
        .otherwise(pl.lit("A"))
        .cast(pl.Categorical),
    )


def at_once(model, row):
    """An option, even one that changes nothing, has the row learned there and then.
    It is counted as many rows would be."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(update, "FEW_ROWS", 0)
        return model.update(row, header=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"estimator": "laplace", "weight": "w"},
        {"estimator": "backoff", "kind": "kdb"},
        {"kind": "kdb"},
        {"estimator": "laplace", "bags": 2},
    ],
    ids=str,
)
def test_rows_that_wait_give_the_same_model(options, monkeypatch):
    monkeypatch.setattr(classifier, "MOST_WAITING", 3)
    lazy = eager = tan.fit(rows(300), "churned", key="id", **options)
    new = rows(8, seed=1).to_dicts()
    new[1]["spend"] = None
    new[6]["plan"] = "a new plan"
    for row in new:
        lazy = lazy.update(row)
        eager = at_once(eager, row)
    assert contents(lazy) == contents(eager)
    assert lazy.trained.summary == eager.trained.summary


def test_single_rows_of_any_form_are_learned_together_and_once(monkeypatch):
    first = tan.fit(rows(300), "churned", key="id", estimator="laplace")
    calls = []
    monkeypatch.setattr(
        waiting_rows, "update", lambda *given: calls.append(1) or update.update(*given)
    )
    monkeypatch.setattr(classifier, "update", None)
    one = rows(1, seed=2)
    model = first
    forms = [one, one.to_arrow(), one.to_pandas(), one.to_dicts(), one.row(0, named=True)]
    for form in (*forms, one.to_dict(as_series=False)):
        model = model.update(form)
    assert not calls
    assert (model.summary()["rows"], first.summary()["rows"]) == (306, 300)
    assert np.isfinite(model.predict_proba(one).to_numpy()).all() and len(calls) == 1


def test_a_bad_row_is_refused_at_once():
    model = tan.fit(rows(300), "churned", key="id", weight="w", estimator="laplace")
    row = rows(1).row(0, named=True)
    for change, message in [({"spend": "lots"}, "not a number"), ({"w": -1}, "0 or more")]:
        with pytest.raises(tan.TanError, match=message):
            model.update(row | change)
