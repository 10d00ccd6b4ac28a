"""Which levels a model of summed tables takes as observed, and the tables that it reads them in."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tan_core.additive import Tables, additive_tables, against_first_class
from tan_core.inference import Scorer
from tan_core.lookup import softmax

from .sql_cells import refuse_too_many
from .sql_text import NamedQuery, all_null

# With fewer candidates, trying them all costs little, and one more level enlarges tables by much.
FEWEST_TABULATED_CANDIDATES = 6


class Observed:
    """The relation `tan_observed`, and `tables` of log odds against the first class.

    An attribute that is unobserved together with all its neighbours always gets the same guess.
    The tables hold their mean under that guess as one more level, its *clueless* level, so that
    mostly empty rows leave little to average.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.guesser = scorer.guesser
        self.tables: Tables = against_first_class(additive_tables(scorer.model))
        refuse_too_many(self.tables.values())  # what averaging adds never gets a model refused
        self.averaged: list[int] = []  # the attributes that are guessed where they are NULL
        if scorer.averages:
            self.averaged = sorted({attribute for scope in self.tables for attribute in scope})
        self._clueless: dict[int, str] = {}
        for attribute in self.averaged:
            self._extend(attribute)

    def queries(self, kept: Sequence[str]) -> list[NamedQuery]:
        """From `tan_levels` to `tan_observed`, in which NULL is a level still to be guessed."""
        as_read = list(kept)
        observed = list(kept)
        for attribute in self.scorer.model.used:
            as_read.append(f"{self._as_read(attribute)} AS r{attribute}")
            observed.append(f"{self._clueless.get(attribute, f'r{attribute}')} AS x{attribute}")
        read = f"(SELECT {', '.join(as_read or ['1 AS one'])} FROM tan_levels) AS as_read"
        query = f"SELECT {', '.join(observed or ['one'])}\nFROM {read}"
        return [NamedQuery("tan_observed", query, keep=True)]

    def _extend(self, attribute: int) -> None:
        """Give the attribute's tables the level for its untried ones, then the clueless level."""
        candidates = self.guesser.candidates(attribute)
        clues = self.guesser.clues(attribute)
        chances = softmax(clues.pop(()))
        is_tabulated = len(chances) >= FEWEST_TABULATED_CANDIDATES
        for scope, values in self.tables.items():
            if attribute not in scope:
                continue
            axis = scope.index(attribute)
            values = candidates.extend(values, axis)
            if is_tabulated:
                mean = np.tensordot(chances, values.take(candidates.levels, axis), (0, axis))
                values = np.concatenate([values, np.expand_dims(mean, axis)], axis)
            self.tables[scope] = values
        if is_tabulated:
            level = self.guesser.sizes[attribute] + (candidates.rest is not None)
            around = [f"r{attribute}", *(f"r{neighbour}" for (neighbour,) in clues)]
            case = f"CASE WHEN {all_null(around)} THEN {level} ELSE r{attribute} END"
            self._clueless[attribute] = case

    def _as_read(self, attribute: int) -> str:
        """The level, with NULL also for a null that the scorer takes for unobserved."""
        column = f"x{attribute}"
        if attribute not in self.scorer.nullable:
            return column
        null_code = self.scorer.model.schema.variables[attribute].null_code
        without_null = f"nullif({column}, {null_code})"
        if attribute in self.scorer.ignored_nulls:
            return without_null
        tests = []
        for neighbour, levels in self.guesser.contradictions(attribute).items():
            tests.append(f"x{neighbour} IN ({', '.join(map(str, levels.tolist()))})")
        if not tests:
            return column
        return f"CASE WHEN {' OR '.join(tests)} THEN {without_null} ELSE {column} END"
