"""Optional dependencies."""

from __future__ import annotations

import importlib
from typing import Any

from tan_core.errors import TanError


def require(module: str, extra: str) -> Any:
    """Import a module that one of tan's extras installs, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise TanError(
            f"{error.name} is not installed. In tan's checkout, run: pip install '.[{extra}]'"
        ) from None
