"""Optional dependencies."""

from __future__ import annotations

import importlib
import sys
from importlib.abc import MetaPathFinder
from typing import Any

from tan_core.errors import TanError

USE_PANDAS = ("spark", "snowflake", "sqlalchemy")  # their drivers do, or may


class _WithoutPandas(MetaPathFinder):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def hide_pandas() -> None:
    """Until an extra needs it. Arrow imports pandas wherever it is installed, which takes longer
    than a small job."""
    sys.meta_path.insert(0, _WithoutPandas())


def require(module: str, extra: str) -> Any:
    """Import a module that one of tan's extras installs, or say how to get it."""
    if extra in USE_PANDAS:
        sys.meta_path[:] = [each for each in sys.meta_path if not isinstance(each, _WithoutPandas)]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise TanError(
            f"{error.name} is not installed. In tan's checkout, run: pip install '.[{extra}]'"
        ) from None
