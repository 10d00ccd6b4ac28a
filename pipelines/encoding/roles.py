"""The part each column of a source plays in training, and reading the labelled rows."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError
from tan_core.schema import Floats, Ints

from ..config.learning import LearnSettings
from ..sources.arrays import count_codes, keep_rows, look_up, one_chunk, to_distinct, value_type
from ..sources.column_names import match_columns, no_such_column
from ..sources.request import ReadAs, Request
from ..sources.source import Source
from .arrow import read_numbers

MAX_CLASSES = 1000
MAX_ATTRIBUTES = 5000
TEXT_CELLS = 128  # in sizing a batch, a free text counts as this many cells, for its tokens
_NAME_LISTS = ("key", "exclude", "include", "categorical", "text", "order")


def resolve_names(settings: LearnSettings, source: Source) -> dict[str, object]:
    """The settings that name columns, with each name as the source spells it."""
    columns = source.columns

    def find(name: str) -> str:
        found = match_columns([name], columns)
        if found:
            return found[name]
        if re.fullmatch(r"-?[1-9][0-9]*", name) and abs(int(name)) <= len(columns):
            return columns[int(name) - (int(name) > 0)]
        error = no_such_column(name, columns, source.name)
        if any(re.fullmatch(r"-?[0-9.]+", column) for column in columns):
            raise TanError(f"{error}; if the file has no header, pass --no-header and a position")
        raise error

    given = settings.model_fields_set
    changes: dict[str, object] = {"target": find(settings.target)}
    for name in given.intersection(_NAME_LISTS):
        changes[name] = list(dict.fromkeys(map(find, getattr(settings, name))))
    for name in given & {"weight", "root"}:
        changes[name] = getattr(settings, name) and find(getattr(settings, name))
    for name in given & {"require_edge", "forbid_edge"}:
        changes[name] = [tuple(map(find, edge)) for edge in getattr(settings, name)]
    if settings.column_bins:
        changes["column_bins"] = {find(name): bins for name, bins in settings.column_bins.items()}
    if settings.monotonic:
        changes["monotonic"] = {find(name): way for name, way in settings.monotonic.items()}
    return changes


def declared_categorical(source: Source) -> list[str]:
    """The columns that any of a source's fragments declares categorical."""
    declared: set[str] = set()
    for fragment in source.fragments:
        own = set(fragment.declared_categorical())
        if own:
            matched = fragment.match(source.columns)
            declared.update(name for name, column in matched.items() if column in own)
    return sorted(declared)


@dataclass(frozen=True)
class Labelled:
    """The rows of a batch that count: those with a label and some weight."""

    table: pa.Table
    classes: list[str]
    labels: Ints  # positions in `classes`
    weights: Floats | None
    unlabelled: int


@dataclass(frozen=True)
class Roles:
    """Which columns training reads, and as what."""

    target: str
    attributes: tuple[str, ...]
    texts: tuple[str, ...] = ()
    weight: str | None = None
    forced: Mapping[str, Literal["text", "number"]] = field(default_factory=dict)
    declared: tuple[str, ...] = ()  # categorical by a setting or by their type: words stay apart
    dropped_classes: tuple[str, ...] = ()  # as spelled; their rows count as unlabelled
    inputs: tuple[str, ...] = ()  # the attributes and texts together, in the source's order
    # The attributes whose values must not leave a warehouse, and why.
    withheld: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, settings: LearnSettings, columns: Sequence[str], declared: Sequence[str] = ()
    ) -> Roles:
        """From settings whose names are resolved, and the columns that are categorical by type."""
        taken = [settings.target, settings.weight, *settings.text]
        if len(set(taken)) < len(taken) or settings.target in settings.key + settings.exclude:
            raise TanError(
                "the target, the weight and the text columns must all differ, and "
                "the target can be neither a key nor excluded"
            )
        others = {*taken, *settings.key, *settings.exclude}
        attributes = tuple(name for name in columns if name not in others)
        if len(attributes) > MAX_ATTRIBUTES:
            raise TanError(
                f"{len(attributes):,} attribute columns; the limit is {MAX_ATTRIBUTES:,}: "
                "exclude some, or select them with a query"
            )
        forced: dict[str, Literal["text", "number"]] = dict.fromkeys(settings.categorical, "text")
        by_type = [name for name in declared if name not in settings.column_bins]
        forced.update(dict.fromkeys(sorted(set(by_type) & set(attributes)), "text"))
        every = tuple(sorted({*settings.categorical, *by_type}))
        texts = tuple(settings.text)
        read = {*attributes, *texts}
        inputs = tuple(name for name in columns if name in read)
        return cls(settings.target, attributes, texts, settings.weight, forced, every, (), inputs)

    def request(self) -> Request:
        """The target, then the weight, the texts and the attributes."""
        weight = [self.weight] if self.weight else []
        read_as: dict[str, ReadAs] = {self.target: "label", **self.forced}
        read_as.update(dict.fromkeys(self.texts, "prose"))
        read_as.update(dict.fromkeys(weight, "number"))
        columns = (self.target, *weight, *self.texts, *self.attributes)
        optional = frozenset(self.attributes)
        return Request(columns, read_as, optional, TEXT_CELLS * len(self.texts), repeated=True)

    def labelled(self, table: pa.Table) -> Labelled:
        """The rows that count, of a batch that `request` asked for. Classes are as spelled."""
        target = one_chunk(table.column(0))
        if value_type(target.type) is None and target.null_count < len(target):
            raise TanError(f"the target {self.target!r} has the unusable type {target.type}")
        indices, texts = to_distinct(target)
        used = count_codes(indices, len(texts))
        met = {texts[position] or "" for position in np.flatnonzero(used)}
        classes = sorted(met - {"", *self.dropped_classes})
        check_class_count(self.target, len(classes))
        positions = {text: position for position, text in enumerate(classes)}
        codes = np.array([positions.get(text or "", len(classes)) for text in texts], np.uint16)
        labels = look_up(codes.astype(np.min_scalar_type(len(classes))), indices)
        keep = labels < len(classes)
        unlabelled = len(keep) - np.count_nonzero(keep)
        weights = None
        if self.weight:
            weights = read_numbers(one_chunk(table.column(1)), self.weight, "number")
            bad = keep & ~((weights >= 0) & np.isfinite(weights))
            if bad.any():
                found = "null" if np.isnan(weights[bad][0]) else weights[bad][0]
                raise TanError(f"column {self.weight!r}: a weight must be 0 or more, not {found}")
            keep &= weights > 0
        if not keep.all():
            table = keep_rows(table, keep)
            labels = labels[keep]
            weights = None if weights is None else weights[keep]
        return Labelled(table, classes, labels, weights, int(unlabelled))


def check_class_count(target: str, classes: int) -> None:
    """Refuse a target with too many classes."""
    if classes > MAX_CLASSES:
        raise TanError(
            f"the target {target!r} has more than {MAX_CLASSES:,} distinct values, the limit on "
            "classes: if it is an amount, cut it into classes first"
        )
