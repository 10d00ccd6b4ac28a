"""A source is a list of partitions, and a partition a list of fragments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..databases.base import DeclaredType
from ..runtime.digest import digest
from .column_names import match_columns
from .fragment import Fragment
from .partition_names import partition_order
from .request import Batch, Request


@dataclass(frozen=True)
class Partition:
    """The rows that are counted, cached and scored together."""

    name: str  # such as `shop=007/day=3`; empty if the source is not partitioned
    fragments: tuple[Fragment, ...]

    def __str__(self) -> str:
        return self.name or ", ".join(map(str, self.fragments[:3]))

    def batches(self, request: Request) -> Iterator[Batch]:
        """Its fragments' batches, in order."""
        for fragment in self.fragments:
            yield from fragment.batches(request)

    def stamp(self) -> str | None:
        """Its fragments' stamps as one; None if any of them has none."""
        stamps = [fragment.stamp() for fragment in self.fragments]
        return None if None in stamps else digest(stamps)

    @property
    def is_whole(self) -> bool:
        """Whether no filter chooses among its rows."""
        return all(fragment.is_whole for fragment in self.fragments)

    @property
    def declared_types(self) -> Mapping[str, DeclaredType]:
        """The true types of columns that its database gives as text."""
        return self.fragments[0].declared_types

    def is_small(self) -> bool:
        """Whether all its fragments are."""
        return all(fragment.is_small() for fragment in self.fragments)


@dataclass(frozen=True)
class Source:
    """The rows that the user named, after any filter."""

    name: str  # for people; free of secrets
    partitions: tuple[Partition, ...]  # in `partition_order`
    unselected: tuple[str, ...] = ()  # partitions that exist but were filtered out
    # The table or folder itself, the same however it was reached. By default, its name.
    identity: str = ""
    # The partition folder that the user named within it, if any.
    within: str = ""
    notes: tuple[str, ...] = ()  # remarks for the run's summary, such as files passed over

    def __post_init__(self) -> None:
        object.__setattr__(self, "identity", self.identity or self.name)

    @property
    def fragments(self) -> list[Fragment]:
        """Those of all its partitions."""
        return [fragment for partition in self.partitions for fragment in partition.fragments]

    @cached_property
    def columns(self) -> list[str]:
        """The columns of all fragments, each under its first spelling."""
        names: list[str] = []
        for columns in dict.fromkeys(tuple(fragment.columns) for fragment in self.fragments):
            known = set(match_columns(names, columns).values())
            names += [name.strip() for name in columns if name not in known]
        return names

    def batches(self, request: Request) -> Iterator[Batch]:
        """Its partitions' batches, in order."""
        for partition in self.partitions:
            yield from partition.batches(request)

    def could_show(self, partition: str) -> bool:
        """Whether a partition of this name would be listed here, if it existed."""
        return not self.within or f"{partition}/".startswith(f"{self.within}/")

    def by_file(self) -> Source:
        """The source as training sees it: in a plain folder, each file is a partition."""
        if any(partition.name for partition in self.partitions) or len(self.fragments) < 2:
            return self
        files = [Partition(each.name.rpartition("/")[2], (each,)) for each in self.fragments]
        return replace(self, partitions=tuple(files))

    def with_notes(self, notes: Sequence[str]) -> Source:
        """The source with more remarks."""
        return replace(self, notes=(*self.notes, *notes))

    def with_fragments(self, change: Callable[[Fragment], Fragment | None]) -> Source:
        """The source with each fragment replaced; None drops one."""
        partitions = []
        for partition in self.partitions:
            changed = filter(None, map(change, partition.fragments))
            partitions.append(Partition(partition.name, tuple(changed)))
        return replace(self, partitions=tuple(partitions)).keeping(_has_fragments)

    def keeping(self, is_wanted: Callable[[Partition], bool]) -> Source:
        """The source with the other partitions moved to `unselected`."""
        kept = []
        unselected = list(self.unselected)
        for partition in self.partitions:
            if is_wanted(partition):
                kept.append(partition)
            else:
                unselected.append(partition.name)
        return replace(self, partitions=tuple(kept), unselected=tuple(unselected))


def group_fragments(name: str, fragments: Sequence[tuple[str, Fragment]]) -> Source:
    """A source from pairs of a partition's name and a fragment of it."""
    by_partition = defaultdict(list)
    for partition, fragment in fragments:
        by_partition[partition].append(fragment)
    ordered = sorted(by_partition, key=partition_order)
    return Source(name, tuple(Partition(each, tuple(by_partition[each])) for each in ordered))


def _has_fragments(partition: Partition) -> bool:
    return bool(partition.fragments)
