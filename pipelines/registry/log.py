"""A model folder's log: what was promoted, rejected, rolled back, served and pruned, and when.

Each event is a small JSON file of its own, so runs can add to the log without taking a lock.
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import ValidationError

from tan_core.errors import TanError

from ..runtime.location import Location
from ..runtime.threads import in_order
from .records import Record

# A "challenger" is stored without being promoted. An "inherited" version predates the log, so it
# may have served. A version is "retired" from an output once no score there names it.
EventName = Literal[
    "promoted", "rejected", "challenger", "rolled back", "inherited", "served", "retired", "pruned"
]


class Event(Record):
    """One thing that happened to a version."""

    time: datetime
    event: EventName
    version: str
    detail: str = ""  # the output that it served, or the gates that it failed


class Log:
    """The events, oldest first, as they were when this was made or as it has added them."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        names = [info.base_name for info in folder.entries() if info.extension == "json"]
        self.events = list(in_order(self._read, sorted(names)))

    def add(self, event: EventName, version: str, detail: str = "") -> None:
        """Record an event, after all the others even if this machine's clock is behind."""
        time = datetime.now(UTC)
        if self.events:
            time = max(time, self.events[-1].time + timedelta(microseconds=1))
        entry = Event(time=time, event=event, version=version, detail=detail)
        name = f"{time:%Y%m%dT%H%M%S%f}Z-{secrets.token_hex(2)}.json"
        (self._folder / name).write_bytes(f"{entry.model_dump_json()}\n".encode())
        self.events.append(entry)

    def succession(self) -> list[str]:
        """The versions that rolling back would return to, in the order of their promotion, and
        last the current one. A version that was rolled back from has left this list."""
        line: list[str] = []
        for entry in self.events:
            if entry.event == "promoted" and line[-1:] != [entry.version]:
                line.append(entry.version)
            elif entry.event == "rolled back":
                while line and line[-1] != entry.version:
                    line.pop()
        return line

    def serving(self) -> set[tuple[str, str]]:
        """Each version that stored scores name, with the output that holds them."""
        pairs = set()
        for entry in self.events:
            if entry.event == "served":
                pairs.add((entry.version, entry.detail))
            elif entry.event == "retired":
                pairs.discard((entry.version, entry.detail))
        return pairs

    def versions_with(self, events: Sequence[EventName]) -> set[str]:
        """The versions to which any of these has happened."""
        return {entry.version for entry in self.events if entry.event in events}

    def _read(self, name: str) -> Event:
        file = self._folder / name
        try:
            return Event.model_validate_json(file.read_bytes())
        except ValidationError:
            raise TanError(f"{file}: is no event of a model's log: restore or delete it") from None
