"""The audit of Gaussian terms."""

import polars as pl
import pytest

import tan_pipelines as tan
from tests.audit.prompts import run_script
from tests.audit.test_checks import (  # noqa: F401
    alter,
    change_gaussian,
    failed_checks,
    stored,
    with_measures,
)
from tests.audit.test_script import (  # noqa: F401
    export,
    fresh_schema,
    from_files,
    light,
    within,
)
from tests.support import churn, cli

ROWS = with_measures(churn(600).drop("id", "joined")).with_columns(
    measure0=pl.when(pl.col("tenure") > 5).then("measure0"), share=1.5 + pl.col("tenure") % 3
)


@pytest.mark.parametrize("field", ["scores", "means", "roots"])
@pytest.mark.parametrize("change", [lambda x: x + 1e-4, lambda x: -x, lambda x: None])
def test_an_altered_parameter_is_found(field, change, stored):  # noqa: F811
    alter(stored, "components", change_gaussian(field, change))
    assert failed_checks(stored) == {"gaussians"}


@pytest.mark.parametrize("options", [{"kind": "grown"}, {"bags": 2}, {"weight": "share"}], ids=str)
def test_a_model_with_them_is_clean_also_after_an_update(options, tmp_path):
    tan.fit(ROWS, "churned", **options).save(tmp_path / "m")
    cli("audit", "--model", tmp_path / "m")
    more = ROWS[:50].with_columns(churned=pl.lit("maybe"))
    updated = tan.load(tmp_path / "m").update(more)
    assert updated.trained.model.members[0][0].gaussians
    updated.save(tmp_path / "later")
    cli("audit", "--model", tmp_path / "later")


def test_every_database_rechecks_them(light, tmp_path):  # noqa: F811
    model = from_files(tmp_path, light, ROWS)
    schema = fresh_schema()
    assert run_script(light, export(model, light, "--table", "t", "--schema", schema)) == []
    roots = within(light, schema, "gaussian_roots")
    light.run(f"INSERT INTO {roots} VALUES (0, 0, 0, 1, 0, 0.001)")
    query = f"SELECT * FROM {within(light, schema, 'check_gaussians')}"
    if light.name == "mariadb":  # which has to be asked for hash joins, as the script does
        query = f"SET STATEMENT join_cache_level = 4 FOR {query}"
    assert len(light.run(query))
