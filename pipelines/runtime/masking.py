"""Keeping a shared access signature out of errors. It is part of each URL, which Arrow quotes."""

from __future__ import annotations

import re
from typing import Any

import pyarrow as pa

from .secrets import MASK, one_line

_SIGNATURE = re.compile(r"\bsig=[^&\s'\"]+")


def without_signature(message: object) -> str:
    """A library's message on one line, with the signature of any URL in it masked."""
    return one_line(_SIGNATURE.sub(f"sig={MASK}", str(message)))


class Masked:
    """Stands for an Arrow file system or file, whose errors it raises without the signature."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._original, name)
        if not callable(member):
            return member

        def call(*arguments: Any, **keywords: Any) -> Any:
            try:
                result = member(*arguments, **keywords)
            except (OSError, pa.ArrowException) as error:
                failure = type(error)(without_signature(error))
            else:
                if isinstance(result, pa.NativeFile):
                    return pa.PythonFile(Masked(result), mode="r")
                return result
            raise failure  # out here, so that it does not carry the original along

        return call
