"""Dealing a source's rows into folds: stratified, by entity, or in time order."""

from __future__ import annotations

import heapq
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import xxhash

from tan_core.errors import TanError
from tan_core.schema import Ints

from ..config.commands import EvaluateSettings
from ..encoding.profile import ColumnProfile, profile_rows
from ..encoding.roles import Labelled, Roles
from ..runtime.progress import advance, stage
from ..runtime.spool import Spool
from ..runtime.threads import in_order
from ..sources.arrays import compact, one_chunk, to_distinct, to_numbers
from ..sources.batches import Joiner
from ..sources.frames import SpooledFragment
from ..sources.partition_names import natural_key
from ..sources.request import Batch
from ..sources.source import Partition, Source

Dealer = Callable[[Labelled], Ints]


def deal(source: Source, roles: Roles, settings: EvaluateSettings) -> tuple[list[Partition], int]:
    """The folds, and how many rows had no label. A backtest has one more, its first training."""
    by = settings.group or settings.time
    count = settings.folds + bool(settings.time)
    spool = Spool()
    request = replace(roles.request(), repeated=False)
    if by and by not in request.columns:
        request = replace(request, columns=(*request.columns, by))
    if by is None:
        dealer = _stratified(count, settings.seed)
    else:
        alone = Roles(roles.target, (by,), forced={by: "text"} if settings.group else {})
        column = profile_rows(source.batches(alone.request()), alone, None).columns.get(by)
        if settings.group:
            request = replace(request, read_as={**request.read_as, by: "text"})
        choose = _by_entity if settings.group else _by_time
        dealer = choose(by, column or ColumnProfile(), count, settings.seed)

    def load(batch: Batch) -> Labelled:
        rows = roles.labelled(batch())
        arrays = [
            rows.table[name].cast(pa.large_string())
            if name in roles.texts
            else compact(one_chunk(rows.table[name]))
            for name in request.columns
        ]
        return replace(rows, table=pa.table(arrays, request.columns))

    def split(dealt: tuple[pa.Table, Ints]) -> list[pa.Table]:
        table, folds = dealt
        order = np.argsort(folds.astype(np.uint16), kind="stable")
        return [
            table.take(rows)
            for rows in np.split(order, np.cumsum(np.bincount(folds, minlength=count))[:-1])
        ]

    unlabelled = 0

    def assign(rows: Labelled) -> tuple[pa.Table, Ints]:
        nonlocal unlabelled
        unlabelled += rows.unlabelled
        advance(len(rows.table))
        return rows.table, dealer(rows)

    joiners = [Joiner(spool, 4 * request.rows // count) for _ in range(count)]
    with stage("making folds"):
        for pieces in in_order(split, map(assign, in_order(load, source.batches(request)))):
            for joiner, piece in zip(joiners, pieces, strict=True):
                joiner.add(piece)
    kept = [joiner.batches() for joiner in joiners]
    if (filled := sum(map(bool, kept))) < count:
        cause = f"{by!r} has too few distinct values" if by else "there are too few labelled rows"
        raise TanError(f"only {filled} of {count} folds got rows, because {cause}: lower folds")
    names = list(request.columns)
    fragments = [
        SpooledFragment(f"fold {i + 1}", names, own, uuid.uuid4().hex) for i, own in enumerate(kept)
    ]
    return [Partition(fragment.name, (fragment,)) for fragment in fragments], unlabelled


def _stratified(count: int, seed: int) -> Dealer:
    """Each class is shuffled and dealt round, so that every fold gets its share."""
    random, next_fold = np.random.default_rng(seed), Counter[str]()

    def dealer(rows: Labelled) -> Ints:
        folds = np.empty(len(rows.labels), np.intp)
        for position, label in enumerate(rows.classes):
            members = np.flatnonzero(rows.labels == position)
            start = next_fold.setdefault(label, next_fold[""])
            folds[members] = random.permutation(np.arange(start, start + len(members))) % count
            next_fold.update({label: len(members), "": len(members)})
        return folds

    return dealer


def _by_entity(name: str, column: ColumnProfile, count: int, seed: int) -> Dealer:
    """The largest entities first, each to the emptiest fold; past the profile's limit, by hash."""

    def lot(text: str | None) -> int:
        return xxhash.xxh3_64_intdigest((text or "").encode(), seed)

    loads, homes = [(0.0, fold) for fold in range(count)], {}
    for text in sorted(column.levels, key=lambda text: (-column.levels[text], lot(text))):
        load, homes[text] = loads[0]
        heapq.heapreplace(loads, (load + column.levels[text], homes[text]))

    def dealer(rows: Labelled) -> Ints:
        indices, texts = to_distinct(one_chunk(rows.table[name]))
        return np.array([homes[t] if t in homes else lot(t) % count for t in texts]).take(indices)

    return dealer


def _by_time(name: str, column: ColumnProfile, count: int, seed: int) -> Dealer:
    """Consecutive spans of about equal rows. Equal times stay together."""
    texts = sorted(column.levels, key=natural_key)
    sketch = column.sketch
    sizes = sketch.counts.sum(axis=1) if sketch else np.array([column.levels[t] for t in texts])
    if len(sizes) < count:
        raise TanError(
            f"time: {name!r} has {len(sizes)} distinct values, too few for {count - 1} folds"
        )
    running, steps = np.cumsum(sizes), np.arange(1, count)
    firsts = np.searchsorted(running - sizes / 2, steps * running[-1] / count)
    firsts = np.maximum.accumulate(np.clip(firsts - steps, 0, len(sizes) - count)) + steps
    ranks = {text: rank for rank, text in enumerate(texts)}

    def dealer(rows: Labelled) -> Ints:
        array = one_chunk(rows.table[name])
        if sketch:
            times, starts = to_numbers(array), sketch.lows[firsts]
        else:
            indices, found = to_distinct(array)
            times, starts = (
                np.array([ranks.get(t or "", np.nan) for t in found]).take(indices),
                firsts,
            )
        if np.isnan(times).any():
            raise TanError(f"time: {name!r} has nulls, which have no place in the order")
        return np.searchsorted(starts, times, side="right")

    return dealer
