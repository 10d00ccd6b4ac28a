"""Random lives of a table, a model and their scores, against a simple ledger.

TAN_HISTORIES sets how many are played on each output.
"""

import json
import os
import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import tan_pipelines as tan
from tests.scoring.outputs import KINDS, DuckDB, Folder, Postgres
from tests.support import churn, cli

HISTORIES = int(os.environ.get("TAN_HISTORIES", 6))
INPUTS = ["id", "plan", "tenure"]
ALL, SOME = None, "id % 2 = 0"
picks = st.integers(0, 99)


def rows_of(number):
    return churn(24, number)[*INPUTS, "churned"]


@dataclass(frozen=True)
class Entry:
    """What the ledger knows of one partition's scores."""

    inputs: frozenset
    version: str
    source: str
    where: str | None
    scores: tuple


class Life(RuleBasedStateMachine):
    """The ledger's rule: scores are replaced if they are forced to be or their inputs changed, and
    then only by their own source and filter. Whatever leaves goes to the history."""

    def __init__(self, make_output, played):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.output, self.played = make_output(self.folder), played
        self.model, self.source = self.folder / "model", self.folder / "in"
        self.days, self.made = {}, 0
        self.models, self.line = {}, []  # every version; those that a rollback returns through
        self.ledger, self.history, self.damaged = {}, Counter(), set()

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize()
    def first_night(self):
        self.a_day_arrives()
        self.a_day_arrives()
        self.retrain("promoted")
        self.score()

    def write(self, day, **options):
        folder = self.source / f"day={day}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for position, piece in enumerate(self.days[day].iter_slices(options.pop("rows", 99))):
            piece.write_parquet(folder / f"{position}.parquet", **options)

    def delete(self, day):
        shutil.rmtree(self.source / f"day={day}")

    def write_other_source(self, day, rows):
        other = self.folder / "other"
        shutil.rmtree(other, ignore_errors=True)
        (other / f"day={day}").mkdir(parents=True)
        rows.write_parquet(other / f"day={day}" / "0.parquet")
        return other

    def run(self, command, source, **options):
        return command(source, self.model, self.output.out, **options)

    def compared(self, probability):
        return probability

    def correction(self, day):
        return pl.col("tenure") + (pl.int_range(pl.len()) == 0)

    def pick(self, number):
        return sorted(self.days)[number % len(self.days)]

    def next_rows(self):
        self.made += 1
        return rows_of(self.made)

    @rule()
    def a_day_arrives(self):
        rows = self.next_rows()
        self.days[self.made] = rows.drop("churned")
        self.write(self.made)

    @rule(number=picks, how=st.sampled_from(["labels", "column", "recompress", "compact"]))
    def a_day_is_rewritten(self, number, how):
        day = self.pick(number)
        added = {"labels": {"churned": pl.lit("no")}, "column": {"note": pl.lit(number)}}
        self.days[day] = self.days[day].with_columns(**added.get(how, {})).reverse()
        self.write(day, compression="gzip", rows=7 if how == "compact" else 99)

    @rule(number=picks)
    def a_row_is_corrected(self, number):
        day = self.pick(number)
        self.days[day] = self.days[day].with_columns(self.correction(day))
        self.write(day)

    @precondition(lambda self: len(self.days) > 1)
    @rule(number=picks)
    def a_day_leaves(self, number):
        day = self.pick(number)
        del self.days[day]
        self.delete(day)

    @rule(fate=st.sampled_from(["promoted", "pruning", "challenger", "rejected"]))
    def retrain(self, fate):
        options = {
            "pruning": {"keep_versions": 1},
            "challenger": {"promote": False},
            "rejected": {"min_rows": 999},
        }.get(fate, {})
        with suppress(tan.CheckFailed):
            report = tan.train(self.next_rows(), "churned", self.model, key="id", **options)
            self.models[report["version"]] = tan.load(self.model, report["version"])
            if fate != "challenger":
                self.line.append(report["version"])
        self.line = [v for v in self.line if (self.model / "versions" / v).exists()]
        self.played[fate] += 1

    @precondition(lambda self: len(self.line) > 1)
    @rule()
    def roll_back(self):
        cli("promote", "--model", self.model, "--rollback")
        self.line.pop()
        self.played["rollback"] += 1

    @rule(is_link=st.booleans())
    def the_model_folder_moves(self, is_link):
        self.made += 1
        moved = self.folder / f"model {self.made}"
        moved.symlink_to(self.model) if is_link else self.model.resolve().rename(moved)
        self.model = moved

    @precondition(lambda self: self.ledger)
    @rule(number=picks, is_everything=st.booleans())
    def someone_deletes_scores(self, number, is_everything):
        days = sorted(self.ledger)
        if isinstance(self.output, Folder):
            days = [days[number % len(days)]]
            (self.output.out / f"day={days[0]}" / "tan-scores.parquet").write_bytes(b"")
        elif is_everything:
            self.output.run("TRUNCATE scores")
        else:
            days = [days[number % len(days)]]
            self.output.run(f"DELETE FROM scores WHERE day = {days[0]}")
        self.damaged.update(days)
        self.played["damage"] += 1

    @rule()
    def a_plain_night(self):
        self.score()

    @rule(
        where=st.sampled_from([ALL, SOME]),
        force=st.booleans(),
        rescore=st.booleans(),
        prune=st.booleans(),
    )
    def a_night_with_flags(self, where, force, rescore, prune):
        self.score(where=where, force=force, rescore=rescore, prune=prune)

    @rule(number=picks, force=st.booleans())
    def a_second_source_is_scored(self, number, force):
        day, rows = self.pick(number), self.next_rows()
        self.score(self.write_other_source(day, rows), {day: rows}, force=force)

    def score(self, source=None, days=None, where=ALL, force=False, rescore=False, prune=False):
        source, days = source or self.source, days or self.days
        expected, is_refused = {}, False
        for day, rows in days.items():
            rows = rows.filter(pl.sql_expr(where or "true"))
            inputs, known = frozenset(rows[INPUTS].rows()), self.ledger.get(day)
            is_changed = known is None or known.inputs != inputs
            is_foreign = known is not None and (known.source, known.where) != (source, where)
            is_refused |= is_changed and is_foreign and not force
            version = self.line[-1]
            if not (is_changed or force or (rescore and known.version != version)):
                if day not in self.damaged:
                    continue
                version = known.version
            p_yes = map(self.compared, self.models[version].predict_proba(rows)["p_yes"])
            scores = tuple(zip(rows["id"], p_yes, [version] * len(rows), strict=True))
            expected[day] = Entry(inputs, version, source, where, scores)
        flags = {"where": where, "force": force, "rescore": rescore, "prune": prune}
        if is_refused:
            with pytest.raises(tan.TanError, match="set force"):
                self.run(tan.score, source, **flags)
            self.played["refusal"] += 1
            return
        report = self.run(tan.score, source, **flags)
        gone = [
            d for d, e in self.ledger.items() if d not in days and (force or e.source == source)
        ]
        leaving = [day for day in expected if day in self.ledger] + (gone if prune else [])
        assert report["scored"] == [f"day={day}" for day in sorted(expected)]
        assert {*report["replaced"], *report["pruned"]} == {f"day={day}" for day in leaving}
        for day in leaving:
            entry = self.ledger.pop(day)
            self.history.update(() if day in self.damaged else entry.scores)
            self.damaged.discard(day)
            self.played["replacement"] += 1
        self.ledger |= expected
        first, last = min(days), max(days)
        if all(day in days for day in self.ledger if first <= day <= last):
            window = {"since": first, "until": last, "where": where}
            assert self.run(tan.verify, source, **window)["passed"]

    def found(self, ending):
        if isinstance(self.output, Folder) and not ending:  # a damaged file would stop DuckDB
            files = [f for f in self.output.out.rglob("*.parquet") if f.stat().st_size]
            tables = [pl.read_parquet(file, hive_partitioning=False) for file in files]
        else:
            tables = [self.output.table(ending)]
        rows = [row for t in tables if len(t) for row in t["id", "p_yes", "model_version"].rows()]
        return Counter((key, self.compared(p_yes), version) for key, p_yes, version in rows)

    @invariant()
    def every_served_score_is_current_or_in_the_history(self):
        intact = [entry for day, entry in self.ledger.items() if day not in self.damaged]
        assert self.found("") == Counter(score for entry in intact for score in entry.scores)
        assert self.found("_history") == self.history

    @invariant()
    def every_version_that_scores_name_is_still_there(self):
        named = {version for *_, version in self.history} | {
            e.version for e in self.ledger.values()
        }
        assert all((self.model / "versions" / version).exists() for version in named)
        assert tan.load(self.model).version == self.line[-1]


class WarehouseLife(Life):
    """The source is a table beside the scores, and each run is local or in the warehouse."""

    def __init__(self, make_output, played):
        super().__init__(make_output, played)
        self.source, self.modes, self.runs = "days", [True, False, True], 0

    @rule(modes=st.lists(st.booleans(), min_size=1, max_size=3))
    def the_next_runs_take_turns(self, modes):
        self.modes = modes

    def write(self, day, **options):
        days = [rows.with_columns(day=day) for day, rows in self.days.items()]
        self.output.load(self.source, pl.concat(days, how="diagonal_relaxed"))

    delete = write

    def write_other_source(self, day, rows):
        self.output.load("other", rows.with_columns(day=day))
        return "other"

    def scored_locally(self):
        records = self.output.table("_partitions")
        rows = records["source_partition", "tan_record"].rows() if len(records) else []
        return {int(name[4:]) for name, text in rows if not json.loads(text)["in_warehouse"]}

    def run(self, command, source, **options):
        self.runs += 1
        # With a local record and no scores left, a warehouse has nothing to tell a change by.
        is_blind = self.damaged & self.scored_locally()
        in_warehouse = self.modes[self.runs % len(self.modes)] and not is_blind
        options |= {"table": source, "partition_by": "day", "in_warehouse": in_warehouse}
        self.played[command.__name__, in_warehouse] += 1
        return command(self.output.out, self.model, self.output.out, **options)

    def compared(self, probability):
        return round(probability, 9)

    def correction(self, day):
        """Where a warehouse can only compare scores, it has to be one that shows in them."""
        if day in self.scored_locally():
            return pl.col("id") + 100 * (pl.int_range(pl.len()) == 0)
        return super().correction(day)


def play(make_life, number):
    run_state_machine_as_test(
        seed(number)(make_life),
        settings=settings(
            max_examples=HISTORIES,
            stateful_step_count=25,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_local_and_in_warehouse_runs_keep_one_record():
    played = Counter()
    play(lambda: WarehouseLife(DuckDB, played), 0)
    print(dict(played))
    assert played["replacement"] and played["refusal"]
    assert played["score", True] and played["score", False]


@pytest.mark.parametrize("kind", KINDS)
def test_no_served_score_is_lost_or_silently_replaced(kind, request):
    server = request.getfixturevalue("postgres") if kind == "postgres" else None

    def make_output(folder):
        if server is None:
            return {"folder": Folder, "duckdb": DuckDB}[kind](folder)
        server.run("DROP SCHEMA public CASCADE")
        server.run("CREATE SCHEMA public")
        return Postgres(server)

    played = Counter()
    play(lambda: Life(make_output, played), KINDS.index(kind))
    print(dict(played))
    assert played["replacement"] and played["refusal"]
