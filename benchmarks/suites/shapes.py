"""Default training and scoring on tables of many shapes, and bnlearn where it applies."""

from __future__ import annotations

from ..bnlearn import bnlearn_installed, run_bnlearn
from ..harness import COST_HEADER, TAN, Bench, run_process, show, timed_steps
from .headline import TEXTBOOK


def run(bench: Bench) -> None:
    quarter = bench.rows // 4
    sizes = {
        "tiny": ("mixed", 1000),
        "tall": ("categorical", bench.rows * 25 // 2),
        "wide": ("wide", bench.rows // 40),
        "many-class": ("many-class", quarter),
        "high-cardinality": ("high-cardinality", quarter),
        "null-heavy": ("null-heavy", quarter),
    }
    inputs = {
        f"{name}, {rows:,} rows": (bench.table(shape, rows), "y")
        for name, (shape, rows) in sizes.items()
    }
    inputs[f"1,000 partitions of {quarter // 1000:,} rows"] = (
        bench.table("small-partitions", quarter, ""),
        "y",
    )
    inputs |= {
        name: (file, "class")
        for name in ("adult", "flights")
        if (file := bench.data / f"{name}.parquet").exists()
    }
    rows = []
    for name, (path, label) in inputs.items():
        model = bench.fresh()
        train = run_process([*TAN, "train", path, "--target", label, "--model", model])
        score = run_process([*TAN, "score", path, "--model", model, "--out", bench.fresh()])
        rows.append([name, *train.cells(), *score.cells()])
    header = [
        "input",
        *(f"train {h}" if h == "seconds" else h for h in COST_HEADER),
        "score seconds",
        *COST_HEADER[1:],
    ]
    show("Shapes: whole commands with default settings, one run each", header, rows)
    rows = []
    for name in ("wide", "many-class") if bnlearn_installed() else ():
        ours = bench.case("cases.in_memory", path=bench.table(*sizes[name]), options=TEXTBOOK)
        theirs = timed_steps(run_bnlearn(bench.table(*sizes[name], ".csv")))
        for step, cost in ours.items():
            rows.append(
                [
                    name,
                    step,
                    cost.cells()[0],
                    theirs[step].cells()[0],
                    f"{theirs[step].seconds / cost.seconds:.3g}x",
                ]
            )
    if rows:
        show(
            "Shapes: textbook TAN in memory",
            ["input", "step", "tan seconds", "bnlearn seconds", "ratio"],
            rows,
        )
