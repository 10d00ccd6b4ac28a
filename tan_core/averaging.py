"""What tables add, on average, in the rows where some of their attributes are unobserved."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from .additive import Tables
from .counts import Scope
from .guessing import MAX_CANDIDATES, Guess, Guesser
from .lookup import Lookup
from .schema import Floats, Ints

WORKING_CELLS = 2**21  # values held at a time, so that memory does not grow with a batch


def guessed_blocks(
    guesser: Guesser, codes: Ints, width: int
) -> Iterator[tuple[Ints, Ints, dict[int, Guess]]]:
    """The rows with an unobserved attribute, a block at a time: positions, codes and guesses."""
    used = list(guesser.model.used)
    sizes = np.array(guesser.sizes, codes.dtype)[used, None]
    gaps = (codes[used] == sizes).sum(axis=0, dtype=np.int32)
    incomplete = np.flatnonzero(gaps)
    cells_per_row = MAX_CANDIDATES * max(width, int(gaps.max(initial=0)))
    step = max(WORKING_CELLS // cells_per_row, 1)
    for start in range(0, len(incomplete), step):
        rows = incomplete[start : start + step]
        block = codes.take(rows, axis=1)
        yield rows, block, guesser(block)


class Averager:
    """The mean of each table over its unobserved attributes, which are guessed independently.

    It completes a `Lookup` of the same tables, where such a table adds nothing.
    """

    def __init__(self, tables: Tables, guesser: Guesser, width: int) -> None:
        self.guesser = guesser
        self.width = width
        self.tables = tables
        self.touching: dict[int, list[Scope]] = {}
        for scope in tables:
            for attribute in scope:
                self.touching.setdefault(attribute, []).append(scope)
        self._lookups: dict[int, Lookup] = {}

    def __call__(self, codes: Ints, guesses: Mapping[int, Guess]) -> Floats:
        """Sums shaped (width, rows)."""
        sums = np.zeros((codes.shape[1], self.width))
        missing = [attribute for attribute in guesses if attribute in self.touching]
        for attribute in missing:
            guess = guesses[attribute]
            values = self._lookup(attribute)(codes.take(guess.rows, axis=1)).T
            values = values.reshape(*guess.chances.shape, self.width)
            sums[guess.rows] += np.einsum("nl,nlk->nk", guess.chances, values)
        if len(missing) > 1:
            for scope in self.tables:
                gaps = [attribute for attribute in scope if attribute in guesses]
                if len(gaps) > 1:
                    self._add_several(scope, gaps, codes, guesses, sums)
        return sums.T

    def _lookup(self, attribute: int) -> Lookup:
        """The sum, for each candidate, of the tables in which only this attribute is unobserved."""
        if attribute not in self._lookups:
            tables = []
            for scope in self.touching[attribute]:
                others = tuple(other for other in scope if other != attribute)
                values = self._layout(scope, (attribute,))
                tables.append((others, values.reshape(*values.shape[:-2], -1)))
            width = tables[0][1].shape[-1]
            self._lookups[attribute] = Lookup(tables, self.guesser.sizes, width)
        return self._lookups[attribute]

    def _layout(self, scope: Scope, unobserved: Scope) -> Floats:
        """A table shaped (observed attributes..., candidates of the unobserved..., width)."""
        values = self.tables[scope]
        axes = [scope.index(attribute) for attribute in unobserved]
        for attribute, axis in zip(unobserved, axes, strict=True):
            values = self.guesser.candidates(attribute).select(values, axis)
        observed = [axis for axis in range(len(scope)) if axis not in axes]
        return values.transpose(*observed, *axes, len(scope))

    def _add_several(
        self, scope: Scope, gaps: list[int], codes: Ints, guesses: Mapping[int, Guess], sums: Floats
    ) -> None:
        """Add a table's mean in the rows that lack two or more of its attributes."""
        patterns = np.zeros(codes.shape[1], np.intp)  # a bit for each of `gaps`
        for bit, attribute in enumerate(gaps):
            patterns[guesses[attribute].rows] += 1 << bit
        for pattern in np.flatnonzero(np.bincount(patterns)).tolist():
            if pattern.bit_count() < 2:
                continue
            unobserved = tuple(each for bit, each in enumerate(gaps) if pattern >> bit & 1)
            observed = [attribute for attribute in scope if attribute not in unobserved]
            table = self._layout(scope, unobserved)
            cells_per_row = math.prod(table.shape[len(observed) :])
            step = max(WORKING_CELLS // cells_per_row, 1)
            matching = np.flatnonzero(patterns == pattern)
            for start in range(0, len(matching), step):
                rows = matching[start : start + step]
                values = table[tuple(codes[attribute, rows] for attribute in observed)]
                values = np.broadcast_to(values, (len(rows), *table.shape[len(observed) :]))
                for attribute in unobserved:
                    guess = guesses[attribute]
                    chances = guess.chances[np.searchsorted(guess.rows, rows)]
                    values = np.einsum("nl,nl...->n...", chances, values)
                sums[rows] += values
