"""Times the steps of one case and prints them. A case yields (name, function) pairs."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from .harness import Cost, median_run

Steps = Iterator[tuple[str, Callable[[], Any]]]


def main(name: str, repeats: str, arguments: str) -> None:
    module, _, function = name.partition(".")
    for step, work in getattr(import_module(f"benchmarks.{module}"), function)(
        **json.loads(arguments)
    ):

        def once(work: Callable[[], Any] = work) -> Cost:
            started, cpu = time.perf_counter(), time.process_time()
            work()
            return Cost(time.perf_counter() - started, time.process_time() - cpu, 0)

        cost = median_run(once, int(repeats))
        print(f"{step},{cost.seconds},{cost.cpu_seconds}")


if __name__ == "__main__":
    main(*sys.argv[1:])
