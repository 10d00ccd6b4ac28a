import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import churn, cli, cli_json, refused


@pytest.fixture
def train(tmp_path):
    churn(4000).write_parquet(tmp_path / "t.parquet")

    def run(*flags, status=0):
        return cli_json(
            "train",
            tmp_path / "t.parquet",
            "--target",
            "churned",
            "--model",
            tmp_path / "m",
            *flags,
            status=status,
        )

    return run


@pytest.mark.parametrize(
    "gate",
    [("--min-rows", 5000), ("--min-auc", 0.95), ("--min-accuracy", 0.95), ("--max-log-loss", 0.1)],
)
def test_a_failed_gate_leaves_the_current_version(train, gate, tmp_path):
    good = train("--min-rows", 1000, "--min-auc", 0.7)["version"]
    bad = train(*gate, status=3)["version"]
    assert tan.load(tmp_path / "m").version == good
    assert [v["status"] for v in cli_json("models", "--model", tmp_path / "m")] == [
        "current",
        "rejected",
    ]
    cli("promote", bad, "--model", tmp_path / "m", status=3)
    cli("promote", bad, "--model", tmp_path / "m", "--force")
    assert tan.load(tmp_path / "m").version == bad


@pytest.mark.parametrize("keys", [(), ("--key", "id")])
def test_a_worse_model_is_rejected_on_rows_that_neither_saw(train, keys, tmp_path):
    first = train("--holdout", 0.25, *keys)
    assert (
        first["rows"] + first["held_out"]["rows"] == 4000 and 900 < first["held_out"]["rows"] < 1100
    )
    assert tan.audit(tmp_path / "m", tmp_path / "t.parquet")["passed"]
    churn(4000).reverse().write_parquet(tmp_path / "t.parquet")
    assert train("--holdout", 0.25, *keys)["held_out"] == pytest.approx(first["held_out"])
    (gate,) = train("--holdout", 0.4, "--exclude", "tenure", *keys, status=3)["gates"]
    assert f"on {first['held_out']['rows']:,.0f} rows that neither" in gate["detail"]


def test_no_comparison_is_claimed_on_rows_that_the_current_version_saw(train, tmp_path):
    train()
    assert train("--holdout", 0.2, "--exclude", "tenure")["gates"][0]["passed"] is None
    train()
    churn(2000, 1).write_csv(tmp_path / "v.csv")
    assert (
        train("--validation", tmp_path / "v.csv", "--exclude", "tenure", status=3)["rows"] == 4000
    )


def test_equal_rows_are_held_out_evenly(tmp_path):
    pl.DataFrame({"x": list("ab") * 500, "y": list("pq") * 500}).write_parquet(
        tmp_path / "t.parquet"
    )
    report = tan.train(tmp_path / "t.parquet", "y", tmp_path / "m", holdout=0.2)
    assert list(report["classes"].values()) == pytest.approx([400, 400], abs=3)


def test_compare_roll_back_and_prune(train, tmp_path):
    folder = tmp_path / "m"
    first, second, third = (train(*flags)["version"] for flags in ((), ("--kind", "nb"), ()))
    changes = cli_json("models", "--model", folder, "--compare", first, second[-9:])
    assert changes["edges_lost"] == [["plan", "region"], ["plan", "spend"], ["plan", "tenure"]]
    assert changes["settings"] == {"kind": ["tan", "nb"]}
    assert "Edges +" in cli("models", "--model", folder, "--compare", second, third).stdout
    for expected in (second, first):
        assert cli_json("promote", "--model", folder, "--rollback") == {"current": expected}
    assert "no earlier version" in refused("promote", "--model", folder, "--rollback")
    assert [v["version"] for v in cli_json("models", "--model", folder, "--keep", 1)] == [
        first,
        third,
    ]
    assert tan.load(folder / "versions" / third).version == tan.load(folder, third).version == third
    assert list(train("--keep-versions", 1)["spared"]) == [first]
    cli("models", "--model", folder, "--keep", 1, "--force")
    assert len(list((folder / "versions").iterdir())) == 1


def test_holding_out_keeps_the_way_columns_are_read(tmp_path):
    codes = (
        pl.when(pl.col("id") == 7).then(pl.lit("none yet")).otherwise(pl.format("{}.50", "tenure"))
    )
    churn().with_columns(tenure=codes, junk=codes).write_csv(tmp_path / "t.csv")
    options = {"categorical": "tenure", "exclude": "junk", "where": "plan <> 'x'", "holdout": 0.2}
    report = tan.train(tmp_path / "t.csv", "churned", tmp_path / "m", **options)
    assert report["rows"] + report["held_out"]["rows"] == 1500
    schema = tan.load(tmp_path / "m").trained.model.schema
    assert "1.50" in schema.variable(schema.node("tenure")).values
    assert tan.audit(tmp_path / "m", tmp_path / "t.csv")["passed"]
