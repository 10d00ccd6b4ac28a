"""Running bnlearn, which needs R."""

from __future__ import annotations

import shutil
import subprocess
from functools import cache
from pathlib import Path

from .harness import Cost, run_process


@cache
def bnlearn_installed() -> bool:
    probe = ["Rscript", "-e", "library(bnlearn); library(data.table)"]
    found = (
        bool(shutil.which("Rscript")) and not subprocess.run(probe, capture_output=True).returncode
    )
    if not found:
        print(
            "\nbnlearn (Rscript with bnlearn and data.table) is not installed, so it is left out."
        )
    return found


def run_bnlearn(csv: Path, reader: str = "fread", repeats: int = 1) -> Cost:
    return run_process(["Rscript", Path(__file__).with_suffix(".R"), csv, reader, repeats])
