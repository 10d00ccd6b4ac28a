"""Every kind and command, each file format, and what start-up and the flows cost."""

from __future__ import annotations

import json
import sys

from ..harness import COST_HEADER, TAN, TARGET_HEADER, Bench, median_run, run_process, show, target

KINDS = ("nb", "tan", "spode", "aode", "kdb", "multinet", "bn")
EMPTY_FLOW = "import os, prefect; prefect.flow(lambda: None)()"


def run(bench: Bench) -> None:
    size = bench.rows // 4
    path = bench.table("mixed", size)
    variants = {
        f"{kind}, {e}": {"kind": kind, "estimator": e}
        for kind in KINDS
        for e in ("laplace", "weighted")
    }
    variants |= {
        "kdb, k auto": {"kind": "kdb", "k": "auto"},
        "grown": {"kind": "grown"},
        "tan, 5 bags": {"bags": 5},
    }
    rows = []
    for name, options in variants.items():
        steps = bench.case("cases.in_memory", path=path, options=options)
        rows.append([name, *steps["fit"].cells(), steps["score"].cells()[0]])
    show(
        f"Kinds in memory, {size:,} mixed rows",
        ["kind", "fit seconds", *COST_HEADER[1:], "score seconds"],
        rows,
    )

    model, scores = bench.fresh(), bench.fresh()
    run_process([*TAN, "train", path, "--target", "y", "--holdout", 0.01, "--model", model])
    run_process([*TAN, "score", path, "--model", model, "--out", scores])
    commands = {
        "`tan train --holdout 0.1`": lambda: [
            "train",
            path,
            "--target",
            "y",
            "--holdout",
            0.1,
            "--model",
            bench.fresh(),
        ],
        "`tan score`": lambda: ["score", path, "--model", model, "--out", bench.fresh()],
        "`tan score --reasons 3`": lambda: [
            "score",
            path,
            "--model",
            model,
            "--out",
            bench.fresh(),
            "--reasons",
            3,
        ],
        "`tan score`, nothing new": lambda: ["score", path, "--model", model, "--out", scores],
        "`tan audit`": lambda: ["audit", "--model", model],
        "`tan audit --source`": lambda: ["audit", "--model", model, "--source", path],
        "`tan evaluate --model`": lambda: ["evaluate", path, "--model", model],
        "`tan explain`": lambda: ["explain", path, "--model", model],
        "`tan export`": lambda: ["export", "--model", model, "--table", "t"],
        "`tan report`": lambda: ["report", "--model", model, "--out", bench.fresh(".html")],
        "`tan drift`": lambda: ["drift", "--out", scores],
    }
    costs = {name: bench.command(arguments) for name, arguments in commands.items()}
    costs["the exported SELECT in DuckDB, a tenth of the rows"] = bench.case(
        "cases.exported_sql", path=bench.table("mixed", size // 10), model=model
    )["score"]
    costs |= bench.case("cases.serving", path=path, model=model)
    for ending, share in (
        (".parquet", 1),
        (".csv", 1),
        (".jsonl", 10),
        (".arff", 10),
        (".xlsx", 50),
    ):
        file = bench.table("mixed", size // share, ending)
        costs[f"`tan.fit` from {ending}, {size // share:,} rows"] = bench.case(
            "cases.from_file", path=file, options={}
        )["fit"]
    show(
        f"Commands and calls, {size:,} mixed rows, default model",
        ["case", *COST_HEADER],
        ([n, *c.cells()] for n, c in costs.items()),
    )
    one_row = costs["predict_one, 10,000 calls"].seconds / 10
    show(
        "Start-up",
        TARGET_HEADER,
        [target("`predict_one`", one_row, "at most", 0.1, " ms"), *_start_up(bench)],
    )


def _start_up(bench: Bench) -> list[list[str]]:
    targets = [
        target("`tan --help`", bench.command(lambda: ["--help"]).seconds, "at most", 0.3, " s")
    ]
    for ending in (".parquet", ".csv"):
        tiny, model = bench.table("mixed", 1000, ending), bench.fresh()
        run_process([*TAN, "train", tiny, "--target", "y", "--model", model])
        train = bench.command(
            lambda t=tiny: ["train", t, "--target", "y", "--model", bench.fresh()]
        )
        score = bench.command(
            lambda t=tiny, m=model: ["score", t, "--model", m, "--out", bench.fresh()]
        )
        targets += [
            target(f"`tan {step}`, 1,000 rows of {ending}", cost.seconds, "at most", 1, " s")
            for step, cost in (("train", train), ("score", score))
        ]
    home, path = {"PREFECT_HOME": str(bench.fresh())}, bench.table("mixed", bench.rows)
    run_process([sys.executable, "-c", EMPTY_FLOW], home)  # creates Prefect's database
    empty = median_run(lambda: run_process([sys.executable, "-c", EMPTY_FLOW], home), bench.repeats)

    def job(part: str) -> list[object]:
        sections = {
            "train": {"source": path, "target": "y"},
            "score": {"source": path, "out": bench.fresh()},
        }
        settings = {"model": model if part == "score" else bench.fresh(), part: sections[part]}
        (file := bench.fresh(".yaml")).write_text(json.dumps(settings, default=str))
        return ["run", file]

    direct = {
        "train": lambda: ["train", path, "--target", "y", "--model", bench.fresh()],
        "score": lambda: ["score", path, "--model", model, "--out", bench.fresh()],
    }
    for part, arguments in direct.items():
        plain, flow = (
            bench.command(arguments).seconds,
            bench.command(lambda p=part: job(p), home).seconds,
        )
        what = f"{part} flow, {flow:.2f} s, against the command, {plain:.2f} s, "
        what += f"plus an empty flow, {empty.seconds:.2f} s"
        targets.append(target(what, flow / (plain + empty.seconds), "at most", 1.1))
    return targets
