"""Runs the main job in a new environment, with the lowest declared version of each dependency."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def lowest_requirements() -> list[str]:
    """`numpy==2.2` for `numpy>=2.2`. Extras are included, so that their bounds must install."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = list(project["dependencies"])
    for extra, own in project["optional-dependencies"].items():
        if extra not in ("dev", "engines", "chdb"):  # the tests' own, and too large
            requirements += own
    return [requirement.replace(">=", "==") for requirement in requirements]


def run_main_job(programs: Path, folder: Path) -> None:
    """Exits with an error unless each command passes and the second training uses the cache."""
    environment = os.environ | {"PREFECT_HOME": str(folder / "prefect"), "PREFECT_API_URL": ""}

    def run(program: str, *arguments: str) -> str:
        command = [programs / program, *arguments]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    def tan(command: str) -> dict:
        return json.loads(run("tan", *command.split(), "--json"))

    print(run("tan", "--version"), end="")
    run("python", str(ROOT / "examples" / "make_warehouse.py"), "warehouse.duckdb")
    train = "train warehouse.duckdb --table history --partition-by month --target churned"
    train += " --key customer_id --exclude month --model own"
    first = tan(train)["partitions_counted"]
    second = tan(train)["partitions_counted"]
    print(f"Partitions counted: {len(first)}, and then {len(second)}")
    if not first or second:
        sys.exit("the second training did not use the cache")
    tan("score warehouse.duckdb --table active --partition-by day --model own --out own-scores")
    tan("audit --model own --source warehouse.duckdb")
    shutil.copy(ROOT / "conf" / "demo.yaml", folder / "job.yaml")
    print(f"Rows scored by the job: {tan('run job.yaml')['score']['rows']}")


def main() -> None:
    """Install tan from a copy of the checkout, which so stays free of build files."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        left_out = shutil.ignore_patterns(".*", "*.egg-info", "build", "demo", "__pycache__")
        shutil.copytree(ROOT, folder / "checkout", ignore=left_out)
        subprocess.check_call([sys.executable, "-m", "venv", folder / "venv"])
        programs = folder / "venv" / "bin"
        install = [programs / "pip", "install", "--quiet", "--disable-pip-version-check"]
        install += ["--no-compile", folder / "checkout", *lowest_requirements()]
        subprocess.check_call(install)
        run_main_job(programs, folder)


if __name__ == "__main__":
    main()
