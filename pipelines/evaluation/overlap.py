"""How the rows offered for evaluation relate to those that some versions trained on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..config.source import SourceSettings
from ..registry.trained import Trained
from ..sources.fragment import Fragment
from ..sources.frames import NAME as FRAME
from ..sources.source import Source
from .copies import find_copies
from .unseen import new_partitions, unseen_rows

# Whether the rows come from the models' training data. Of another source, that cannot be known.
TrainedOn = Literal["none", "some", "unknown"]


@dataclass(frozen=True)
class Selection:
    """Rows to measure on."""

    fragments: list[Fragment]
    trained_on: TrainedOn


def selections(
    source: Source, settings: SourceSettings, versions: Sequence[Trained], prefer_unseen: bool
) -> list[Selection]:
    """The rows to measure on, and after them those to fall back on if they hold no label.

    With `prefer_unseen`, rows that a version is known to have trained on are left out first.
    """
    by_file = source.by_file()
    names = {partition.name for partition in by_file.partitions}
    of_this_source = []  # the versions whose lineage describes this source, by partition name
    renamed: set[str] = set()  # partitions that were trained on under another name
    is_flattering = False
    for version in versions:
        is_same = source.identity != FRAME and source.identity == version.lineage.source_identity
        old = names - new_partitions(by_file, version)
        copies = find_copies(source, version, skip=old if is_same else ())
        same_name = {name for name, trained_as in copies.items() if name == trained_as}
        renamed |= copies.keys() - same_name
        if is_same or same_name:
            of_this_source.append(version)
        if copies or (is_same and old and not _may_be_apart(settings, version.settings)):
            is_flattering = True

    unseen: TrainedOn = "none" if len(of_this_source) == len(versions) else "unknown"
    is_all_new = all(new_partitions(by_file, version) == names for version in of_this_source)
    if is_all_new and not renamed:
        return [Selection(source.fragments, unseen)]
    everything = Selection(source.fragments, "some" if is_flattering else "unknown")
    if not prefer_unseen:
        return [everything]
    rest = by_file.keeping(lambda partition: partition.name not in renamed)
    return [Selection(unseen_rows(rest, of_this_source), unseen), everything]


def _may_be_apart(now: SourceSettings, then: SourceSettings) -> bool:
    """Whether filters may have chosen other rows of the same partitions, as `split = 'test'` does
    after `split = 'train'`, or as later dates do."""
    if now.where and then.where and now.where != then.where:
        return True
    window = (now.since, now.until, now.last_days)
    is_same_window = window == (then.since, then.until, then.last_days) and not now.last_days
    return bool(now.date_column) and any(window) and not is_same_window
