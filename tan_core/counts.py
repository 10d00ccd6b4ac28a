"""Count tables: the only view of the data that learners and estimators have."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from .sample import Sample
from .schema import Floats, Schema
from .weighted_text import WeightedText

# Attribute positions. The table of a scope has one axis for each, then one for the class.
Scope = tuple[int, ...]
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

MAX_TABLE_CELLS = 2**20  # no learner joins attributes whose table would be larger
RETAINED_CELLS = 2**24  # 128 MB of floats: about what `stream` counts in a pass, or keeps


class CountSource(Protocol):
    """Counts rows. Every call may cost a pass over the data, so scopes come in batches."""

    def counts(self, scopes: Sequence[Scope]) -> list[Floats]:
        """A table for each scope. Scopes are ascending."""

    def sample(self) -> Sample:
        """The candidates for a sample of the counted rows."""


class Counts:
    """Tables from a source, with axes in any order, each counted once while memory allows."""

    def __init__(self, schema: Schema, source: CountSource, each: Map = map) -> None:
        self.each = each  # how learners map heavy work over tables; it may use threads
        self.schema = schema
        self.source = source
        self.known: dict[Scope, Floats] = {}
        self.texts: tuple[WeightedText, ...] = ()  # the token counts that are to be weighted

    def with_texts(self, texts: tuple[WeightedText, ...]) -> Counts:
        """Counts of the same rows, which share their tables with these."""
        counts = copy.copy(self)
        counts.texts = texts
        return counts

    @property
    def rows(self) -> float:
        """How many rows were counted; with row weights, their sum."""
        return float(self[()].sum())

    def cells(self, scope: Scope) -> int:
        """The size of a scope's table, class axis included."""
        sizes = self.schema.sizes
        return math.prod([sizes[attribute] for attribute in scope]) * self.schema.target.size

    def __getitem__(self, scope: Scope) -> Floats:
        """The table shaped (scope..., class). If it is not known, that costs a pass."""
        ascending = tuple(sorted(scope))
        if ascending not in self.known:
            self.fetch([scope])
        axes = [ascending.index(attribute) for attribute in scope]
        return self.known[ascending].transpose(*axes, len(scope))

    def fetch(self, scopes: Iterable[Scope]) -> None:
        """Count, in one pass, those of the scopes that are not known yet."""
        missing = sorted({tuple(sorted(scope)) for scope in scopes} - self.known.keys())
        if missing:
            self.known.update(zip(missing, self.source.counts(missing), strict=True))

    def stream(self, scopes: Sequence[Scope], keep: bool) -> Iterator[list[Floats]]:
        """The tables of ascending scopes in chunks; `keep` retains them if all fit in memory."""
        cells = [self.cells(scope) for scope in scopes]
        keep = keep and sum(cells) <= RETAINED_CELLS
        start = 0
        chunk_cells = 0
        for stop, size in enumerate(cells, 1):
            chunk_cells += size
            if chunk_cells <= RETAINED_CELLS and stop < len(scopes):
                continue
            chunk = scopes[start:stop]
            missing = [scope for scope in chunk if scope not in self.known]
            new = dict(zip(missing, self.source.counts(missing), strict=True))
            yield [new[scope] if scope in new else self.known[scope] for scope in chunk]
            if keep:
                self.known.update(new)
            start = stop
            chunk_cells = 0
