"""How the attributes depend on the class and on each other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from .counts import MAX_TABLE_CELLS, Counts, Scope
from .graph import ranked
from .information import conditional_mutual_information, measure_each, mutual_information
from .schema import Floats


class Dependence:
    """Measures over chosen attributes. Pairs are counted only when something asks for them."""

    def __init__(self, counts: Counts, attributes: Sequence[int]) -> None:
        self.counts = counts
        self.attributes = list(attributes)
        self.measured_cmi: Floats | None = None

    @cached_property
    def relevance(self) -> Floats:
        """I(attribute; class), for every attribute of the schema."""
        singles = [(attribute,) for attribute in range(len(self.counts.schema.variables))]
        self.counts.fetch([(), *singles])
        return measure_each(mutual_information, [self.counts[scope] for scope in singles])

    def by_relevance(self) -> list[int]:
        """The chosen attributes, those that tell most about the class first."""
        order = ranked(self.relevance[self.attributes])
        return [self.attributes[position] for position in order]

    @cached_property
    def pairs(self) -> list[Scope]:
        """The pairs whose tables are small enough to count."""
        sizes = self.counts.schema.sizes
        most = MAX_TABLE_CELLS / self.counts.schema.target.size
        return [(a, b) for a, b in combinations(self.attributes, 2) if sizes[a] * sizes[b] <= most]

    @property
    def cmi(self) -> Floats:
        """I(a; b | class) for each of `pairs`."""
        if self.measured_cmi is None:
            self.measure(None)
        assert self.measured_cmi is not None
        return self.measured_cmi

    def measure(self, measure: Callable[[Floats], Floats] | None) -> Floats:
        """Apply a measure to every pair's table. CMI is taken in the same pass.

        `measure` gets stacks of tables shaped (pairs, A, B, class). Its results are flattened.
        """
        results = [np.zeros(0)]
        cmi = [np.zeros(0)]
        for tables in self.counts.stream(self.pairs, keep=True):
            if measure:
                results.append(measure_each(measure, tables).ravel())
            if self.measured_cmi is None:
                cmi.append(measure_each(conditional_mutual_information, tables))
        if self.measured_cmi is None:
            self.measured_cmi = np.concatenate(cmi)
        return np.concatenate(results)

    def matrix(self, values: Floats) -> Floats:
        """Values of `pairs` as a symmetric matrix, with minus infinity for all other pairs."""
        attributes = len(self.counts.schema.variables)
        matrix = np.full((attributes, attributes), -np.inf)
        first, second = np.array(self.pairs, np.intp).reshape(-1, 2).T
        matrix[first, second] = values
        matrix[second, first] = values
        return matrix
