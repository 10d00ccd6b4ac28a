"""A model that is one sum of tables, scored row by row with loops."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tan_core.inference import Scorer

from ..databases.loop_dialect import LoopDialect
from .sql_guesses import clue_level
from .sql_loops import Arrays, ArrayTable, Steps, for_each_class, of_class, tried
from .sql_observed import Observed
from .sql_text import NamedQuery, any_null, chained


class LoopSumSql:
    """Scores are log odds against the first class, whose own score is zero.

    For an unobserved attribute, g<i> holds the log odds of its candidates and h<i> their chances.
    """

    def __init__(self, scorer: Scorer, dialect: LoopDialect, kept: Sequence[str]) -> None:
        self.dialect = dialect
        self.kept = kept
        self.guesser = scorer.guesser
        self.width = scorer.classes - 1
        self.observed = Observed(scorer)
        self.arrays = Arrays(dialect, scorer.model.schema)

    def queries(self) -> list[NamedQuery]:
        """From `tan_levels` to `tan_scores`."""
        tables = [self.arrays.add(scope, values) for scope, values in self.observed.tables.items()]
        averaged = self.observed.averaged
        levels = {attribute: self._tried_level(attribute) for attribute in averaged}
        logs = {f"g{attribute}": self._logs(attribute) for attribute in averaged}
        steps = Steps(self.arrays.query("tan_observed"), self.dialect)
        steps.add("tan_clues", logs)
        steps.add("tan_clue_sums", {f"z{a}": self.dialect.log_sum(f"g{a}") for a in averaged})
        steps.add("tan_guesses", {f"h{a}": self._chances(a) for a in averaged})
        total = chained([table.observed_value() for table in tables], "\n  + ")
        if averaged:
            means = chained(
                [self._mean(table, levels) for table in tables if table.scope], "\n  + "
            )
            total += f"\n  + CASE WHEN {any_null(averaged)} THEN {means} ELSE 0e0 END"
        steps.add("tan_sums", {"v": for_each_class(self.width, total, self.dialect)})
        scores = [of_class(self.width, "v", label, self.dialect) for label in range(self.width)]
        last = steps.ending_in_scores(self.kept, ["0e0", *scores])
        return [*self.observed.queries(self.kept), *last]

    def _candidates(self, attribute: int) -> str:
        """How many candidates a row has for an attribute: none if it is observed."""
        count = len(self.guesser.candidates(attribute).levels)
        return f"CASE WHEN x{attribute} IS NULL THEN {count} ELSE 0 END"

    def _logs(self, attribute: int) -> str:
        clues = []
        for scope, values in self.guesser.clues(attribute).items():
            if scope:  # a last level, for when the neighbour is unobserved
                values = np.vstack([values, np.zeros(values.shape[-1])])
            levels = {other: clue_level(other, self.guesser) for other in scope}
            clues.append(self.arrays.add(scope, values).value(levels, "i"))
        return self.dialect.each("i", self._candidates(attribute), chained(clues, " + "))

    def _chances(self, attribute: int) -> str:
        chance = self.dialect.exp(f"{self.dialect.element(f'g{attribute}', 'i')} - z{attribute}")
        return self.dialect.each("i", self._candidates(attribute), chance)

    def _tried_level(self, attribute: int) -> str:
        """The attribute's level, in a loop over its candidates whose index is i<attribute>."""
        candidates = self.guesser.candidates(attribute).levels
        level = f"i{attribute}"
        if not np.array_equal(candidates, np.arange(len(candidates))):
            listed = self.arrays.add((), candidates.astype(np.float64))
            level = f"CAST({listed.value(last=level)} AS INTEGER)"
        return f"coalesce(x{attribute}, {level})"

    def _mean(self, table: ArrayTable, levels: dict[int, str]) -> str:
        """A table's mean over its unobserved attributes; zero if it has none."""
        mean = table.value(levels)
        for attribute in table.scope:
            index = f"i{attribute}"
            chance = self.dialect.element(f"h{attribute}", index)
            weight = f"CASE WHEN x{attribute} IS NULL THEN {chance} ELSE 1e0 END"
            count = tried(attribute, len(self.guesser.candidates(attribute).levels))
            if attribute == table.scope[-1]:  # the outermost loop
                count = f"CASE WHEN {any_null(table.scope)} THEN {count} ELSE 0 END"
            mean = self.dialect.sum(index, count, f"{weight} * {mean}")
        return mean
