"""Credentials: taken from the environment or Prefect blocks, and kept out of every message."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import unquote, unquote_plus

from tan_core.errors import TanError

REFERENCE = re.compile(r"\$\{(?P<block>block:)?(?P<name>[\w.-]+)\}")
MASK = "***"
# Shorter pieces of a password would also match ordinary words and numbers in a message.
SHORTEST_MASKED_PIECE = 4
# A user's name may be an email address, and a password may hold anything. What follows the port
# of a Spark server is no password, though.
_LOGIN = re.compile(r"://[^:/\s]*:(?!\d+/;[\w-]+=)(?P<secret>.+)@")
_SECRET_NAME = (
    r"[\w.-]*(?:pwd|passwd|passcode|passphrase|token|secret|signature|credentials?(?:_info|_base64)?"
    r"|authorization|(?:private|account|api|access|secret)_?key)|sig|pass"
)
# A setting of a URL or an ODBC string, which may be percent-encoded. A `;` may be part of the
# secret, so all up to the next `&` is masked. Only a password needs no mark before its name:
# `token=` could well be part of a user's filter.
_SETTING = re.compile(
    rf"(?:password|(?:[?&;]|%3B|odbc_connect=)(?:\+|%20)*(?:{_SECRET_NAME})|;\s+pwd)(?:=|%3D)"
    r"(?P<secret>\$\{[\w.:-]+\}(?=[;&\s]|$)|(?:\{(?:[^}]|\}\})*\})?[^&\s]*)",
    re.IGNORECASE,
)

BlockLoader = Callable[[str], str]
_block_loader: ContextVar[BlockLoader | None] = ContextVar("block_loader", default=None)


@contextmanager
def blocks_from(load_block: BlockLoader) -> Iterator[None]:
    """Let the addresses made within this block, in this thread, name Prefect Secret blocks."""
    token = _block_loader.set(load_block)
    try:
        yield
    finally:
        _block_loader.reset(token)


class Address:
    """A path or URL as the user wrote it, which may hold `${VARIABLE}` or `${block:NAME}`.

    It prints without its password. References are filled in where it is used, so what they stand
    for is not sent to a worker with it.
    """

    def __init__(self, text: str | os.PathLike[str]) -> None:
        self.text = os.fspath(text)
        self._load_block = _block_loader.get()
        self._resolved: str | None = None

    def __str__(self) -> str:
        return without_password(self.text)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_resolved": None}

    @property
    def resolved(self) -> str:
        """The text with its references filled in. Never show or store it."""
        if self._resolved is None:
            self._resolved = REFERENCE.sub(self._look_up, self.text)
        return self._resolved

    def redact(self, message: object) -> str:
        """A driver's message on one line, without this address's password."""
        text = str(message)
        for secret in sorted(self._secrets(), key=len, reverse=True):
            text = text.replace(secret, MASK)
        return one_line(text)

    def _secrets(self) -> set[str]:
        secrets = set()
        for match in _find_secrets(self.resolved):
            for secret in (
                match["secret"],
                unquote(match["secret"]),
                unquote_plus(match["secret"]),
            ):
                secrets.add(secret)
                # A driver that misreads the URL quotes the pieces of the password one by one.
                for piece in re.split(r"[@/:?#&;{}\s]", secret):
                    if len(piece) >= SHORTEST_MASKED_PIECE:
                        secrets.add(piece)
        return secrets - {""}

    def _look_up(self, reference: re.Match[str]) -> str:
        name = reference["name"]
        if not reference["block"]:
            if name not in os.environ:
                raise TanError(f"the environment variable {name} is not set")
            return os.environ[name]
        if self._load_block is None:
            raise TanError(f"{reference[0]} names a Prefect block, which only `tan run` can read")
        return self._load_block(name)


def without_password(text: str) -> str:
    """Text as it may be shown or stored, with the password or token of any URL in it masked."""
    shown = ""
    done = 0
    for match in _find_secrets(text):
        start, end = match.span("secret")
        if start == end or REFERENCE.fullmatch(match["secret"]):
            continue
        if start > done:
            shown += text[done:start] + MASK
        done = max(done, end)
    return shown + text[done:]


def one_line(message: object) -> str:
    """A library's message on one line, with the password or token of any URL in it masked."""
    return " ".join(without_password(str(message)).split())


def _find_secrets(text: str) -> list[re.Match[str]]:
    """In the order of the text. They overlap where a password looks like a setting."""
    found = [*_LOGIN.finditer(text), *_SETTING.finditer(text)]
    return sorted(found, key=lambda match: match.start("secret"))
