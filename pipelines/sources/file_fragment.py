"""What fragments that are files share: knowing when their content has changed."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from typing import Any

import xxhash

from ..runtime.location import Location
from .fragment import Fragment, naming_errors


class FileFragment(Fragment):
    def __init__(self, location: Location, values: Mapping[str, Any]) -> None:
        super().__init__(str(location), values)
        self.location = location

    def stamp(self) -> str | None:
        if self.location.is_local:  # ctime moves even when a copy preserves mtime
            s = os.stat(self.location.path)
            return f"{self.name}:{s.st_ino}:{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}"
        info = self.location.info()
        # Object stores keep whole seconds, so a fresh object could still change unnoticed.
        settled = info.is_file and time.time() - info.mtime_ns / 1e9 > 2
        return f"{self.name}:{info.size}:{info.mtime_ns}" if settled else None

    def is_small(self) -> bool:
        return bool(self.location.info().size < 2**20)

    def digest(self) -> str:
        hasher = xxhash.xxh3_128(repr(self.values).encode())
        with naming_errors(self), self.location.open() as file:
            while chunk := file.read_buffer(2**20 if self.location.is_local else 2**26):
                hasher.update(chunk)
        return hasher.hexdigest()
