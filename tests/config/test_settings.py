import pytest

import tan_pipelines as tan
from tan_pipelines.cli import main
from tan_pipelines.config.job import load_job
from tests.support import ROOT, churn, cli, refused

JOB = "model: m\ntrain:\n  source: t.csv\n  target: y\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            JOB + "  estimater: laplace\n",
            "train: unknown setting 'estimater' (did you mean 'estimator'?)",
        ),
        (JOB + "scor: {}\n", "did you mean 'score'"),
        (JOB + "  kind: tree\n", "train.kind: Input should be 'nb', 'tan'"),
        (JOB + "  alpha: -1\n", "greater than 0"),
        (JOB + "  target: z\n", "given twice"),
        (JOB + "  source: [postgresql://u:hunter2@h\n", "not valid YAML"),
        ("model: m\n", "needs a train or a score section"),
        ("", "tan init"),
    ],
)
def test_bad_jobs(text, message, tmp_path):
    (tmp_path / "job.yaml").write_text(text)
    found = refused("run", tmp_path / "job.yaml")
    assert message in found and "hunter2" not in found


def test_yaml_keeps_words_and_codes_as_written(tmp_path):
    (tmp_path / "job.yaml").write_text(
        JOB + "  positive: no\n  from: 007\n  header: false\n  root:\n  k: 3\n  prior: {yes: 0.1}\n"
    )
    train = load_job(tmp_path / "job.yaml").train
    assert (train.positive, train.since, train.header, train.root, train.k) == (
        "no",
        "007",
        False,
        None,
        3,
    )
    assert train.prior == {"yes": 0.1} and train.source == str(tmp_path / "t.csv")


def test_init_writes_a_job_whose_hints_are_valid(tmp_path):
    churn().write_csv(tmp_path / "t.csv")
    text = cli("init", tmp_path / "t.csv", "--target", "churned", "--key", "id").stdout
    for job in (text, text.replace("\n  # ", "\n  ")):
        (tmp_path / "job.yaml").write_text(job)
        assert load_job(tmp_path / "job.yaml").train.key == ["id"]
    assert "did you mean" in refused("init", tmp_path / "t.csv", "--target", "churn")


@pytest.mark.parametrize("name", ["demo", "warehouse"])
def test_the_example_jobs_load(name):
    assert load_job(ROOT / "conf" / f"{name}.yaml").score.out


def test_keywords_are_checked_like_keys():
    with pytest.raises(tan.TanError, match="did you mean 'kind'"):
        tan.fit(churn(), "churned", knd="nb")


@pytest.mark.parametrize("command", main.commands)
def test_every_command_has_help(command):
    assert cli(command, "--help").stdout.startswith("Usage:")
