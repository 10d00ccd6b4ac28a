"""Recognising a version's training rows by their content, wherever they have been moved to."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from tan_core.errors import TanError, Unavailable

from ..counting.contents import Contents
from ..counting.groups import Group
from ..counting.rows import encoded_rows
from ..counting.sampling import RowHasher
from ..encoding.hashing import MODULUS
from ..encoding.roles import Roles
from ..registry.trained import Trained
from ..runtime.threads import in_order
from ..sources.column_names import match_columns
from ..sources.request import Batch
from ..sources.source import Partition, Source

# Rows are compared by their levels and class, in which a handful could agree by chance.
LEAST_ROWS = 10
ALL_TOGETHER = "(all partitions)"


def find_copies(source: Source, version: Trained, skip: Collection[str] = ()) -> dict[str, str]:
    """For each partition that holds just the rows of a trained partition, that one's name.

    If the same rows are split in another way, every partition maps to ALL_TOGETHER. Partitions in
    `skip` are not read. Only where the number of rows fits is more than the label read.
    """
    then = _trained_contents(version)
    if not then or not version.model.schema.variables:
        return {}
    roles = _roles(version, source)
    partitions = version.holdout.training_rows(source).by_file().partitions
    partitions = tuple(each for each in partitions if each.name not in skip)
    trained_sizes = {rows for rows, _ in then}
    sizes = [_labelled_rows(partition, roles) for partition in partitions]
    may_be_all = sum(sizes) in trained_sizes

    copies = {}
    together = Contents()
    for partition, size in zip(partitions, sizes, strict=True):
        if may_be_all or size in trained_sizes:
            contents = _contents(partition, roles, version)
            together.add(contents)
            if _key(contents) in then:
                copies[partition.name] = then[_key(contents)]
    if not copies and _key(together) in then:
        return dict.fromkeys((partition.name for partition in partitions), ALL_TOGETHER)
    return copies


def _trained_contents(version: Trained) -> dict[tuple[int, int], str]:
    """The name of each trained partition, by its key. Format 1 recorded no contents."""
    names = {}
    together = Contents()
    for partition in version.lineage.partitions:
        if partition.rows is None or partition.hash_sum is None:
            return {}
        contents = Contents(partition.rows, hash_sum=partition.hash_sum)
        together.add(contents)
        names[_key(contents)] = partition.name
    names.setdefault(_key(together), ALL_TOGETHER)
    return {key: name for key, name in names.items() if key[0] >= LEAST_ROWS}


def _key(contents: Contents) -> tuple[int, int]:
    return contents.rows, contents.hash_sum % MODULUS


def _roles(version: Trained, source: Source) -> Roles:
    weight = version.settings.weight
    if weight and not match_columns([weight], source.columns):
        weight = None
    schema = version.model.schema
    return Roles(
        schema.target.name, schema.columns(), weight=weight, forced=version.lineage.read_as
    )


def _labelled_rows(partition: Partition, roles: Roles) -> int:
    labels_only = replace(roles, attributes=())

    def count(batch: Batch) -> int:
        return len(labels_only.labelled(batch()).labels)

    return sum(in_order(count, partition.batches(labels_only.request())))


def _contents(partition: Partition, roles: Roles, version: Trained) -> Contents:
    """Empty if the partition has a value that the version never met, since it is then no copy."""
    schema = version.model.schema
    hasher = RowHasher(schema)
    contents = Contents()
    try:
        for rows in encoded_rows(Group((partition,)), roles, schema, roles.request()):
            contents.add(Contents.of(schema, hasher(rows.codes), rows.labels, None))
    except Unavailable:
        raise
    except TanError:
        return Contents()
    return contents
