"""tan beside its peers on 30 attributes of 8 levels."""

from __future__ import annotations

from ..bnlearn import bnlearn_installed, run_bnlearn
from ..harness import (
    COST_HEADER,
    TARGET_HEADER,
    Bench,
    Cost,
    installed,
    median_run,
    show,
    target,
    timed_steps,
)

TEXTBOOK = {"estimator": "laplace", "root": "x0"}
TEXTBOOK_FLAGS = ["--target", "y", "--estimator", "laplace", "--root", "x0"]


def run(bench: Bench) -> None:
    targets = _in_memory(bench) + _from_files(bench) + _text(bench)
    show("Ratios", TARGET_HEADER, targets)


def _rows(tools: dict[str, dict[str, Cost]]) -> list[list[str]]:
    return [
        [tool, step, *cost.cells()] for tool, steps in tools.items() for step, cost in steps.items()
    ]


def _in_memory(bench: Bench) -> list[list[str]]:
    path = bench.table("categorical", bench.rows)
    tools = {
        "tan textbook": bench.case("cases.in_memory", path=path, options=TEXTBOOK, unobserved=True),
        "tan textbook, from strings": bench.case(
            "cases.in_memory", path=path, options=TEXTBOOK, strings=True
        ),
        "tan default": bench.case("cases.in_memory", path=path, options={}),
        "tan grown": bench.case("cases.in_memory", path=path, options={"kind": "grown"}),
        "plain group-bys": bench.case("peers.plain_group_bys", path=path),
    }
    if bnlearn_installed():
        tools["bnlearn"] = timed_steps(
            run_bnlearn(bench.table("categorical", bench.rows, ".csv"), repeats=bench.repeats)
        )
    if installed("sklearn"):
        tools["tan naive Bayes"] = bench.case(
            "cases.in_memory", path=path, options={"kind": "nb", "estimator": "laplace"}
        )
        tools["scikit-learn"] = bench.case("peers.scikit_learn", path=path)
    if installed("lightgbm"):
        tools["LightGBM"] = bench.case("peers.lightgbm", path=path)
    if installed("pgmpy"):
        tools["pgmpy, a fortieth of the rows"] = bench.case(
            "peers.pgmpy", path=bench.table("categorical", bench.rows // 40)
        )
    show(f"In memory, {bench.rows:,} rows", ["tool", "step", *COST_HEADER], _rows(tools))
    goals = [
        ("tan textbook", "fit", "plain group-bys", 2),
        ("tan textbook", "fit", "bnlearn", 3),
        ("tan textbook", "score", "bnlearn", 10),
        ("tan naive Bayes", "fit", "scikit-learn", 2),
        ("tan naive Bayes", "score", "scikit-learn", 2),
        ("tan default", "fit", "LightGBM", 10),
        ("tan default", "score", "LightGBM", 10),
        ("tan grown", "fit", "LightGBM", 2),
        ("tan grown", "score", "LightGBM", 10),
    ]
    own = tools["tan textbook"]
    return [
        target(
            f"{ours} {step}, faster than {peer}",
            tools[peer][step].seconds / tools[ours][step].seconds,
            "at least",
            goal,
        )
        for ours, step, peer, goal in goals
        if peer in tools
    ] + [
        target(
            "scoring with 10% unobserved, slower than complete rows",
            own["score unobserved"].seconds / own["score"].seconds,
            "at most",
            5,
        )
    ]


def _from_files(bench: Bench) -> list[list[str]]:
    tools, targets = {}, []
    for name, shape, ending in (
        ("CSV", "categorical", ".csv"),
        ("Parquet", "categorical", ".parquet"),
        ("mixed Parquet", "mixed", ".parquet"),
    ):
        path, model = bench.table(shape, bench.rows, ending), bench.fresh()
        folders = iter([model, *(bench.fresh() for _ in range(bench.repeats))])
        steps = {
            "`tan train`": bench.command(
                lambda p=path, f=folders: ["train", p, *TEXTBOOK_FLAGS, "--model", next(f)]
            ),
            "`tan score`": bench.command(
                lambda p=path, m=model: ["score", p, "--model", m, "--out", bench.fresh()]
            ),
        }
        if ending == ".parquet":
            steps["`tan.score`"] = bench.case("cases.file_to_file", path=path, model=model)["score"]
            steps["`polars.read_parquet`"] = bench.case("peers.polars_read", path=path)["read"]
            ratio = steps["`tan.score`"].seconds / steps["`polars.read_parquet`"].seconds
            targets.append(
                target(
                    f"{name} to Parquet scoring, slower than Polars reading it", ratio, "at most", 2
                )
            )
        tools[name] = steps
    ours, csv = (
        tools["CSV"]["`tan train`"] + tools["CSV"]["`tan score`"],
        bench.table("categorical", bench.rows, ".csv"),
    )
    for reader in ("read.csv", "fread") if bnlearn_installed() else ():
        theirs = tools["CSV"][f"bnlearn with {reader}, both"] = median_run(
            lambda r=reader: run_bnlearn(csv, r), bench.repeats
        )
        targets.append(
            target(
                f"train and score from CSV, whole processes, faster than bnlearn with {reader}",
                theirs.seconds / ours.seconds,
                "at least",
                5,
            )
        )
    show(
        f"From files, {bench.rows:,} rows, textbook TAN",
        ["input", "step", *COST_HEADER],
        _rows(tools),
    )
    return targets


def _text(bench: Bench) -> list[list[str]]:
    if not installed("sklearn"):
        return []
    path = bench.table("messages", bench.rows // 4)
    ours = bench.case("cases.in_memory", path=path, options={"text": "text"}, strings=True)
    theirs = bench.case("peers.count_vectorizer", path=path)
    show(
        f"Text, {bench.rows // 4:,} messages",
        ["tool", "step", *COST_HEADER],
        _rows({"tan": ours, "CountVectorizer, MultinomialNB": theirs}),
    )
    return [
        target(
            f"text {step}, faster than scikit-learn",
            theirs[step].seconds / ours[step].seconds,
            "at least",
            2,
        )
        for step in ours
    ]
