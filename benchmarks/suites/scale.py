"""How cost grows with rows, folds and partitions."""

from __future__ import annotations

import shutil

from ..harness import (
    COST_HEADER,
    TAN,
    TARGET_HEADER,
    Bench,
    Cost,
    median_run,
    run_process,
    show,
    target,
)
from .headline import TEXTBOOK


def run(bench: Bench) -> None:
    rows: list[list[str]] = []
    targets = _ten_times(bench, rows) + _incremental(bench, rows) + _folds(bench, rows)
    show("Growth", ["case", *COST_HEADER], rows)
    show("Growth ratios", TARGET_HEADER, targets)


def _ten_times(bench: Bench, rows: list[list[str]]) -> list[list[str]]:
    costs: dict[str, list[Cost]] = {"train": [], "score": []}
    for size in (bench.rows, 10 * bench.rows):
        path, models = bench.table("mixed", size), []

        def train(path: object = path, models: list[object] = models) -> list[object]:
            models.append(bench.fresh())
            return ["train", path, "--target", "y", "--model", models[-1]]

        costs["train"].append(bench.command(train))
        costs["score"].append(
            bench.command(
                lambda p=path, m=models[0]: ["score", p, "--model", m, "--out", bench.fresh()]
            )
        )
        rows += [
            [f"`tan {step}`, {size:,} mixed rows", *own[-1].cells()] for step, own in costs.items()
        ]
    return [
        row
        for step, (small, large) in costs.items()
        for row in (
            target(
                f"{step}: time for ten times the rows", large.seconds / small.seconds, "at most", 11
            ),
            target(
                f"{step}: memory for ten times the rows",
                large.megabytes / small.megabytes,
                "at most",
                1.25,
            ),
            target(
                f"{step}: peak memory at {10 * bench.rows:,} rows",
                large.megabytes / 1000,
                "at most",
                1.5,
                " GB",
            ),
        )
    ]


def _incremental(bench: Bench, rows: list[list[str]]) -> list[list[str]]:
    path, earlier = bench.table("monthly", 31 * (bench.rows // 4), ""), bench.fresh()
    train = [*TAN, "train", path, "--target", "y", "--exclude", "part", "--model"]
    full = median_run(lambda: run_process([*train, bench.fresh()]), bench.repeats)
    run_process([*train, earlier, "--to", 29])
    again = median_run(
        lambda: run_process([*train, shutil.copytree(earlier, bench.fresh())]), bench.repeats
    )
    assert "1 counted, 30 from the cache" in again.output
    rows += [
        [f"`tan train`, 31 partitions of {bench.rows // 4:,}", *full.cells()],
        ["the same with 30 in the cache", *again.cells()],
    ]
    return [
        target(
            "retraining after one new partition, share of the full time",
            again.seconds / full.seconds,
            "at most",
            0.2,
        )
    ]


def _folds(bench: Bench, rows: list[list[str]]) -> list[list[str]]:
    targets = []
    for name, shape, options in (
        ("textbook", "categorical", TEXTBOOK),
        ("textbook", "mixed", TEXTBOOK),
        ("default", "categorical", {}),
    ):
        steps = bench.case("cases.evaluation", path=bench.table(shape, bench.rows), options=options)
        rows += [[f"`tan.{step}`, {name}, {shape}", *cost.cells()] for step, cost in steps.items()]
        ratio = steps["evaluate"].seconds / steps["fit"].seconds
        targets.append(
            target(f"10 folds of nb and tan against one fit: {name}, {shape}", ratio, "at most", 4)
        )
    return targets
