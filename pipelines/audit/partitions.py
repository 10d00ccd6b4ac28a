"""Telling which partitions of a source are still those that a version was trained on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..counting.contents import Contents
from ..encoding.hashing import MODULUS
from ..registry.records import Record, TrainedPartition
from ..sources.partition_names import partition_order

# "grown": its first rows are the verified ones, and more have followed them.
# "unchecked": format 1 recorded too little to tell.
Status = Literal["verified", "grown", "changed", "missing", "new", "unchecked"]
RELATIVE_TOLERANCE = 1e-9  # of summed weights


class AuditedPartition(Record):
    """One partition, then and now. Rows are those with a label that were not held out."""

    partition: str
    status: Status
    trained_rows: int | None = None
    rows: int | None = None


@dataclass(frozen=True)
class Share:
    """What a partition gave to the counts."""

    decay: float  # what its rows' weights were multiplied by
    first_rows: int | None = None  # None if it gave all the rows that it has now


@dataclass(frozen=True)
class Match:
    """How the partitions compare, and which rows the stored counts should follow from."""

    partitions: list[AuditedPartition]
    to_recount: dict[str, Share]

    @property
    def differing(self) -> list[AuditedPartition]:
        """The partitions whose training rows can no longer be found."""
        return [each for each in self.partitions if each.status in ("changed", "missing")]


def match_partitions(
    then: Sequence[TrainedPartition],
    now: Mapping[str, Contents],
    first_rows: Callable[[str, int], Contents],
) -> Match:
    """Compare by name or, if that fails, as a whole: the same rows may be split in another way.

    `first_rows` gives the contents of so many of a partition's first rows.
    """
    by_name = _by_name(then, now, first_rows)
    if not by_name.differing or any(each.decay != 1 or each.hash_sum is None for each in then):
        return by_name
    trained = Contents()
    for partition in then:
        trained.add(_recorded(partition))
    found = Contents()
    to_recount: dict[str, Share] = {}
    audited = []
    for name, contents in now.items():
        wanted = min(contents.rows, trained.rows - found.rows)
        if not wanted:
            audited.append(AuditedPartition(partition=name, status="new", rows=contents.rows))
            continue
        is_whole = wanted == contents.rows
        found.add(contents if is_whole else first_rows(name, wanted))
        to_recount[name] = Share(1.0, None if is_whole else wanted)
        status: Status = "verified" if is_whole else "grown"
        audited.append(
            AuditedPartition(partition=name, status=status, trained_rows=wanted, rows=contents.rows)
        )
    return Match(audited, to_recount) if _are_equal(trained, found) else by_name


def _by_name(
    then: Sequence[TrainedPartition],
    now: Mapping[str, Contents],
    first_rows: Callable[[str, int], Contents],
) -> Match:
    recorded = {partition.name: partition for partition in then}
    audited = []
    to_recount: dict[str, Share] = {}
    for name in sorted(recorded.keys() | now.keys(), key=partition_order):
        partition = recorded.get(name)
        contents = now.get(name)
        status = _status(partition, contents, first_rows)
        if partition and status in ("verified", "grown", "unchecked"):
            kept_rows = partition.rows if status == "grown" else None
            to_recount[name] = Share(partition.decay or 1.0, kept_rows)
        audited.append(
            AuditedPartition(
                partition=name,
                status=status,
                trained_rows=partition.rows if partition else None,
                rows=contents.rows if contents else None,
            )
        )
    return Match(audited, to_recount)


def _status(
    then: TrainedPartition | None, now: Contents | None, first_rows: Callable[[str, int], Contents]
) -> Status:
    if then is None:
        return "new"
    if now is None:
        return "verified" if then.rows == 0 else "missing"
    if then.rows is None:
        return "unchecked"
    if now.rows > then.rows:
        is_intact = _are_equal(_recorded(then), first_rows(then.name, then.rows))
        return "grown" if is_intact else "changed"
    return "verified" if _are_equal(_recorded(then), now) else "changed"


def _recorded(partition: TrainedPartition) -> Contents:
    contents = Contents(partition.rows or 0, hash_sum=(partition.hash_sum or 0) % MODULUS)
    contents.classes.update(partition.classes)
    return contents


def _are_equal(first: Contents, second: Contents) -> bool:
    if (first.rows, first.hash_sum) != (second.rows, second.hash_sum):
        return False
    for label, weight in first.classes.items():
        if abs(second.classes[label] - weight) > RELATIVE_TOLERANCE * weight:
            return False
    return True
