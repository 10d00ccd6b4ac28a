"""Training inside a database, against fetching its rows. Servers are started on loopback."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tests.servers import ServerMissingError, postgres_server, spark_server

from ..harness import TAN, TARGET_HEADER, Bench, installed, median_run, run_process, show, target

# The share of the rows that each gets: the last two take far longer for each row.
ENGINES = {"ClickHouse": 1, "DuckDB": 1, "PostgreSQL": 1 / 4, "Spark": 1 / 4}
HEADER = ["database", "rows", "fetched: seconds", "scans", "MB", "in it: seconds", "scans", "MB"]


def run(bench: Bench) -> None:
    rows = []
    ratios = {}
    for name, share in ENGINES.items():
        size = int(bench.rows * share)
        try:
            with _started(bench, name) as place:
                path = bench.table("mixed", size)
                run_process([sys.executable, "-m", "benchmarks.loading", name, path, place])
                fetched = _train(bench, place, [])
                inside = _train(bench, place, ["--in-warehouse"])
        except ServerMissingError as error:
            print(f"\n{error}, so it is left out.")
            continue
        ratios[name] = inside[0] / fetched[0]
        cells = [f"{value:.3g}" for value in (*fetched, *inside, ratios[name])]
        rows.append([name, f"{size:,}", *cells])
    show("Training in the warehouse, 30 mixed columns", [*HEADER, "times as long"], rows)
    if "ClickHouse" in ratios:
        ratio = target("in ClickHouse, against fetching", ratios["ClickHouse"], "at most", 2)
        show("In-warehouse target", TARGET_HEADER, [ratio])


@contextmanager
def _started(bench: Bench, name: str) -> Iterator[str]:
    if name == "PostgreSQL":
        with postgres_server() as url:
            yield f"{url}/postgres"
    elif name == "Spark":
        with spark_server(cores=2) as url:
            yield url
    elif name == "DuckDB":
        yield str(bench.fresh(".duckdb"))
    elif installed("chdb"):
        yield f"chdb://{bench.fresh()}"
    else:
        raise ServerMissingError("ClickHouse is not installed")


def _train(bench: Bench, place: str, flags: list[str]) -> tuple[float, int, float]:
    """The seconds of a whole process, the queries that read the whole table, and the megabytes
    that came back."""
    counting = [*TAN[:2], "benchmarks.traffic", place]
    arguments = ["train", place, "--table", "rows", "--target", "y", *flags]
    cost = median_run(
        lambda: run_process([*counting, *arguments, "--model", bench.fresh()]), bench.repeats
    )
    scans, fetched_bytes = map(int, cost.output.splitlines()[-1].split())
    return cost.seconds, scans, fetched_bytes / 1e6
