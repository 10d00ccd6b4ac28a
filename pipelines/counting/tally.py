"""The second pass over a group of partitions: its count tables, sample and contents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from tan_core.counts import Scope
from tan_core.inference import code_type
from tan_core.sample import Sample
from tan_core.schema import Floats, Ints, Schema

from ..encoding.roles import Roles
from ..runtime.progress import advance
from ..runtime.threads import in_order
from ..sources.request import Request
from .contents import Contents
from .flat_tables import split_tables
from .group_by import GroupBy
from .groups import Group
from .rows import Rows, encoded_rows
from .sampled_text import SHORT_TEXT, tokenised, with_text_hashes
from .sampling import RowHasher, SamplePool, level_ids

if TYPE_CHECKING:
    from ..encoding.tokens import Tokeniser


@dataclass(frozen=True)
class Wanted:
    """What a pass is to count."""

    scopes: tuple[Scope, ...]
    per_class: int = 0  # the size of the sample; with one come the contents
    tokeniser: Tokeniser | None = None  # for the sample's texts


@dataclass(frozen=True)
class Tally:
    """What a pass counted."""

    cells: Floats  # the tables of the scopes, end to end
    sample: Sample | None = None
    contents: list[Contents] = field(default_factory=list)  # of each partition
    # Where a sample holds a class's patterns only so far: up to what share of all hashes.
    reach: dict[str, float] = field(default_factory=dict)


def tally_group(
    group: Group, roles: Roles, schema: Schema, wanted: Wanted, request: Request
) -> Tally:
    """Count a group's rows. This is the work that goes to a worker."""
    group_by = request.memo.remember("group by", GroupBy)
    batches = _with_progress(encoded_rows(group, roles, schema, request))
    cells = group_by.count(batches, schema, wanted.scopes)
    if not wanted.per_class:
        return Tally(cells)
    hasher = RowHasher(schema)
    pool = SamplePool(schema, wanted.per_class)

    def survey(rows: Rows) -> tuple[Sample, dict[int, Contents]]:
        hashes = hasher(rows.codes)
        found = {}
        for position, own in rows.partitions:
            weights = None if rows.weights is None else rows.weights[own]
            found[position] = Contents.of(schema, hashes[own], rows.labels[own], weights)
        sample = pool.pick(rows, with_text_hashes(hashes, rows.texts))
        return tokenised(sample, wanted.tokeniser, shortest=SHORT_TEXT), found

    contents = [Contents() for _ in group.partitions]
    for sample, found in in_order(survey, encoded_rows(group, roles, schema, request)):
        pool.add(sample)
        for position, more in found.items():
            contents[position].add(more)
    return Tally(cells, tokenised(pool.merged(), wanted.tokeniser), contents)


def schema_ids(schema: Schema) -> list[Ints]:
    """The level ids of each attribute, then of the class."""
    return [level_ids(variable) for variable in (*schema.variables, schema.target)]


def translate(tally: Tally, scopes: Sequence[Scope], ids: Sequence[Ints], schema: Schema) -> Tally:
    """A tally made under other levels, given by their `schema_ids`, in this schema's codes."""
    current = schema_ids(schema)
    if all(map(np.array_equal, ids, current)):
        return tally
    new_codes = [_new_codes(old, new) for old, new in zip(ids, current, strict=True)]
    axes_of_tables = [(*scope, -1) for scope in scopes]
    old_shapes = [tuple(len(ids[axis]) for axis in axes) for axes in axes_of_tables]
    tables = [np.zeros(0)]
    for axes, old in zip(axes_of_tables, split_tables(tally.cells, old_shapes), strict=True):
        filled = np.nonzero(old)
        moved = [new_codes[axis][levels] for axis, levels in zip(axes, filled, strict=True)]
        table = np.zeros([len(current[axis]) for axis in axes])
        table[tuple(moved)] = old[filled]
        tables.append(table.ravel())
    sample = None if tally.sample is None else _recoded(tally.sample, new_codes, schema)
    return replace(tally, cells=np.concatenate(tables), sample=sample)


def _new_codes(old_ids: Ints, new_ids: Ints) -> Ints:
    """Each old level's new code. One that has gone held no rows, so it may go to 0."""
    codes = {level: code for code, level in enumerate(new_ids.tolist())}
    return np.array([codes.get(level, 0) for level in old_ids.tolist()])


def _recoded(sample: Sample, new_codes: Sequence[Ints], schema: Schema) -> Sample:
    codes = np.empty(sample.codes.shape, code_type(schema.sizes))
    for attribute, old in enumerate(sample.codes):
        codes[attribute] = new_codes[attribute].take(old)
    labels = new_codes[-1].take(sample.labels).astype(schema.target.dtype)
    return replace(sample, codes=codes, labels=labels)


def _with_progress(batches: Iterable[Rows]) -> Iterator[Rows]:
    for rows in batches:
        yield rows
        advance(len(rows))
