"""What fragments that are files share: knowing when their content has changed."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from typing import Any

import xxhash

from ..runtime.location import Location
from .fragment import Fragment, naming_errors

SMALL_BYTES = 2**20  # such a file is counted about as quickly as its counts are looked up
# Object stores keep whole seconds, so a fresher object could still change unnoticed.
SETTLED_SECONDS = 2
# How much is hashed at a time. Each read from an object store is a request, so those are larger.
LOCAL_READ_BYTES = 2**20
REMOTE_READ_BYTES = 2**26


class FileFragment(Fragment):
    """One file, on local disk or in an object store."""

    def __init__(self, location: Location, values: Mapping[str, Any]) -> None:
        super().__init__(str(location), values)
        self.location = location

    def stamp(self) -> str | None:
        if self.location.is_local:  # ctime moves even when a copy preserves mtime
            status = os.stat(self.location.path)
            times = f"{status.st_mtime_ns}:{status.st_ctime_ns}"
            return f"{self.name}:{status.st_ino}:{status.st_size}:{times}"
        info = self.location.info()
        if not info.is_file or time.time() - info.mtime_ns / 1e9 <= SETTLED_SECONDS:
            return None
        return f"{self.name}:{info.size}:{info.mtime_ns}"

    def is_small(self) -> bool:
        return bool(self.location.info().size < SMALL_BYTES)

    def digest(self) -> str:
        """Stored records of scores hold these, so how it is made must not change."""
        size = LOCAL_READ_BYTES if self.location.is_local else REMOTE_READ_BYTES
        hasher = xxhash.xxh3_128(repr(self.values).encode())
        with naming_errors(self), self.location.open() as file:
            while chunk := file.read_buffer(size):
                hasher.update(chunk)
        return hasher.hexdigest()
