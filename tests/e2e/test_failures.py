"""Killed runs, full disks, dropped connections and runs that overlap.

TAN_KILLS sets how many times each command is killed.
"""

import os
import random
import resource
import shutil
import signal
import subprocess
import time

import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.errors import Unavailable
from tan_pipelines.config.scores import ScoreSettings
from tan_pipelines.scoring.run import score
from tests.support import TAN, churn, contents, process, read_scores, write_partitions

KILLS = int(os.environ.get("TAN_KILLS", 4))
MONTHS = range(6)


class Scene:
    """A model and scores of old rows, and a source that has since been restated."""

    def __init__(self, folder):
        self.source, self.model, self.out = (folder / name for name in ("in", "live/m", "live/s"))
        self.commands = {
            "train": [
                "train",
                self.source,
                "--target",
                "churned",
                "--key",
                "id",
                "--model",
                self.model,
            ],
            "score": ["score", self.source, "--model", self.model, "--out", self.out],
        }
        write_partitions(self.source, {month: churn(4000, month) for month in MONTHS})
        self.run("train"), self.run("score")
        shutil.copytree(folder / "live", folder / "start")
        self.folder, self.old = folder, {name: self.state(name) for name in self.commands}
        write_partitions(self.source, {month: churn(5000, 10 + month) for month in MONTHS})

    def run(self, name):
        if name == "train":
            tan.train(self.source, "churned", self.model, key="id")
        else:
            tan.score(self.source, self.model, self.out)
        return self.state(name)

    def reset(self):
        shutil.rmtree(self.folder / "live")
        shutil.copytree(self.folder / "start", self.folder / "live")

    def start(self, name):
        return subprocess.Popen([*TAN, *self.commands[name]], stdout=subprocess.DEVNULL)

    def state(self, name):
        """What a reader sees, in the units that are replaced whole."""
        if name == "train":
            return [contents(tan.load(self.model))]
        parts = [read_scores(self.out / f"month={month}").rows() for month in MONTHS]
        assert len(pl.read_parquet(self.out)) == sum(map(len, parts))
        return parts

    def assert_whole_then_mended(self, name, new):
        for seen, *either in zip(self.state(name), self.old[name], new, strict=True):
            assert seen in either
        assert self.run(name) == new
        assert not list(self.folder.rglob("*.partial"))


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


both_commands = pytest.mark.parametrize("name", ["train", "score"])


@both_commands
def test_sigkill_at_random_moments(scene, name):
    lock = (scene.model if name == "train" else scene.out) / ".lock"

    def start_working():
        """Returns once the run holds its lock, so that no kill is spent on start-up."""
        scene.reset()
        lock.unlink(missing_ok=True)
        running = scene.start(name)
        while not lock.exists() and running.poll() is None:
            time.sleep(0.001)
        return running, time.perf_counter()

    running, started = start_working()
    assert running.wait() == 0
    seconds, new, moments = time.perf_counter() - started, scene.state(name), random.Random(0)
    assert new != scene.old[name]
    killed = 0
    for turn in range(KILLS):
        running, _ = start_working()
        time.sleep(seconds * (turn + moments.random()) / KILLS)
        running.send_signal(signal.SIGKILL)
        killed += running.wait() == -signal.SIGKILL
        scene.assert_whole_then_mended(name, new)
    print(f"{killed} of {KILLS} signals ended a live run")
    assert killed


@both_commands
def test_a_disk_that_takes_no_more(scene, name):
    new = scene.run(name)
    scene.reset()
    done = process(
        *scene.commands[name],
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert done.stderr.count("\n") == 1 and scene.state(name) == scene.old[name]
    scene.assert_whole_then_mended(name, new)


@both_commands
def test_two_runs_at_once(scene, name):
    new = scene.run(name)
    scene.reset()
    assert [running.wait() for running in [scene.start(name) for _ in range(2)]] == [0, 0]
    assert scene.state(name) == new


def test_a_connection_dropped_while_scores_are_written(postgres, tmp_path):
    postgres.load("rows", churn())
    tan.fit(churn(), "churned", key="id").save(tmp_path)
    options = {"source": postgres.url, "table": "rows", "model": tmp_path, "out": postgres.url}
    tan.score(**options)
    before = postgres.run("SELECT * FROM scores ORDER BY id")
    postgres.run("DELETE FROM rows WHERE id >= 1000")
    postgres.run(
        "CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS "
        "$$BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NEW; END$$"
    )
    postgres.run("CREATE TRIGGER hang_up AFTER INSERT ON scores EXECUTE FUNCTION hang_up()")

    def with_a_second_try(name, work):
        if name != "score":
            return work()
        with pytest.raises(Unavailable):
            work()
        assert postgres.run("SELECT * FROM scores ORDER BY id").equals(before)
        postgres.run("DROP TRIGGER hang_up ON scores")
        return work()

    assert score(ScoreSettings(**options), step=with_a_second_try).rows == 1000
    assert postgres.run("SELECT * FROM scores ORDER BY id").equals(before[:1000])
