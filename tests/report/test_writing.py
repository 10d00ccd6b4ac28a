import re
import shutil

import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.errors import CheckFailed, TanError
from tan_pipelines.config.scores import OutputChoice
from tan_pipelines.registry.folder import Registry
from tan_pipelines.report.number_text import percent
from tan_pipelines.training import report_rows
from tan_pipelines.training.report import write_job_report, write_report
from tests.report.cases import write
from tests.support import churn, write_partitions

FIRST_RELEASE = """

<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'">
<link rel="icon" href="data:,">
<title>Model report: churned</title>
"""


def shown(file):
    """The page's words, without its scripts."""
    page = file.read_text("utf-8").partition('<script type="application/json" id="findings">')[0]
    return " ".join(re.sub(r"<script.*?</script>|<[^>]*>", " ", page).split())


def lead(file):
    return re.search(r'class="lead">(.*?)</p>', file.read_text("utf-8"))[1]


@pytest.fixture
def source(tmp_path):
    return write_partitions(tmp_path / "in", {1: churn(500), 2: churn(500, seed=1)})


@pytest.fixture
def model(source, tmp_path):
    tan.train(source, "churned", tmp_path / "m", key="id", holdout=0.2)
    return tmp_path / "m"


def test_only_a_report_is_replaced(model, source, tmp_path):
    (tmp_path / "page.html").write_text("<!doctype html><title>Model report: mine</title>")
    for file in (source / "month=1" / "part.parquet", tmp_path / "page.html"):
        before = file.read_bytes()
        with pytest.raises(TanError, match="exists and is not a report"):
            tan.load(model).report(file)
        with pytest.raises(TanError, match="exists and is not a report"):
            write_job_report(Registry(model), None, str(file), None)
        assert file.read_bytes() == before
    with pytest.raises(TanError, match="is not a file"):
        tan.load(model).report(source)
    for text in ("", FIRST_RELEASE):
        (tmp_path / "r.html").write_text(text)
        assert "held out" in shown(write(tmp_path))
    assert "held out" in shown(write(tmp_path))


def test_missing_scores_and_another_models_are_refused(model, source, tmp_path):
    with pytest.raises(TanError, match="holds no scores"):
        write(tmp_path, "--scores", tmp_path / "nowhere")
    tan.train(source, "churned", tmp_path / "other")
    tan.score(source, tmp_path / "other", tmp_path / "s")
    with pytest.raises(TanError, match="scores of another model"):
        write(tmp_path, "--scores", tmp_path / "s")
    with pytest.raises(TanError, match="where needs a source"):
        write(tmp_path, "--where", "tenure > 3")
    assert not (tmp_path / "r.html").exists()


@pytest.mark.parametrize("out", ["s", "s.duckdb"])
def test_an_earlier_versions_scores_are_this_models(model, source, tmp_path, out):
    first = tan.score(source, model, tmp_path / out)["version"]
    tan.monitor(source, "churned", tmp_path / out)
    tan.train(source, "churned", model, key="id", holdout=0.2)
    text = shown(write(tmp_path, "--scores", tmp_path / out))
    assert f"month=2 {first} 500 100.0%" in text and f"scored by version {first}" in text


def test_a_failed_audit_is_written_and_then_exits_3(model, tmp_path):
    import pyarrow.parquet as pq

    (file,) = model.glob("versions/*/counts.parquet")
    counts = pq.read_table(file)
    doubled = pl.from_arrow(counts["n"]).scatter(0, 10**6).to_arrow().cast(counts["n"].type)
    pq.write_table(counts.set_column(counts.column_names.index("n"), "n", doubled), file)
    with pytest.raises(CheckFailed, match="the audit failed") as raised:
        write(tmp_path)
    assert raised.value.exit_status == 3 and "The audit failed" in shown(tmp_path / "r.html")


def test_training_rows_are_never_called_held_out(model, source, tmp_path):
    held_out = tan.load(model).summary()["held_out"]["rows"]
    text = shown(write(tmp_path, "--source", source))
    assert f"{held_out:.0f} rows that this version did not train on" in text
    tan.train(source, "churned", model, key="id")
    copy = shutil.copytree(source, tmp_path / "copy")
    for rows in (source, copy):
        text = shown(write(tmp_path, "--source", rows))
        assert "may flatter" in text and not re.search("held.out|test rows|did not train", text)


def test_figures_of_format_1_lack_the_newer_metrics(model, tmp_path):
    trained = Registry(model).load()
    newer = ("average_precision", "ks", "by_class", "baseline", "unweighted_rows")
    old = {name: value for name, value in trained.lineage.held_out.items() if name not in newer}
    write_report(trained.with_lineage(held_out=old), str(tmp_path / "old.html"))
    assert lead(tmp_path / "old.html") == lead(write(tmp_path))
    assert "Average precision" in shown(tmp_path / "r.html")
    assert "Average precision" not in shown(tmp_path / "old.html")


def test_weights_are_not_called_rows_and_choices_are_named(tmp_path):
    frame = churn(500).with_columns(w=pl.col("tenure") / 7 + 1)
    model = tan.fit(frame[:300], "churned", weight="w", threshold=0.2, prior={"yes": 0.02})
    model.report(tmp_path / "r.html", frame[300:])
    text = shown(tmp_path / "r.html")
    assert lead(tmp_path / "r.html").startswith("By weight") and "200 labelled rows" in text
    assert "threshold of 0.2" in text and "set to yes 0.02" in text


def test_rows_of_one_class_or_an_unseen_one_make_a_report(tmp_path):
    model = tan.fit(churn(300), "churned")
    for label in ("yes", "no", "maybe"):
        model.report(tmp_path / "r.html", churn(50, seed=1).with_columns(churned=pl.lit(label)))
        assert "are of one class" in shown(tmp_path / "r.html")


@pytest.mark.parametrize("out", ["s", "s.duckdb"])
def test_a_nightly_report_keeps_the_performance_without_reading(source, tmp_path, monkeypatch, out):
    registry = Registry(tmp_path / "m")
    file = tmp_path / "r.html"
    scores = OutputChoice(out=str(tmp_path / out))
    first = tan.train(source, "churned", tmp_path / "m", key="id")["version"]
    write_job_report(registry, first, str(file), scores)
    after_training = lead(file)
    assert "cross-validation" in shown(file) and not (tmp_path / out).exists()
    challenger = tan.train(source, "churned", tmp_path / "m", kind="nb", promote=False)["version"]
    write_job_report(registry, challenger, str(file), scores)
    assert lead(file) != after_training

    monkeypatch.setattr(report_rows, "evaluate", None)
    monkeypatch.setattr(report_rows, "explain_rows", None)
    tan.score(source, tmp_path / "m", tmp_path / out)
    for _ in range(2):
        write_job_report(registry, first, str(file), scores)
        assert lead(file) == after_training and "month=2 500" in shown(file)
    file.unlink()
    write_job_report(registry, first, str(file), scores)
    assert "has not been measured" in lead(file)


def test_tokens_come_with_their_ratios_and_counts():
    rows = {"body": ["win prize"] * 30 + ["see you"] * 60 + ["win you"] * 10}
    model = tan.fit(rows | {"y": ["spam"] * 30 + ["ham"] * 70}, "y", text="body")
    best, second = model.summary()["token_evidence"]["body"]["spam"][:2]
    assert (best["token"], best["count"], best["other_count"]) == ("prize", 30, 0)
    assert (second["token"], second["count"], second["other_count"]) == ("win", 30, 10)
    assert best["ratio"] > second["ratio"] > 1 and "(30:10)" in repr(model)
    assert model.summary()["telling_tokens"]["body"]["spam"][:2] == ["prize", "win"]


def test_a_rare_event_does_not_round_to_nothing():
    shares = (0, 0.0004, 0.5, 0.99996, 1e-9, 1)
    assert list(map(percent, shares)) == ["0.0%", "0.04%", "50.0%", "99.996%", "<0.0001%", "100.0%"]
