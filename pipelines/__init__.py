"""Bayesian network classifiers as a data pipeline.

>>> import tan_pipelines as tan
>>> rows = {"sky": ["sun", "sun", "rain", "rain"], "play": ["yes", "yes", "no", "no"]}
>>> model = tan.fit(rows, target="play", estimator="laplace")
>>> round(model.predict_one({"sky": "sun"})["yes"], 2)
0.75
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tan_core.errors import CheckFailed, TanError

if TYPE_CHECKING:
    from .api import audit, evaluate, fit, from_network, load, monitor, score, train, verify
    from .classifier import Classifier

__all__ = [
    "CheckFailed",
    "Classifier",
    "TanError",
    "audit",
    "evaluate",
    "fit",
    "from_network",
    "load",
    "monitor",
    "score",
    "train",
    "verify",
]

# `audit` is both a function and a package. Python binds a package's name here only when it is
# first imported, so doing that now leaves the name free for the function.
import_module(".audit", __name__)
del globals()["audit"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `tan --help` does not wait for the engines."""
    if name == "TanClassifier":
        return import_module(".sklearn", __name__).TanClassifier
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".api", __name__), name)


def __dir__() -> list[str]:
    return __all__
