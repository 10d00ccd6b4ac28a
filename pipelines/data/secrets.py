"""Credentials: taken from the environment or Prefect blocks, and kept out of every message."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from urllib.parse import unquote

from tan_core.errors import TanError

REFERENCE = re.compile(r"\$\{(block:)?([\w.-]+)\}")
_IN_URL = re.compile(r"://[^:/@\s]*:(.+)@|password=([^&\s]+)", re.IGNORECASE)
_seen: set[str] = set()

# Set by the flows, which alone import Prefect.
load_block: Callable[[str], str] | None = None


def resolve(location: str) -> str:
    """Fill in `${VARIABLE}` and `${block:secret-name}`, and remember any password to hide it."""

    def fill(match: re.Match[str]) -> str:
        if not match[1]:
            if match[2] not in os.environ:
                raise TanError(f"the environment variable {match[2]} is not set")
            return os.environ[match[2]]
        if load_block is None:
            raise TanError(f"{match[0]} names a Prefect block, which only `tan run` can read")
        return load_block(match[2])

    resolved = REFERENCE.sub(fill, location)
    for match in _IN_URL.finditer(resolved):
        password = match[1] or match[2]
        # A driver that misreads the URL quotes the pieces of the password one by one.
        pieces = [piece for piece in re.split(r"[@/:?#&\s]", password) if len(piece) > 3]
        _seen.update([password, unquote(password), *pieces])
    return resolved


def without_password(location: str) -> str:
    """A location as it may be shown or stored."""

    def hide(match: re.Match[str]) -> str:
        password = match[1] or match[2]
        if REFERENCE.fullmatch(password):
            return match[0]
        head, _, tail = match[0].rpartition(password)
        return f"{head}***{tail}"

    return _IN_URL.sub(hide, location)


def redact(message: str) -> str:
    """A driver's message on one line, without any password that `resolve` has seen."""
    for secret in sorted(_seen, key=len, reverse=True):
        message = message.replace(secret, "***")
    return " ".join(without_password(message).split())
