"""A lock for databases that have none: an empty table, which its holder keeps replacing.

A run makes its ticket and then lists the others. It holds the lock if there are none, so two runs
never both do. A ticket that stays for too long is that of a dead run, and is dropped.
Each run goes by its own clock.
"""

from __future__ import annotations

import random
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from tan_core.errors import TanError, Unavailable

from ..runtime.log import stages
from .tables import Table
from .transaction import unique_name

if TYPE_CHECKING:
    from .connected import Connected

LEASE_SECONDS = 60.0  # how long the next run waits for one that was killed
RENEWALS = 4  # within that time, so that a slow one does not lose the lock
LOOKS = 30  # at the others' tickets within that time, on average
LOCK = "lock"


class Lease:
    """A context that waits for the lock on a table, and holds it."""

    def __init__(self, database: Connected, table: Table) -> None:
        self._database = database
        self._table = table
        self._ticket: Table | None = None
        self._renewed_at = 0.0
        self._renewing = threading.Lock()
        self._has_ended = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Self:
        first_seen: dict[Table, float] = {}
        while not self._try_to_take(first_seen):
            time.sleep(random.uniform(0, 2 * LEASE_SECONDS / LOOKS))
        self._keeper.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self._has_ended.set()
        self._keeper.join()
        if self._ticket:
            with suppress(TanError):  # it will run out
                self._drop(self._ticket)

    def require(self) -> None:
        """Raise unless the lock is held, and will be for a good while."""
        if time.monotonic() - self._renewed_at > LEASE_SECONDS / 2:
            self._renew()
        if self._ticket is None:
            raise Unavailable(f"{self._database}: lost the lock on {self._table}: run again")

    def _try_to_take(self, first_seen: dict[Table, float]) -> bool:
        others = self._database.tables_for(self._table, LOCK)
        if others and not first_seen:
            stages.info("waiting for another run that writes to %s", self._table)
        for ticket in others:
            since = first_seen.setdefault(ticket, time.monotonic())
            if _has_run_out(since):
                self._drop(ticket)
        if others:
            return False
        self._renewed_at = time.monotonic()
        own = self._new_ticket()
        if self._database.tables_for(self._table, LOCK) != [own]:
            self._drop(own)
            return False
        self._ticket = own
        return True

    def _keep(self) -> None:
        while not self._has_ended.wait(LEASE_SECONDS / RENEWALS):
            self._renew()

    def _renew(self) -> None:
        """If the old ticket is gone, another run has taken this one for dead."""
        with self._renewing:
            if self._ticket is None:
                return
            started = time.monotonic()
            try:
                new = self._new_ticket()
            except TanError:  # the old one is good until it runs out
                if started - self._renewed_at > LEASE_SECONDS / 2:
                    self._ticket = None
                return
            try:
                self._database.run(f"DROP TABLE {self._ticket}")
            except TanError:
                self._ticket = None
                with suppress(TanError):
                    self._drop(new)
                return
            self._ticket = new
            self._renewed_at = started

    def _new_ticket(self) -> Table:
        ticket = self._table.beside(self._table.prefix(LOCK) + unique_name())
        with self._database.transaction() as transaction:
            transaction.run(transaction.create_statement(ticket, {"held": "INTEGER"}))
        return ticket

    def _drop(self, ticket: Table) -> None:
        with self._database.transaction() as transaction:
            transaction.drop(ticket)


def _has_run_out(first_seen: float) -> bool:
    return time.monotonic() - first_seen > LEASE_SECONDS
