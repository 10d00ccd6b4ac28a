"""A corpus whose partitions are profiled and counted in their own database, many in each scan."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from tan_core.continuous.moments import Moments
from tan_core.continuous.plan import MomentPlan
from tan_core.schema import Schema

from ...config.commands import FitSettings
from ...encoding.profile import ColumnProfile, Profile, sketch_buckets
from ...encoding.roles import Roles
from ...sources.in_warehouse import watch
from ...sources.source import Partition
from ..cache import CountCache
from ..corpus import Corpus
from ..groups import Group, each_alone
from ..rows import changed_while_read
from ..tally import Tally, Wanted
from .columns import Columns
from .levels import Spellings
from .moments import partition_moments
from .patterns import sample_partitions
from .profiles import Grain, profile_partitions
from .screening import screened, sharpen
from .survey import GLANCED_ROWS, survey
from .tables import count_tables
from .weights import profile_weights

SUSPICIOUS_SHARE = 0.5  # of the glanced rows with a text of their own; then all rows are asked


class _MayBeIdentifiers(Exception):
    """Some texts that a glance passed had nearly as many values as rows."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = sorted(names)


class WarehouseCorpus(Corpus):
    """It gives what `Corpus` gives, but for `rows`."""

    # Each row is compared with the partitions of a query one by one.
    groups_at_once = 512
    cache_salt = "in the warehouse"

    def __init__(
        self,
        partitions: Sequence[Partition],
        roles: Roles,
        settings: FitSettings,
        cache: CountCache | None = None,
    ) -> None:
        super().__init__(partitions, roles, settings, cache)
        self._cleared: set[str] = set()  # texts that do not name their rows
        self._spellings = Spellings({}, ())
        self._rows = 0
        self._require_unchanged = watch([group.fragments[0] for group in self._groups])
        if cache and self._require_unchanged:
            cache.hold()

    def settle(self) -> None:
        """One check for all the passes, since each would cost a scan."""
        if self._read and self._require_unchanged:
            self._require_unchanged()
        if self._cache:
            self._cache.release()

    def _grouped(self, partitions: Sequence[Partition], is_shared_out: bool) -> list[Group]:
        return each_alone(partitions)

    def _total_profile(self, refresh: bool = False) -> Profile:
        self._screen(self._suspects())
        while True:
            try:
                total = super()._total_profile(refresh)
                break
            except _MayBeIdentifiers as found:
                self._screen(found.names)
        if not refresh and _is_too_coarse(total):
            return self._total_profile(refresh=True)
        columns = self._columns(self._groups)
        for name in self.roles.attributes:
            column = total.columns.setdefault(name, ColumnProfile())
            column.withheld = self.roles.withheld.get(name)
            if columns.kind(name) is None:
                column.types = {str(columns.types[name])}
            sharpen(columns, name, column)
        self._spellings = Spellings.of(total, self.roles.target)
        self._rows = total.rows
        return total

    def _suspects(self) -> list[str]:
        """The texts that look like identifiers in the first rows that the database finds."""
        columns = self._columns(self._groups)
        texts = [name for name in columns.usable if columns.kind(name) == "text"]
        unsettled = [name for name in texts if name not in self._cleared]
        suspects = []
        for name, own in survey(columns, unsettled, {}, GLANCED_ROWS).items():
            if own.distinct >= SUSPICIOUS_SHARE * own.present:
                suspects.append(name)
        return suspects

    def _screen(self, texts: Sequence[str]) -> None:
        """Settle, on all rows, whether the values of these columns may be fetched."""
        if not texts:
            return
        surveyed = survey(self._columns(self._groups), texts, {}, None)
        roles = screened(self.roles, surveyed, self._settings.wanted_columns)
        self._cleared.update(texts)
        self._retyped += [name for name in roles.forced if name not in self.roles.forced]
        self._read_as(roles)

    def _profile_groups(self, groups: Sequence[Group]) -> Iterable[Profile]:
        columns = self._columns(groups)
        weights = profile_weights(columns, len(groups)) if self.roles.weight else []
        names = columns.usable
        numbers = list(filter(columns.is_numeric, names))
        glanced = survey(columns, numbers, {}, GLANCED_ROWS)
        shifts = {name: own.least_shift for name, own in glanced.items()}
        found = profile_partitions(columns, len(groups), names, Grain(shifts, self._cleared))
        if found.withheld.difference(numbers):
            raise _MayBeIdentifiers(found.withheld.difference(numbers))
        if found.withheld:
            too_fine = sorted(found.withheld)
            for name, own in survey(columns, too_fine, shifts, None).items():
                shifts[name] = own.least_shift
            again = profile_partitions(columns, len(groups), too_fine, Grain(shifts, ()))
            if again.withheld:
                raise changed_while_read(groups[0])
            for profile, more in zip(found.profiles, again.profiles, strict=True):
                profile.columns |= more.columns
        for profile, own_weights in zip(found.profiles, weights, strict=False):
            profile.weights = own_weights
        return found.profiles

    def tally(self, schema: Schema, wanted: Wanted, refresh: bool = False) -> Tally:
        tally = super().tally(schema, wanted, refresh)
        if wanted.per_class and sum(own.rows for own in tally.contents) != self._rows:
            raise changed_while_read(self._groups[0])
        if not refresh and _is_short(tally, schema, wanted.per_class):
            return self.tally(schema, wanted, refresh=True)
        return tally

    def _tally_groups(
        self, groups: Sequence[Group], schema: Schema, wanted: Wanted
    ) -> Iterable[Tally]:
        columns = self._columns(groups)
        usual_rows = self._rows // len(self._groups)
        spellings = self._spellings
        cells = count_tables(columns, len(groups), schema, spellings, wanted.scopes, usual_rows)
        tallies = [Tally(own) for own in cells]
        if wanted.per_class:
            sampled = sample_partitions(columns, len(groups), schema, spellings, wanted.per_class)
            tallies = [replace(each, cells=own) for each, own in zip(sampled, cells, strict=True)]
            for group, each in zip(groups, tallies, strict=True):
                sampled_rows = each.contents[0].classes.total()
                if not np.isclose(each.cells.sum(), len(wanted.scopes) * sampled_rows, 1e-9, 0):
                    raise changed_while_read(group)
        return tallies

    def _moments_of_groups(
        self, groups: Sequence[Group], schema: Schema, plan: MomentPlan
    ) -> Iterable[Moments]:
        return partition_moments(self._columns(groups), len(groups), schema, self._spellings, plan)

    def _columns(self, groups: Sequence[Group]) -> Columns:
        fragments = tuple(group.fragments[0] for group in groups)
        return self.request.memo.remember(fragments, lambda: Columns.of(fragments, self.roles))


def _is_too_coarse(total: Profile) -> bool:
    """Whether cached sketches lost bits for the sake of partitions that have since gone. One bit
    fewer at most doubles the buckets, so a sketch that needs its shift is over half full."""
    most = sketch_buckets(len(total.columns), len(total.classes))
    sketches = [column.sketch for column in total.columns.values() if column.sketch]
    return any(sketch.shift and len(sketch.keys) <= most // 2 for sketch in sketches)


def _is_short(tally: Tally, schema: Schema, per_class: int) -> bool:
    """Whether a class's sample needs patterns past those that cached partitions gave."""
    if tally.sample is None:
        return False
    for name, reach in tally.reach.items():
        hashes = tally.sample.hashes[tally.sample.labels == schema.classes.index(name)]
        if reach < 1 and np.count_nonzero(hashes < reach * 2.0**64) <= per_class:
            return True
    return False
