"""Keeping a mistyped path from destroying a file."""

from __future__ import annotations

from collections.abc import Callable

from pyarrow import fs

from tan_core.errors import TanError

from ..runtime.location import Location

HEAD_BYTES = 2**16  # enough to recognise a file by, so that a large source is never read


def refuse_to_replace(file: Location, what: str, is_own: Callable[[bytes], bool]) -> None:
    """Raise unless the place is free, or holds an empty file or one that tan wrote as `what`.

    `is_own` tells that from the file's first bytes.
    """
    info = file.info()
    if info.type == fs.FileType.NotFound:
        return
    if not info.is_file:
        raise TanError(f"{file}: is not a file: name the file to write")
    with file.open() as stream:
        head = bytes(stream.read(HEAD_BYTES))
    if head and not is_own(head):
        raise TanError(f"{file}: exists and is not {what}: choose another name, or delete it")
