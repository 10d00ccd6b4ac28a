"""The searches of bnlearn and pgmpy, each in a process that is stopped if it takes too long.

As a program, this runs pgmpy's GES on CSV files and prints what searches.R prints.
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .networks import Arc, equivalence_class

MOST_SECONDS = 60
OFFLINE = {"HF_HUB_OFFLINE": "1"}  # pgmpy can fetch its examples from a model hub


@dataclass(frozen=True)
class Found:
    """A peer's CPDAG, and the time of its search without reading the file."""

    seconds: float
    cpu_seconds: float
    edges: set[Arc]


def run_peer(
    peer: str, files: Sequence[Path], max_parents: int, significance: float
) -> list[Found | None]:
    """What it finds for each file. From the first that takes too long on, the results are None."""
    command = [sys.executable, "-m", __spec__.name]
    if peer != "GES":
        script = Path(__file__).with_name("searches.R")
        command = ["Rscript", str(script), peer, str(max_parents), str(significance)]
    results: list[Found | None] = []
    is_over = threading.Event()
    with subprocess.Popen(
        [*command, *map(str, files)], stdout=subprocess.PIPE, text=True, env=os.environ | OFFLINE
    ) as child:

        def stop() -> None:
            is_over.set()
            child.kill()

        while child.stdout.readline():  # it has read a file, and starts to search
            timer = threading.Timer(MOST_SECONDS, stop)
            timer.start()
            words = child.stdout.readline().split()
            timer.cancel()
            if words:
                results.append(_found(peer, words))
    if len(results) < len(files) and not is_over.is_set():
        raise RuntimeError(f"{peer} failed on {files[len(results)]}")
    return results + [None] * (len(files) - len(results))


def _found(peer: str, words: list[str]) -> Found:
    seconds, cpu_seconds, *ends = words
    edges = set(zip(ends[::2], ends[1::2], strict=True))
    if peer in ("hc", "tabu"):  # the others give a CPDAG themselves
        edges = equivalence_class(edges)
    return Found(float(seconds), float(cpu_seconds), edges)


def _pgmpy_ges(files: Sequence[str]) -> None:
    import pandas as pd
    from pgmpy.causal_discovery import GES

    for file in files:
        rows = pd.read_csv(file, dtype="category")
        print("started", flush=True)
        started = time.perf_counter()
        cpu = time.process_time()
        graph = GES(scoring_method="bic-d").fit(rows).causal_graph_
        ends = [node for edge in graph.edges() for node in edge]
        print(time.perf_counter() - started, time.process_time() - cpu, *ends, flush=True)


if __name__ == "__main__":
    _pgmpy_ges(sys.argv[1:])
