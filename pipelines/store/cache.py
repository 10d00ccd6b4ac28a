"""The count cache: what was learned from each partition, keyed by its content.

An entry is a set of arrays in a zip file, whose checksums reveal damage. Whatever cannot be read
is counted again.
"""

from __future__ import annotations

import io
import json
import re
import zipfile
from contextlib import suppress
from typing import Any

import numpy as np
import xxhash

from ..data.location import PARTIAL, Location
from ..data.sources.base import Part, Partition
from ..data.threads import in_order

Entry = dict[str, np.ndarray]
MEMORY_BYTES = 2**29
LAYOUT = 1  # raised whenever the meaning of an entry changes


def digest(*things: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr((LAYOUT, things)).encode())


def to_bytes(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_bytes(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


class CountCache:
    """In a folder or, without one, in memory."""

    def __init__(self, folder: Location | None = None) -> None:
        self.folder = folder
        self.used: set[str] = set()
        self._memory: dict[str, Entry] = {}
        self._held = 0
        known = self.load("fingerprints")
        self._known: dict[str, str] = from_bytes(known["by_stamp"]) if known else {}
        self._stamps: dict[Part, str | None] = {}

    def content_keys(self, units: list[Partition]) -> list[str | None]:
        """A digest of each unit's rows. A part is hashed only if its stamp is new."""

        def fingerprint(part: Part) -> str | None:
            stamp = self._stamps[part] = part.stamp()
            found = self._known.get(digest(stamp)) or ((own := part.fingerprint()) and digest(own))
            if stamp and found:
                fresh[digest(stamp)] = found
            return found

        fresh: dict[str, str] = {}
        found = in_order(fingerprint, [part for unit in units for part in unit.parts])
        contents = [[next(found) for _ in unit.parts] for unit in units]
        self.save("fingerprints", {"by_stamp": to_bytes(fresh)})
        return [None if None in parts else digest(parts) for parts in contents]

    def changed_meanwhile(self, unit: Partition) -> bool:
        """Whether the unit may no longer be what `content_keys` saw."""
        return any(self._stamps[part] not in (None, part.stamp()) for part in unit.parts)

    def load(self, key: str) -> Entry | None:
        self.used.add(key)
        if self.folder is None:
            return self._memory.get(key)
        try:
            with np.load(io.BytesIO((self.folder / f"{key}.npz").read_bytes())) as entry:
                arrays = dict(entry)
            return arrays if from_bytes(arrays.pop("contents")) == [key, *arrays] else None
        except (OSError, ValueError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile):
            return None

    def save(self, key: str, entry: Entry) -> None:
        self.used.add(key)
        if self.folder is None:
            self._held += sum(array.nbytes for array in entry.values())
            if self._held <= MEMORY_BYTES:
                self._memory[key] = entry
            return
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, contents=to_bytes([key, *entry]), **entry)
        (self.folder / f"{key}.npz").write_bytes(buffer.getvalue())

    def sweep(self) -> None:
        """Delete the entries that this run had no use for."""
        for info in self.folder.entries() if self.folder else ():
            ours = re.fullmatch(rf"([0-9a-f]{{32}})\.npz|\.[0-9a-f]{{32}}{PARTIAL}", info.base_name)
            if self.folder and ours and ours[1] not in self.used:
                with suppress(FileNotFoundError):
                    (self.folder / info.base_name).delete()
