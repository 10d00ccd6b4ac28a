"""Dealing a source's rows into folds: stratified, by entity, or in time order."""

from __future__ import annotations

import heapq
import uuid
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import xxhash

from tan_core.errors import TanError
from tan_core.schema import Floats, Ints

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
from ..sources.request import Batch, Request
from ..sources.source import Partition, Source

Dealer = Callable[[Labelled], Ints]  # gives each row of a batch its fold
# Rows that wait to be joined, over all folds, in batches.
WAITING_BATCHES = 4


def deal(source: Source, roles: Roles, settings: EvaluateSettings) -> tuple[list[Partition], int]:
    """The folds, and how many rows had no label. A backtest has one more, its first training."""
    count = settings.folds + bool(settings.time)
    request = _request(roles, settings)
    dealer = _dealer(source, roles, settings, count)
    unlabelled = 0

    def load(batch: Batch) -> Labelled:
        rows = roles.labelled(batch())
        arrays = []
        for name in request.columns:
            if name in roles.texts:
                arrays.append(rows.table[name].cast(pa.large_string()))
            else:
                arrays.append(compact(one_chunk(rows.table[name])))
        return replace(rows, table=pa.table(arrays, request.columns))

    def assign(rows: Labelled) -> tuple[pa.Table, Ints]:
        """Dealers keep state, so this step runs on one thread, in order."""
        nonlocal unlabelled
        unlabelled += rows.unlabelled
        advance(len(rows.table))
        return rows.table, dealer(rows)

    def split(dealt: tuple[pa.Table, Ints]) -> list[pa.Table]:
        table, folds = dealt
        order = np.argsort(folds.astype(np.uint16), kind="stable")
        ends = np.cumsum(np.bincount(folds, minlength=count))
        return [table.take(rows) for rows in np.split(order, ends[:-1])]

    spool = Spool()
    joiners = [Joiner(spool, WAITING_BATCHES * request.rows // count) for _ in range(count)]
    with stage("making folds"):
        loaded = in_order(load, source.batches(request))
        for pieces in in_order(split, map(assign, loaded)):
            for joiner, piece in zip(joiners, pieces, strict=True):
                joiner.add(piece)
    kept = [joiner.batches() for joiner in joiners]
    _refuse_empty_folds(kept, settings.group or settings.time)
    folds = []
    for number, batches in enumerate(kept, 1):
        name = f"fold {number}"
        fragment = SpooledFragment(name, list(request.columns), batches, uuid.uuid4().hex)
        folds.append(Partition(name, (fragment,)))
    return folds, unlabelled


def _request(roles: Roles, settings: EvaluateSettings) -> Request:
    """What training reads, and the columns that choose folds or break the figures down."""
    request = roles.request()
    columns = list(request.columns)
    read_as = dict(request.read_as)
    if settings.group:
        read_as[settings.group] = "text"
    for name in (settings.group, settings.time):
        if name and name not in columns:
            columns.append(name)
    optional = request.optional
    if settings.by and settings.by not in columns:
        columns.append(settings.by)
        read_as[settings.by] = "verbatim"
        optional |= {settings.by}
    return replace(
        request, columns=tuple(columns), read_as=read_as, optional=optional, repeated=False
    )


def _dealer(source: Source, roles: Roles, settings: EvaluateSettings, count: int) -> Dealer:
    def profile(alone: Roles) -> ColumnProfile:
        columns = profile_rows(source.batches(alone.request()), alone, None).columns
        return columns.get(alone.attributes[0]) or ColumnProfile()

    if settings.group:
        entities = profile(Roles(roles.target, (settings.group,), forced={settings.group: "text"}))
        return _by_entity(settings.group, entities, count, settings.seed)
    if settings.time:
        return _by_time(settings.time, profile(Roles(roles.target, (settings.time,))), count)
    return _stratified(count, settings.seed)


def _refuse_empty_folds(kept: list[list[Batch]], column: str | None) -> None:
    filled = sum(map(bool, kept))
    if filled == len(kept):
        return
    cause = "there are too few labelled rows"
    if column:
        cause = f"{column!r} has too few distinct values"
    raise TanError(f"only {filled} of {len(kept)} folds got rows, because {cause}: lower folds")


def _stratified(count: int, seed: int) -> Dealer:
    """Each class is shuffled and dealt round, so that every fold gets its share."""
    random = np.random.default_rng(seed)
    next_turn: dict[str, int] = {}
    dealt = 0

    def dealer(rows: Labelled) -> Ints:
        nonlocal dealt
        folds = np.empty(len(rows.labels), np.intp)
        for position, label in enumerate(rows.classes):
            members = np.flatnonzero(rows.labels == position)
            # A new class starts where the others left off, which keeps the folds equal in size.
            start = next_turn.get(label, dealt)
            folds[members] = random.permutation(np.arange(start, start + len(members))) % count
            next_turn[label] = start + len(members)
            dealt += len(members)
        return folds

    return dealer


def _by_entity(name: str, column: ColumnProfile, count: int, seed: int) -> Dealer:
    """The largest entities first, each to the emptiest fold; past the profile's limit, by hash."""

    def lot(text: str | None) -> int:
        return xxhash.xxh3_64_intdigest((text or "").encode(), seed)

    loads = [(0.0, fold) for fold in range(count)]  # a heap, with the emptiest fold first
    homes: dict[str | None, int] = {}
    for text in sorted(column.levels, key=lambda text: (-column.levels[text], lot(text))):
        load, fold = loads[0]
        homes[text] = fold
        heapq.heapreplace(loads, (load + column.levels[text], fold))

    def dealer(rows: Labelled) -> Ints:
        indices, texts = to_distinct(one_chunk(rows.table[name]))
        folds = [homes[text] if text in homes else lot(text) % count for text in texts]
        return np.array(folds).take(indices)

    return dealer


def _by_time(name: str, column: ColumnProfile, count: int) -> Dealer:
    """Consecutive spans of about equal rows. Equal times stay together."""
    texts = sorted(column.levels, key=natural_key)
    ranks = {text: rank for rank, text in enumerate(texts)}
    sketch = column.sketch  # of a column of numbers or dates; any other is ordered as text
    sizes = np.array([column.levels[text] for text in texts])
    if sketch:
        sizes = sketch.counts.sum(axis=1)
    if len(sizes) < count:
        raise TanError(
            f"time: {name!r} has {len(sizes)} distinct values, too few for {count - 1} folds"
        )
    firsts = _span_starts(sizes, count)
    starts = sketch.lows[firsts] if sketch else firsts

    def dealer(rows: Labelled) -> Ints:
        array = one_chunk(rows.table[name])
        if sketch:
            times = to_numbers(array)
        else:
            indices, found = to_distinct(array)
            times = np.array([ranks.get(text or "", np.nan) for text in found]).take(indices)
        if np.isnan(times).any():
            raise TanError(f"time: {name!r} has nulls, which have no place in the order")
        return np.searchsorted(starts, times, side="right")

    return dealer


def _span_starts(sizes: Floats, count: int) -> Ints:
    """Which time opens each span after the first. `sizes` holds each time's rows."""
    running = np.cumsum(sizes)
    spans = np.arange(1, count)
    ideal = np.searchsorted(running - sizes / 2, spans * running[-1] / count)
    # Every span needs a time of its own, however uneven the sizes are.
    slack = np.clip(ideal - spans, 0, len(sizes) - count)
    return np.asarray(np.maximum.accumulate(slack) + spans)
