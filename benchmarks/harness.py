"""Measuring cases in processes of their own. This process stays small, because a child's peak
memory starts from its parent's."""

from __future__ import annotations

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

TAN = [sys.executable, "-m", "tan_pipelines"]
QUIET = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
SLOW_SECONDS = 8  # a case that takes longer runs only once


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str = field(default="", repr=False)

    def __add__(self, other: Cost) -> Cost:
        sums = (self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds)
        return Cost(*sums, max(self.megabytes, other.megabytes))

    def cells(self) -> list[str]:
        return [f"{self.seconds:.3g}", f"{self.cpu_seconds:.3g}", f"{self.megabytes:,.0f}"]


COST_HEADER = ["seconds", "CPU seconds", "peak MB"]


def run_process(command: Sequence[Any], environment: dict[str, str] | None = None) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=errors,
            env=os.environ | QUIET | (environment or {}),
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - started, status
        output.seek(0), errors.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes, output.read())


def median_run(once: Callable[[], Cost], repeats: int) -> Cost:
    costs = [once()]
    costs += [once() for _ in range(repeats - 1) if costs[0].seconds < SLOW_SECONDS]
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


@dataclass(frozen=True)
class Bench:
    rows: int
    repeats: int
    data: Path
    work: Path
    scratch: Path

    def fresh(self, ending: str = "") -> Path:
        return self.scratch / f"{uuid.uuid4().hex}{ending}"

    def table(self, shape: str, rows: int, ending: str = ".parquet") -> Path:
        """A generated table; see tables.py for the shapes."""
        path = self.work / f"{shape}-{rows}{ending}"
        if not path.exists():
            self.work.mkdir(parents=True, exist_ok=True)
            run_process([sys.executable, "-m", "benchmarks.tables", shape, rows, path])
        return path

    def command(
        self, arguments: Callable[[], Sequence[Any]], environment: dict[str, str] | None = None
    ) -> Cost:
        """A whole `tan` process. The arguments are made anew for each run."""
        return median_run(lambda: run_process([*TAN, *arguments()], environment), self.repeats)

    def case(self, name: str, **arguments: Any) -> dict[str, Cost]:
        """The steps of a function in cases.py or peers.py, timed without its set-up."""
        packed = json.dumps(arguments, default=str)
        return timed_steps(
            run_process([sys.executable, "-m", "benchmarks.worker", name, self.repeats, packed])
        )


def timed_steps(whole: Cost) -> dict[str, Cost]:
    """From lines of `step,seconds,cpu_seconds`. The peak memory is the whole process's."""
    lines = (line.rsplit(",", 2) for line in whole.output.splitlines())
    return {
        name: replace(whole, seconds=float(s), cpu_seconds=float(cpu)) for name, s, cpu in lines
    }


def installed(module: str) -> bool:
    if not (found := find_spec(module) is not None):
        print(f"\n{module} is not installed, so it is left out.")
    return found


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    body = [list(map(str, row)) for row in rows]
    numeric = [
        all(re.fullmatch(r"[-0-9.,ex*% ]*", row[i]) for row in body) for i in range(len(header))
    ]
    lines = [header, ["--:" if right else "---" for right in numeric], *body]
    print(f"\n### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def target(what: str, value: float, relation: str, limit: float, unit: str = "x") -> list[str]:
    """A row of a table of targets."""
    met = value >= limit if relation == "at least" else value <= limit
    return [
        what,
        f"{value:.3g}{unit}",
        f"{relation} {limit:g}{unit}",
        "met" if met else "**missed**",
    ]


TARGET_HEADER = ["target", "measured", "goal", "result"]


def machine() -> str:
    info = Path("/proc/cpuinfo")
    models = (
        re.findall(r"model name\s*: (.*)", info.read_text())
        if info.exists()
        else [platform.processor()]
    )
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("duckdb", "polars", "pyarrow", "numpy", "prefect")
    )
    hardware = f"{os.cpu_count()} cores of {models[0]}, {memory:.0f} GiB"
    return f"{hardware}; Python {platform.python_version()}, {libraries}."
