"""Against an S3 mock."""

import polars as pl

import tan_pipelines as tan
from tan_pipelines.runtime.location import Location
from tests.support import assert_close, churn, contents, refused

ROWS = churn()
EXPECTED = tan.fit(ROWS, "churned", key="id")


def test_data_models_and_scores_on_s3(bucket):
    for (plan,), rows in ROWS.group_by("plan"):
        with (Location.of(f"{bucket}/in/plan={plan}/a.parquet")).replacing() as file:
            rows.drop("plan").write_parquet(file)
    source, model, out = (f"{bucket}/{name}" for name in ("in", "m", "out"))
    tan.train(source, "churned", model, key="id")
    assert contents(tan.load(model)) == contents(EXPECTED) and tan.audit(model, source)["passed"]
    assert (
        tan.train(source, "churned", model, key="id", keep_versions=1)["partitions_counted"] == []
    )
    assert [tan.score(source, model, out)["rows"] for _ in range(2)] == [1500, 0]
    scores = pl.read_parquet(Location.of(f"{out}/plan=pro/tan-scores.parquet").read_bytes())
    assert_close(scores["p_yes"], EXPECTED.predict_proba(ROWS.filter(plan="pro"))["p_yes"], 0)
    Location.of(f"{bucket}/t.csv").write_bytes(ROWS.write_csv().encode())
    assert contents(tan.fit(f"{bucket}/*.csv", "churned", key="id")) == contents(EXPECTED)
    assert "no such" in refused("train", f"{bucket}/absent", "--target", "y", "--model", model)
