"""The training rows as a count source: each unit's counts come from the cache or are counted."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any, TypeVar

import numpy as np

from tan_core.counts import RETAINED_CELLS, Scope
from tan_core.sample import Sample
from tan_core.schema import Floats, Schema

from ..config.commands import FitSettings
from ..data.counting import Rows, split_tables, table_shapes
from ..data.design import retyped
from ..data.profile import Profile, profile_partition
from ..data.progress import stage
from ..data.roles import Roles
from ..data.sampling import SamplePool
from ..data.scratch import Scratch
from ..data.sources.base import Partition
from ..data.tally import Tally, Wanted, changed_while_read, encoded_rows, tally_partition
from ..store.cache import CountCache, Entry, digest
from ..store.cache_entries import (
    encoding_key,
    entry_profile,
    entry_tally,
    profile_entry,
    tally_entry,
)

# Calls a function on each tuple of arguments, here or on workers, and gives the results in order.
FanOut = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], Iterable[Any]]
Result = TypeVar("Result")
MANY_UNITS, BUNDLE, AT_ONCE = 64, 32, 32


class Corpus:
    def __init__(
        self,
        units: Sequence[Partition],
        roles: Roles,
        settings: FitSettings,
        cache: CountCache | None = None,
        fan_out: FanOut | None = None,
    ) -> None:
        self.roles, self.cache, self.fan_out = roles, cache, fan_out or starmap
        self.scratch = Scratch()
        self.tokeniser = None
        if roles.texts:
            from ..data.tokens import Tokeniser

            self.tokeniser = Tokeniser.of(settings)
        self.decays = decays(len(units), settings.half_life)
        self.bundles = _bundle(units, bool(settings.half_life), bool(cache or fan_out))
        self.units = [
            Partition(
                each[0].name if len(each) == 1 else "", tuple(p for u in each for p in u.parts)
            )
            for each in self.bundles
        ]
        self.keys = cache.content_keys(self.units) if cache else [None] * len(self.units)
        self.counted: set[int] = set()  # the units that were read, not looked up

    def profile(self) -> Profile:
        """Also settles how columns whose type is in doubt are read."""
        total = Profile()
        keys = [self._profile_key(unit) for unit in range(len(self.units))]
        arguments = (self.roles, self.tokeniser, self.scratch)
        with stage("profiling"):
            found = self._gather(
                keys, profile_partition, arguments, entry_profile, profile_entry, AT_ONCE
            )
            for profile, decay in zip(found, self.decays, strict=False):
                total.add(profile, self.roles.target, decay)
        if changes := retyped(total, self.roles):
            self.roles = replace(self.roles, forced={**self.roles.forced, **changes})
            notes = {f"{name} is read as {how} throughout": None for name, how in changes.items()}
            self.scratch = Scratch()
            self.scratch.notes.update(notes)
            return self.profile()
        return total

    def tally(self, schema: Schema, wanted: Wanted) -> Tally:
        total = np.zeros(sum(map(math.prod, table_shapes(schema, wanted.scopes))))
        pool, scopes = (
            SamplePool(schema, wanted.per_class),
            digest(wanted.scopes) if self.cache else "",
        )
        with stage("counting"):
            tallies = self._gather(
                [self._tally_key(unit, schema, scopes) for unit in range(len(self.units))],
                tally_partition,
                (self.roles, schema, wanted, self.scratch),
                lambda entry: entry_tally(entry, schema, wanted),
                lambda tally: tally_entry(tally, schema, wanted),
                min(max(RETAINED_CELLS // max(len(total), 1), 2), AT_ONCE),
            )
            for tally, decay in zip(tallies, self.decays, strict=False):
                total += tally.cells if decay == 1 else tally.cells * decay
                if tally.sample is not None:
                    pool.add(replace(tally.sample, copies=tally.sample.copies * decay))
        return Tally(total, pool.merged() if wanted.per_class else None)

    def rows(self, schema: Schema) -> Iterator[Rows]:
        for position, (unit, decay) in enumerate(zip(self.units, self.decays, strict=False)):
            self.counted.add(position)
            for rows in encoded_rows(unit, self.roles, schema, self.scratch):
                weights = np.ones(len(rows)) if rows.weights is None else rows.weights
                yield replace(rows, weights=weights * decay)

    def _profile_key(self, unit: int) -> str | None:
        return self.keys[unit] and digest(self.keys[unit], self.roles, self.tokeniser)

    def _tally_key(self, unit: int, schema: Schema, scopes: str) -> str | None:
        def make() -> str | None:
            key = self._profile_key(unit)
            entry = self.cache.load(key) if self.cache and key else None
            return digest(key, encoding_key(schema, entry_profile(entry))) if entry else None

        encoded = self.scratch.remember(("encoding", unit, schema), make)
        return encoded and digest(encoded, scopes)

    def _gather(
        self,
        keys: Sequence[str | None],
        work: Callable[..., Result],
        arguments: tuple[Any, ...],
        from_entry: Callable[[Entry], Result | None],
        to_entry: Callable[[Result], Entry],
        at_once: int,
    ) -> Iterator[Result]:
        """Each unit's result in order, a few units at a time to bound memory."""
        for start in range(0, len(keys), at_once):
            found: dict[int, Result | None] = {}
            for unit, key in enumerate(keys[start : start + at_once], start):
                entry = self.cache.load(key) if self.cache and key else None
                found[unit] = from_entry(entry) if entry else None
            missing = [unit for unit, result in found.items() if result is None]
            self.counted.update(missing)
            fresh = iter(self.fan_out(work, [(self.units[unit], *arguments) for unit in missing]))
            for unit in list(found):
                if (result := found.pop(unit)) is None:
                    result = next(fresh)
                    if self.cache and (key := keys[unit]):
                        if self.cache.changed_meanwhile(self.units[unit]):
                            raise changed_while_read(self.units[unit])
                        self.cache.save(key, to_entry(result))
                yield result


class CorpusCounts:
    """A corpus under one schema, as the core's `CountSource`."""

    def __init__(self, corpus: Corpus, schema: Schema, per_class: int) -> None:
        self.corpus, self.schema, self.per_class = corpus, schema, per_class
        self.pool: Sample | None = None

    def counts(self, scopes: Sequence[Scope]) -> list[Floats]:
        """The first request draws the sample too, so that one pass serves both."""
        if not scopes:
            return []
        wanted = Wanted(tuple(scopes), self.per_class if self.pool is None else 0)
        tally = self.corpus.tally(self.schema, wanted)
        self.pool = tally.sample if self.pool is None else self.pool
        return split_tables(tally.cells, table_shapes(self.schema, scopes))

    def sample(self) -> Sample:
        if self.pool is None:
            self.counts([()])
        assert self.pool is not None
        return self.pool


def decays(units: int, half_life: float | None) -> list[float]:
    """Each unit's weight, oldest first. The floor keeps every counted row visible in the counts."""
    ages = reversed(range(units))
    return [max(0.5 ** (age / half_life), 2.0**-40) if half_life else 1.0 for age in ages]


def _bundle(units: Sequence[Partition], decay: bool, apart: bool) -> list[list[Partition]]:
    """Units that are counted as one. Among very many, small neighbours are bundled, with the
    boundaries set by their names so that a new unit disturbs only one bundle."""
    if not decay and not apart:
        return [list(units)] if units else []
    if decay or len(units) <= MANY_UNITS:
        return [[unit] for unit in units]
    bundles: list[list[Partition]] = []
    is_open = False
    for unit in units:
        is_small = all(part.is_small() for part in unit.parts)
        if not (is_open and is_small):
            bundles.append([])
        bundles[-1].append(unit)
        is_open = is_small and zlib.crc32(unit.name.encode()) % BUNDLE > 0
    return bundles
