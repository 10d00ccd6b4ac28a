"""Installed away from the checkout, tan runs the main job."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from tests.support import ROOT, churn, missing, read_scores


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_the_installed_package(how, tmp_path):
    copy, environment, work = tmp_path / "copy", tmp_path / "env", tmp_path / "work"
    shutil.copytree(
        ROOT,
        copy,
        ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "demo", "__pycache__"),
    )
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    if how == "wheel":
        run(*pip, "wheel", "--no-deps", "-w", tmp_path, copy)
        (package,) = tmp_path.glob("*.whl")
    else:
        if not shutil.which("git"):
            missing("git is not installed")
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
            run(*git, *step)
        package = f"git+file://{copy}"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(*pip, "--python", environment / "bin" / "python", "install", "--no-deps", package)
    shutil.rmtree(copy)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))
    assert {each.name for each in packages.iterdir() if "." not in each.name} == {
        "tan_core",
        "tan_pipelines",
    }
    borrowed = [folder for folder in sys.path if folder.endswith("-packages")]
    (packages / "dependencies.pth").write_text("\n".join(borrowed))
    work.mkdir()
    churn().write_csv(work / "t.csv")
    for command in (
        "train t.csv --target churned --model m",
        "score t.csv --model m --out s",
        "audit --model m --source t.csv",
        "report --model m --out r.html",
        "init t.csv --target churned",
    ):
        run(environment / "bin" / "tan", *command.split(), cwd=work)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run(environment / "bin" / "tan", "--version", cwd=work) == f"tan, version {version}\n"
    assert list(packages.glob("tan_pipelines-*.dist-info"))
    assert len(read_scores(work / "s")) == 1500
