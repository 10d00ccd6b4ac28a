"""Each source and sink. PostgreSQL and the S3 mock are started on loopback."""

from __future__ import annotations

import sys
from contextlib import ExitStack

from tests.servers import ServerMissingError, postgres_server, s3_server

from ..harness import COST_HEADER, TAN, Bench, installed, run_process, show


def run(bench: Bench) -> None:
    size = bench.rows // 4
    path, model, environment = bench.table("mixed", size), bench.fresh(), {}
    run_process([*TAN, "train", path, "--target", "y", "--model", model])
    places = {"Parquet": str(path), "DuckDB": str(bench.fresh(".duckdb"))}
    places |= {
        name: str(bench.fresh())
        for name, module in (("Delta", "deltalake"), ("Iceberg", "pyiceberg"))
        if installed(module)
    }
    with ExitStack() as servers:
        try:
            places["PostgreSQL"] = servers.enter_context(postgres_server()) + "/postgres"
        except ServerMissingError as error:
            print(f"\n{error}, so it is left out.")
        if installed("moto"):
            environment = servers.enter_context(s3_server())
            places["S3 mock"] = "s3://bench/rows.parquet"
        rows = []
        for name, place in places.items():
            copy = [sys.executable, "-m", "benchmarks.loading", name, path, place]
            source = [place if name == "Parquet" else run_process(copy, environment).output.strip()]
            in_database = name in ("DuckDB", "PostgreSQL")
            source += ["--table", "rows"] * in_database
            out = (
                place
                if in_database
                else "s3://bench/scores"
                if name == "S3 mock"
                else bench.fresh()
            )
            train = bench.command(
                lambda s=source: ["train", *s, "--target", "y", "--model", bench.fresh()],
                environment,
            )
            score = bench.command(
                lambda s=source, o=out: ["score", *s, "--model", model, "--out", o, "--force"],
                environment,
            )
            rows.append([name, *train.cells(), *score.cells()])
    header = ["source", "train seconds", *COST_HEADER[1:], "score seconds", *COST_HEADER[1:]]
    show(
        f"Sources, {size:,} mixed rows; scores go back to a database or S3, else to Parquet",
        header,
        rows,
    )
