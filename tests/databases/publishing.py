"""Scores that say which generation they are, and ways to stop a run at a chosen statement."""

import logging
import os
import re
import signal
import sys
from contextlib import contextmanager
from datetime import UTC, datetime

import pyarrow as pa

from tan_pipelines.databases.schemes import find_database
from tan_pipelines.runtime.log import queries
from tan_pipelines.scoring.outputs.table import ScoreTable
from tan_pipelines.scoring.record import PartitionRecord

ROWS = 6  # in every generation, so that no count can tell them apart
CHANGES_DATA = re.compile(r"\s*(CREATE|INSERT|DELETE|ALTER|DROP|COMMIT)")


class Killed(BaseException):
    pass


def score_table(url):
    return ScoreTable(find_database(url), "scores")


def record(partition, generation):
    return PartitionRecord(
        source_partition=partition,
        model_version=str(generation),
        rows=ROWS,
        scored_at=datetime.now(UTC),
        score_psi=0.0,
        features={},
    )


def publish(output, generation, partition="day=1", keys=range(ROWS), **more):
    rows = pa.table(
        {"id": keys, "prediction": ["yes"] * ROWS, "model_version": [str(generation)] * ROWS} | more
    )
    batches = iter([rows.slice(0, 2), rows.slice(2)])
    output.replace(partition, {}, batches, lambda: record(partition, generation))


@contextmanager
def before_each_statement(action):
    """tan logs a statement just before it runs it."""
    handler = logging.Handler()
    handler.handle = lambda entry: action(entry.getMessage())
    level = queries.level
    queries.setLevel(logging.DEBUG)
    queries.addHandler(handler)
    try:
        yield
    finally:
        queries.removeHandler(handler)
        queries.setLevel(level)


def killing_at(number, counted=CHANGES_DATA):
    """No statement runs from that one on, not even to clear up."""
    seen = []

    def action(sql):
        if counted.match(sql):
            seen.append(sql)
        if len(seen) > number:
            raise Killed(seen[number])

    return before_each_statement(action)


def die_between_scores_and_record(sql):
    if re.match(r"(DELETE|INSERT OVERWRITE|ALTER) \w+ .scores_partitions", sql):
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    table = score_table(sys.argv[1])
    with before_each_statement(die_between_scores_and_record), table.writing():
        publish(table, int(sys.argv[2]))
