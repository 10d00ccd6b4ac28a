"""The count cache: what was learned from each partition, keyed by its content.

An entry is a set of arrays in a zip file, whose checksums reveal damage. Whatever cannot be read
is counted again.
"""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..runtime.digest import digest
from ..runtime.location import PARTIAL, Location
from ..runtime.spool import Spool
from ..runtime.threads import in_order
from ..sources.fragment import Fragment
from .groups import Group

Entry = dict[str, np.ndarray]
MEMORY_BYTES = 2**29  # without a folder, entries past this are counted again when needed
LAYOUT = 3  # raised whenever the meaning of an entry changes
_DIGESTS = "digests"  # the entry that holds each fragment's digest by its stamp
_OUR_FILE = re.compile(rf"(?P<key>[0-9a-f]{{32}})\.npz|\.[0-9a-f]{{32}}{PARTIAL}|fingerprints\.npz")


def json_array(value: Any) -> np.ndarray:
    """Plain values as an array of bytes, which an entry can hold."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def json_value(array: np.ndarray) -> Any:
    """The reverse of `json_array`."""
    return json.loads(array.tobytes())


class CountCache:
    """In a folder or, without one, in memory."""

    def __init__(self, folder: Location | None = None) -> None:
        self.folder = folder
        self._used: set[str] = set()
        self._in_memory: dict[str, Entry] = {}
        self._bytes_in_memory = 0
        self._stamps: dict[Fragment, str | None] = {}
        self._held: dict[str, Callable[[], np.ndarray]] | None = None
        self._spool = Spool()

    def content_keys(self, groups: Sequence[Group]) -> list[str | None]:
        """A digest of each group's rows, or None for one that cannot be cached."""
        entry = self.load(_DIGESTS)
        known: dict[str, str] = json_value(entry["by_stamp"]) if entry else {}
        current: dict[str, str] = {}

        def digest_of(fragment: Fragment) -> str | None:
            """The fragment is hashed only if its stamp is new."""
            stamp = self._stamps[fragment] = fragment.stamp()
            found = known.get(digest(stamp))
            if found is None:
                content = fragment.digest()
                found = content and digest(content)
            if stamp and found:
                current[digest(stamp)] = found
            return found

        fragments = [fragment for group in groups for fragment in group.fragments]
        digests = dict(zip(fragments, in_order(digest_of, fragments), strict=True))
        self.save(_DIGESTS, {"by_stamp": json_array(current)})
        keys: list[str | None] = []
        for group in groups:
            contents = [[digests[each] for each in own.fragments] for own in group.partitions]
            is_known = all(None not in own for own in contents)
            keys.append(digest(LAYOUT, contents) if is_known else None)
        return keys

    def changed_meanwhile(self, group: Group) -> bool:
        """Whether the group may no longer be what `content_keys` saw."""
        return any(self._stamps[each] not in (None, each.stamp()) for each in group.fragments)

    def load(self, key: str) -> Entry | None:
        """An entry, or None if it is missing or damaged."""
        self._used.add(key)
        if self.folder is None:
            return self._in_memory.get(key)
        try:
            held = self._held.get(key) if self._held else None
            content = held().tobytes() if held else (self.folder / f"{key}.npz").read_bytes()
            with np.load(io.BytesIO(content)) as file:
                arrays = dict(file)
            is_complete = json_value(arrays.pop("listing")) == [key, *arrays]
        except (OSError, ValueError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile):
            return None
        return arrays if is_complete else None

    def save(self, key: str, entry: Entry) -> None:
        """Keep an entry."""
        self._used.add(key)
        if self.folder is None:
            self._bytes_in_memory += sum(array.nbytes for array in entry.values())
            if self._bytes_in_memory <= MEMORY_BYTES:
                self._in_memory[key] = entry
            return
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, listing=json_array([key, *entry]), **entry)
        if self._held is None:
            (self.folder / f"{key}.npz").write_bytes(buffer.getvalue())
        else:
            self._held[key] = self._spool.keep_array(np.frombuffer(buffer.getvalue(), np.uint8))

    def hold(self) -> None:
        """Keep new entries out of the folder until `release` vouches for them."""
        self._held = {}

    def release(self) -> None:
        """Write the entries that were held."""
        if self.folder is not None and self._held:
            for key, load in self._held.items():
                (self.folder / f"{key}.npz").write_bytes(load().tobytes())
        self._held = None

    def sweep(self) -> None:
        """Delete the entries that this run had no use for."""
        if self.folder is None:
            return
        for info in self.folder.entries():
            ours = _OUR_FILE.fullmatch(info.base_name)
            if ours and ours["key"] not in self._used:
                with suppress(FileNotFoundError):
                    (self.folder / info.base_name).delete()
