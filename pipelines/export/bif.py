"""A network as BIF."""

from __future__ import annotations

from ..registry.trained import Trained


def to_bif(trained: Trained) -> str:
    raise NotImplementedError
