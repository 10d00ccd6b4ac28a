"""Which rows of a source some versions did not train on, as far as their lineage can prove."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..registry.trained import Trained
from ..sources.fragment import Fragment
from ..sources.partition_names import partition_texts
from ..sources.source import Source


def unseen_rows(source: Source, versions: Sequence[Trained]) -> list[Fragment]:
    """The partitions that came after all these versions, and the rows that all held out of the
    other partitions."""
    source = source.by_file()
    new_to = [new_partitions(source, version) for version in versions]
    fragments: list[Fragment] = []
    for partition in source.partitions:
        holdouts = []
        for version, new in zip(versions, new_to, strict=True):
            if partition.name not in new:
                holdouts.append(version.holdout)
        if not holdouts:
            fragments += partition.fragments
            continue
        common = replace(holdouts[0], share=min(holdout.share for holdout in holdouts))
        if common.share and all(map(common.chooses_like, holdouts)):
            fragments += map(common.held_out_rows, partition.fragments)
    return fragments


def new_partitions(source: Source, version: Trained) -> set[str]:
    """The partitions that gave a version no labelled row. If the source is split in another way
    than it was then, old rows may hide under new names, and none counts as new."""
    then = version.lineage.partitions
    names = {partition.name for partition in source.partitions}
    old_names = {partition.name for partition in then}
    if not then or "" in names | old_names:
        return set()
    if "=" in min(names, default=""):
        is_split_alike = len({tuple(partition_texts(name)) for name in names | old_names}) == 1
    else:  # plain files, which may have been merged or renamed
        is_split_alike = old_names <= names
    if not is_split_alike:
        return set()
    return names - {partition.name for partition in then if partition.rows != 0}
