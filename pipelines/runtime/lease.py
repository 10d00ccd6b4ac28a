"""Keeping two runs apart in an object store, with a lease that its holder renews.

A lease is an empty object, `.lock-N`, since readers of a data set pass over empty files. Empty
objects all have one ETag, so a lease is never taken over in place. A run creates the next number
on condition that it is absent, and holds the lock if a listing then shows no other live lease.
"""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from tan_core.errors import Unavailable

from .log import stages
from .store import Store

NAME = ".lock-"
LEASE_SECONDS = 120.0  # how long a killed run keeps others waiting
# The rest are shares of that time.
RENEW_AFTER = 1 / 8  # so that several renewals in a row may fail
TRUSTED_FOR = 3 / 4  # the last quarter lets a write that has begun finish
LONGEST_POLL = 1 / 60

_held: ContextVar[tuple[Lease, ...]] = ContextVar("held_leases", default=())


@contextmanager
def locked(store: Store, folder: str) -> Iterator[None]:
    """Wait for the lock on `bucket/prefix`, and hold it while the block lasts."""
    lease = Lease(store, folder)
    if not lease.try_to_take():
        stages.info("waiting for another run that writes to %s", store.url(folder))
        while not lease.try_to_take():
            time.sleep(random.SystemRandom().uniform(0, LONGEST_POLL * LEASE_SECONDS))
    is_done = threading.Event()
    renewing = threading.Thread(target=lease.renew_until, args=(is_done,), daemon=True)
    renewing.start()
    token = _held.set((*_held.get(), lease))
    try:
        yield
        lease.require()
    finally:
        _held.reset(token)
        is_done.set()
        renewing.join()
        lease.release()


def require_leases() -> None:
    """Call before a change, so that a run that stalled does not undo the next one's work."""
    for lease in _held.get():
        lease.require()


class Lease:
    """One run's claim on a prefix."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store = store
        self._folder = folder
        self._prefix = f"{folder}/{NAME}"
        self._number = 0
        self._renewed_at = 0.0  # by the wall clock, which goes on while a machine sleeps

    def try_to_take(self) -> bool:
        """Whether the lock is now this run's."""
        ages = self._ages()
        if any(age < LEASE_SECONDS for age in ages.values()):
            return False
        self._number = max(ages, default=0) + 1
        if not self._write(only_if_absent=True):
            return False
        others = self._ages()
        others.pop(self._number, None)
        if any(age < LEASE_SECONDS for age in others.values()):
            self.release()  # another run listed at another moment, and chose another number
            return False
        for expired in others:
            self._store.delete(self._path(expired))
        return True

    def renew_until(self, is_done: threading.Event) -> None:
        """A lease that has lapsed stays lapsed: another run may have come and gone."""
        while not is_done.wait(RENEW_AFTER * LEASE_SECONDS) and self._is_live():
            with suppress(OSError):
                self._write(only_if_absent=False)

    def require(self) -> None:
        """Raise unless the lock is still this run's."""
        if not self._is_live():
            raise Unavailable(
                f"{self._store.url(self._folder)}: this run could not renew its lock in time, "
                "and another may be writing there: run it again"
            )

    def release(self) -> None:
        """If this fails, the lease runs out by itself."""
        if self._is_live():
            with suppress(OSError):
                self._store.delete(self._path(self._number))

    def _is_live(self) -> bool:
        return time.time() - self._renewed_at < TRUSTED_FOR * LEASE_SECONDS

    def _path(self, number: int) -> str:
        return f"{self._prefix}{number}"

    def _write(self, only_if_absent: bool) -> bool:
        started = time.time()
        is_written = self._store.write_empty(self._path(self._number), only_if_absent)
        if is_written:
            self._renewed_at = started
        return is_written

    def _ages(self) -> dict[int, float]:
        """Each lease's number and its age in seconds, by the server's clock alone."""
        ages = {}
        for path, age in self._store.ages(self._prefix).items():
            number = path.removeprefix(self._prefix)
            if number.isdecimal():
                ages[int(number)] = age
        return ages
