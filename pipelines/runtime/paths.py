"""Paths as users write them, on POSIX and on Windows. Tests put `ntpath` in place of `system`."""

from __future__ import annotations

import os
import re
from urllib.parse import unquote

from ..config.base import STANDS_ALONE

system = os.path
_DRIVE = re.compile(r"/?([A-Za-z]:([/\\].*)?)", re.DOTALL)


def absolute(path: str) -> str:
    """From the top, and with forward slashes: `/a/b`, `C:/a/b` or `//server/share/b`."""
    return _with_forward_slashes(system.abspath(system.expanduser(path)))


def real(path: str) -> str:
    """Like `absolute`, with links followed."""
    return _with_forward_slashes(system.realpath(path))


def parent(path: str) -> str:
    """The folder above an absolute path. A drive, a share or `/` is its own parent."""
    return _with_forward_slashes(system.dirname(path))


def anchored(location: str, folder: str) -> str:
    """A location that was written relative to a folder, as one that holds anywhere."""
    return location if STANDS_ALONE.match(location) else system.join(folder, location)


def from_file_url(rest: str) -> str:
    """The path that follows `file://`. Escapes such as `%20` are decoded, unless the path exists
    as it is written: Iceberg's URLs, and partitions' folders, keep theirs."""
    path = rest
    if path.lower().startswith("localhost/"):
        path = path[len("localhost") :]
    if system.sep == "\\":
        on_drive = _DRIVE.fullmatch(path)
        if on_drive:
            path = on_drive[1]
        elif not path.startswith("/"):
            path = f"//{path}"  # a server's share
    return path if system.exists(path) else unquote(path)


def _with_forward_slashes(path: str) -> str:
    path = path.replace(system.sep, "/")
    is_on_share = system.splitdrive(path)[0].startswith("//")
    return path.rstrip("/") if is_on_share else path
