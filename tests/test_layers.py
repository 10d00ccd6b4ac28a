import ast
import doctest
import subprocess
import sys
import tomllib

import tan_pipelines
from tests.support import ROOT

# From the top down. A package may import only from its own line and those below it.
ORDER = [
    "__init__ __main__ cli api classifier sklearn flows",
    "networks",
    "training",
    "scoring",
    "evaluation audit report export",
    "registry",
    "counting",
    "encoding",
    "sources",
    "databases",
    "config runtime",
]
DEPTH = {name: depth for depth, line in enumerate(ORDER) for name in line.split()}


def imports(file, package):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else []
            for name in [node.module] if node.module else (alias.name for alias in node.names):
                yield [*above, *name.split(".")]


def modules(folder):
    for file in (ROOT / folder).rglob("*.py"):
        place = file.relative_to(ROOT).with_suffix("").parts
        yield place, list(imports(file, list(place[:-1])))


def test_the_core_needs_only_numpy():
    found = {name[0] for _, names in modules("tan_core") for name in names}
    assert found - sys.stdlib_module_names == {"numpy", "tan_core"}
    assert not found & {"os", "io", "pathlib", "pickle"}


def test_imports_run_one_way():
    for place, names in modules("pipelines"):
        for name in names:
            if name[0] == "pipelines":
                assert DEPTH[name[1]] >= DEPTH[place[1]], (place, name)
            assert name[0] != "pickle", place
            assert name[0] != "prefect" or place[1] == "flows", place


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    for folder, name in (("tan_core", "tan_core"), ("pipelines", "tan_pipelines")):
        for file in (ROOT / folder).rglob("__init__.py"):
            assert ".".join([name, *file.parent.relative_to(ROOT / folder).parts]) in listed


def test_help_imports_no_engine():
    code = "import sys, tan_pipelines.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "pyarrow", "polars", "duckdb", "prefect", "botocore"}


def test_the_package_example():
    assert doctest.testmod(tan_pipelines) == (0, 4)
