"""The training rows as a count source: each partition's counts are looked up or counted."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any, TypeVar

import numpy as np

from tan_core.continuous.moments import SUMS, Moments
from tan_core.continuous.plan import MomentPlan
from tan_core.counts import RETAINED_CELLS, Scope
from tan_core.sample import Sample
from tan_core.schema import Floats, Schema

from ..config.commands import FitSettings
from ..encoding.merging import merge_spellings
from ..encoding.profile import Profile, profile_rows
from ..encoding.retyping import retyped
from ..encoding.roles import Roles
from ..encoding.small_classes import small_classes, spellings_of
from ..runtime.digest import digest
from ..runtime.progress import stage
from ..runtime.threads import FanOut
from ..sources.request import Request
from ..sources.source import Partition
from .cache import CountCache, Entry
from .contents import Contents
from .flat_tables import split_tables, table_shapes, total_cells
from .groups import Group, each_alone, small_ones_together
from .moments import entry_moments, group_moments, moments_entry
from .profile_entries import encoding_key, entry_profile, profile_entry
from .rows import Rows, changed_while_read, encoded_rows
from .sampling import SamplePool
from .tally import Tally, Wanted, tally_group
from .tally_entries import entry_tally, tally_entry

Result = TypeVar("Result")
SMALLEST_DECAY = 2.0**-40  # so that every counted row stays visible in float64 counts


class Corpus:
    """The partitions that a model is trained on. `fan_out` sends their work to workers."""

    groups_at_once = 32  # whose results are in memory together
    cache_salt = ""  # keeps apart the entries that were made in another way

    def __init__(
        self,
        partitions: Sequence[Partition],
        roles: Roles,
        settings: FitSettings,
        cache: CountCache | None = None,
        fan_out: FanOut | None = None,
    ) -> None:
        self.partitions = list(partitions)
        self.roles = roles
        self.request = roles.request()
        self.decays = decays(len(partitions), settings.half_life)
        self.weight_unit = 1.0  # the weight that counts as one row; the profile decides it
        self._settings = settings
        self._retyped: list[str] = []
        self._cache = cache
        self._fan_out = fan_out or starmap
        self._tokeniser = None
        if roles.texts:
            from ..encoding.tokens import Tokeniser  # it imports Polars, which is slow

            self._tokeniser = Tokeniser.of(settings)
        self._groups = self._grouped(partitions, is_shared_out=bool(cache or fan_out))
        self._group_decays = decays(len(self._groups), settings.half_life)
        self.content_keys: list[str | None] = [None] * len(self._groups)
        if cache:
            self.content_keys = cache.content_keys(self._groups)
        self._read: set[int] = set()

    @property
    def counted(self) -> list[str]:
        """The partitions that have been read, as opposed to looked up."""
        groups = [self._groups[position] for position in sorted(self._read)]
        return [partition.name for group in groups for partition in group.partitions]

    def profile(self, known: Schema | None = None, weight_unit: float | None = None) -> Profile:
        """The first pass. It also settles how columns whose type is in doubt are read, and which
        spellings are one value. Values that a `known` schema has keep their names, and a
        `weight_unit` that is given stays."""
        with stage("profiling"):
            total = self._total_profile()
        changes = retyped(total, self.roles, self._settings.column_bins)
        if changes:
            self._retyped += changes
            self._read_as(replace(self.roles, forced={**self.roles.forced, **changes}))
            return self.profile(known, weight_unit)
        spelled = total.classes
        merged = merge_spellings(total, self.roles, known)
        unit = weight_unit or total.weights.unit(self._settings.chosen_weight_type, total.rows)
        total.count_in(unit)
        small = small_classes(total, self._settings, known.target if known else None)
        if small and self._settings.small_classes == "drop":
            dropped = (*self.roles.dropped_classes, *spellings_of(small, total.classes, spelled))
            self._read_as(replace(self.roles, dropped_classes=dropped))
            return self.profile(known, weight_unit)
        self.request.notes.extend(merged)
        self.count_in(unit)
        return total

    def count_in(self, unit: float) -> None:
        """Take this weight for one row. The cache keeps summed weights as they are, and they are
        scaled on their way out, as by a decay."""
        change = self.weight_unit / unit
        self.weight_unit = unit
        self.decays = [decay * change for decay in self.decays]
        self._group_decays = [decay * change for decay in self._group_decays]

    def tally(self, schema: Schema, wanted: Wanted, refresh: bool = False) -> Tally:
        """A later pass: the sum of every partition's tally, each times its decay. `refresh` counts
        even those that are in the cache."""
        wanted = replace(wanted, tokeniser=self._tokeniser)
        cells = np.zeros(total_cells(table_shapes(schema, wanted.scopes)))
        pool = SamplePool(schema, wanted.per_class)
        contents: list[Contents] = []
        reach: dict[str, float] = {}
        # Two at least, so that workers overlap; more only while their tables fit in memory.
        at_once = min(max(RETAINED_CELLS // max(len(cells), 1), 2), self.groups_at_once)
        with stage("counting"):
            tallies = self._gather(
                self._keys(schema, wanted.scopes),
                partial(self._tally_groups, schema=schema, wanted=wanted),
                partial(entry_tally, schema=schema, wanted=wanted),
                partial(tally_entry, schema=schema, wanted=wanted),
                at_once,
                refresh,
            )
            for tally, decay in zip(tallies, self._group_decays, strict=True):
                cells += tally.cells if decay == 1 else tally.cells * decay
                contents += tally.contents
                for name, share in tally.reach.items():
                    reach[name] = min(share, reach.get(name, share))
                if tally.sample is not None:
                    pool.add(replace(tally.sample, copies=tally.sample.copies * decay))
        return Tally(cells, pool.merged() if wanted.per_class else None, contents, reach)

    def moments(self, schema: Schema, plan: MomentPlan) -> Moments:
        """A pass for Gaussian attributes: every partition's moments, each times its decay."""
        total = Moments.empty(plan)
        affordable = RETAINED_CELLS // (len(SUMS) * math.prod(plan.shape))
        asked = (plan.attributes, plan.limits, plan.has_pairs, list(plan.levels))
        with stage("taking moments"):
            found = self._gather(
                self._keys(schema, asked),
                partial(self._moments_of_groups, schema=schema, plan=plan),
                partial(entry_moments, schema=schema, plan=plan),
                partial(moments_entry, schema=schema),
                min(max(affordable, 1), self.groups_at_once),
                refresh=False,
            )
            for moments, decay in zip(found, self._group_decays, strict=True):
                total = total.plus(moments.times(decay))
        return total

    def rows(self, schema: Schema) -> Iterator[Rows]:
        """Every encoded row, with its decay in its weight."""
        for position, group in enumerate(self._groups):
            self._read.add(position)
            for rows in encoded_rows(group, self.roles, schema, self.request):
                weights = np.ones(len(rows)) if rows.weights is None else rows.weights
                yield replace(rows, weights=weights * self._group_decays[position])

    def settle(self) -> None:
        """End the counting. Raises if the rows changed meanwhile and no pass could notice."""

    def _grouped(self, partitions: Sequence[Partition], is_shared_out: bool) -> list[Group]:
        if self._settings.half_life:
            return each_alone(partitions)
        return small_ones_together(partitions) if is_shared_out else [Group(tuple(partitions))]

    def _total_profile(self, refresh: bool = False) -> Profile:
        total = Profile()
        keys = [self._profile_key(position) for position in range(len(self._groups))]
        profiles = self._gather(
            keys, self._profile_groups, entry_profile, profile_entry, self.groups_at_once, refresh
        )
        for profile, decay in zip(profiles, self._group_decays, strict=True):
            total.add(profile, self.roles.target, decay)
        return total

    def _profile_groups(self, groups: Sequence[Group]) -> Iterable[Profile]:
        calls = [(group, self.roles, self._tokeniser, self.request) for group in groups]
        return self._fan_out(_profile_group, calls)

    def _tally_groups(
        self, groups: Sequence[Group], schema: Schema, wanted: Wanted
    ) -> Iterable[Tally]:
        calls = [(group, self.roles, schema, wanted, self.request) for group in groups]
        return self._fan_out(tally_group, calls)

    def _moments_of_groups(
        self, groups: Sequence[Group], schema: Schema, plan: MomentPlan
    ) -> Iterable[Moments]:
        calls = [(group, self.roles, schema, plan, self.request) for group in groups]
        return self._fan_out(group_moments, calls)

    def _read_as(self, roles: Roles) -> None:
        """Notes on how the rows were read before no longer hold."""
        self.roles = roles
        self.request = roles.request()
        for name in self._retyped:
            self.request.notes.append(f"{name} is read as {roles.forced[name]} throughout")
        if roles.dropped_classes:
            dropped = ", ".join(roles.dropped_classes)
            self.request.notes.append(f"small classes count as unlabelled: {dropped}")

    def _profile_key(self, position: int) -> str | None:
        content = self.content_keys[position]
        return content and digest(content, self.roles, self._tokeniser, self.cache_salt)

    def _keys(self, schema: Schema, asked: object) -> list[str | None]:
        """Of each group's entry for what a pass was `asked` to find."""
        if self._cache is None:
            return [None] * len(self._groups)
        request = digest(asked)
        encodings = self.request.memo.remember(
            ("encodings", schema), lambda: self._encodings(schema)
        )
        return [encoding and digest(encoding, request) for encoding in encodings]

    def _encodings(self, schema: Schema) -> list[str | None]:
        """For each group, a digest of its rows and of how this schema encodes them."""
        encodings: list[str | None] = []
        for position in range(len(self._groups)):
            key = self._profile_key(position)
            entry = self._load(key)
            if entry is None:
                encodings.append(None)
            else:
                encodings.append(digest(key, encoding_key(schema, entry_profile(entry))))
        return encodings

    def _load(self, key: str | None) -> Entry | None:
        return self._cache.load(key) if self._cache and key else None

    def _gather(
        self,
        keys: Sequence[str | None],
        work: Callable[[Sequence[Group]], Iterable[Result]],
        from_entry: Callable[[Entry], Result | None],
        to_entry: Callable[[Result], Entry],
        at_once: int,
        refresh: bool,
    ) -> Iterator[Result]:
        """Each group's result in order, from the cache or by `work`, a few groups at a time."""
        for start in range(0, len(keys), at_once):
            positions = range(len(keys))[start : start + at_once]
            cached: dict[int, Result] = {}
            for position in positions:
                entry = None if refresh else self._load(keys[position])
                result = None if entry is None else from_entry(entry)
                if result is not None:
                    cached[position] = result
            missing = [position for position in positions if position not in cached]
            self._read.update(missing)
            fresh = iter(work([self._groups[position] for position in missing]) if missing else ())
            for position in positions:
                if position in cached:
                    yield cached.pop(position)
                    continue
                result = next(fresh)
                key = keys[position]
                if self._cache and key:
                    if self._cache.changed_meanwhile(self._groups[position]):
                        raise changed_while_read(self._groups[position])
                    self._cache.save(key, to_entry(result))
                yield result


class CorpusCounts:
    """A corpus under one schema, as the core's `CountSource`."""

    def __init__(self, corpus: Corpus, schema: Schema, per_class: int) -> None:
        self._corpus = corpus
        self._schema = schema
        self._per_class = per_class
        self._sample: Sample | None = None
        self.contents: list[Contents] = []  # of each partition, once anything has been counted

    def counts(self, scopes: Sequence[Scope]) -> list[Floats]:
        """The first request draws the sample too, so that one pass serves both."""
        if not scopes:
            return []
        is_first = self._sample is None
        wanted = Wanted(tuple(scopes), self._per_class if is_first else 0)
        tally = self._corpus.tally(self._schema, wanted)
        if is_first:
            self._sample = tally.sample
            self.contents = tally.contents
        return split_tables(tally.cells, table_shapes(self._schema, scopes))

    def sample(self) -> Sample:
        """The candidates for a sample of all the rows."""
        if self._sample is None:
            self.counts([()])
        assert self._sample is not None
        return self._sample


def decays(partitions: int, half_life: float | None) -> list[float]:
    """Each partition's weight, oldest first."""
    if not half_life:
        return [1.0] * partitions
    ages = reversed(range(partitions))
    return [max(0.5 ** (age / half_life), SMALLEST_DECAY) for age in ages]


def _profile_group(group: Group, roles: Roles, tokeniser: Any, request: Request) -> Profile:
    return profile_rows(group.batches(request), roles, tokeniser)
