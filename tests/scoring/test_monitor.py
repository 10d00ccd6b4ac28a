import polars as pl
import pytest
from sklearn import metrics

import tan_pipelines as tan
from tests.support import churn, cli, refused, write_partitions

# The same customers are scored every day, so a label belongs to a customer and a day.
DAYS = {f"0{day}": churn(400, day).with_columns(id=pl.int_range(400)) for day in (1, 2, 3)}
LABELS = pl.concat(rows.select("id", "churned", day=int(day)) for day, rows in DAYS.items())


@pytest.fixture
def source(model, output, tmp_path):
    write_partitions(tmp_path / "in", DAYS, "day")
    tan.score(tmp_path / "in", model, output.out)
    return tmp_path / "in"


def test_metrics_by_partition_equal_scikit_learns(source, model, output):
    arrived = LABELS[:500].sample(fraction=1, shuffle=True, seed=0).cast({"id": pl.String})
    report = tan.monitor(pl.concat([arrived, arrived[:9]]), "churned", output.out)
    assert [each["coverage"] for each in report["results"]] == [1, 0.25, 0]
    assert report["joined_by"] == ["id", "day"] and report["results"][2]["auc"] is None
    for result, rows in zip(report["results"], [DAYS["01"], DAYS["02"][:100]], strict=False):
        p, truth = tan.load(model).predict_proba(rows)["p_yes"], rows["churned"] == "yes"
        assert [result["auc"], result["log_loss"], result["accuracy"]] == pytest.approx(
            [
                metrics.roc_auc_score(truth, p),
                metrics.log_loss(truth, p),
                metrics.accuracy_score(truth, p > 0.5),
            ]
        )
    tan.monitor(LABELS[800:], "churned", output.out)
    kept = output.table("_monitor").sort("source_partition")
    assert kept["labelled"].to_list() == [400, 100, 400]


def test_replaced_scores_are_measured_under_their_own_version(source, model, output):
    first = tan.monitor(LABELS, "churned", output.out)["results"]
    newer = tan.fit(pl.concat(DAYS.values()), "churned", key="id").save(model)
    tan.score(source, model, output.out, rescore=True, until=1)
    replaced, current, *rest = tan.monitor(LABELS, "churned", output.out)["results"]
    assert replaced == first[0] | {"is_current": False} and rest == first[1:]
    assert current["model_version"] == newer and current["log_loss"] != replaced["log_loss"]


def test_limits_and_windows(source, output, tmp_path):
    broken = pl.when(pl.col("day") == 2).then(pl.col("churned").reverse()).otherwise("churned")
    LABELS.with_columns(churned=broken)[:810].write_csv(tmp_path / "labels.csv")
    command = ["monitor", tmp_path / "labels.csv", "--target", "churned", "--out", output.out]
    failed = cli(*command, "--min-auc", 0.65, status=3)
    assert "day=02: auc is" in failed.stderr and "day=03" not in failed.stderr
    assert "day=03: coverage" in cli(*command, "--min-coverage", 0.5, status=3).stderr
    assert "day=02" not in cli(*command, "--min-auc", 0.65, "--to", 1).stdout


def test_labels_that_cannot_be_joined_are_refused(source, output, tmp_path):
    command = ["monitor", tmp_path / "labels.csv", "--target", "churned", "--out", output.out]
    for labels, message in [
        (LABELS.drop("day"), "has the labels 'no' and 'yes'"),
        (LABELS.with_columns(pl.col("id") + 9999), "no label belongs"),
        (LABELS.rename({"id": "customer"}), "no column 'id'"),
    ]:
        labels.write_csv(tmp_path / "labels.csv")
        assert message in refused(*command)
    LABELS[:400].with_columns(day=40).write_csv(tmp_path / "labels.csv")
    assert "joined by id;" in cli(*command, "--key", "id").stdout
