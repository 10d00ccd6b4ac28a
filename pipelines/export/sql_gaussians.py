"""The Gaussian part of a score in SQL, by the pass of `tan_core.continuous.scoring`.

The column u<i> holds attribute i's number, or NULL. For an attribute with children, uy<i>_<k> is
its deviation under class k or else their guess at it, and up<i>_<k> the precision of that guess.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tan_core.continuous.network import GaussianNetwork, GaussianNode
from tan_core.continuous.scoring import NEGLIGIBLE
from tan_core.errors import TanError
from tan_core.model import Model
from tan_core.schema import Floats

from ..databases.dialect import Dialect
from ..encoding.numbers import counted_number, real
from .sql_text import NamedQuery, chained, select

MAX_COLUMNS = 1600  # PostgreSQL selects 1,664 at most


class GaussianSql:
    """Adds us<k>, the Gaussian part of class k's score, to the rows of `tan_levels`.

    That leaves out the children of a discrete parent that is unobserved. They are `evidence`, to
    be added while the parent is summed out.
    """

    def __init__(self, network: GaussianNetwork, classes: int, dialect: Dialect) -> None:
        self._network = network
        self._labels = range(classes)
        self._dialect = dialect
        self._children: dict[int, list[GaussianNode]] = defaultdict(list)
        for node in network.nodes:
            if node.parent in network.places:
                self._children[node.parent].append(node)
        self.parents = list(network.below_discrete)
        self.sums = [f"us{label}" for label in self._labels]

    @classmethod
    def of(cls, model: Model, dialect: Dialect) -> GaussianSql | None:
        """None for a model without Gaussian attributes."""
        if model.continuous is None:
            return None
        return cls(model.continuous, len(model.class_counts), dialect)

    @property
    def numbers(self) -> dict[str, str]:
        """The columns u<i>, as SQL over the amounts c<i> of `level_queries`."""
        columns = {}
        for node in self._network.nodes:
            amount = f"c{node.attribute}"
            columns[f"u{node.attribute}"] = counted_number(amount, node.limits, self._dialect)
        return columns

    def evidence_columns(self, parents: Sequence[int]) -> list[str]:
        """Those that the `evidence` of these parents reads."""
        columns = []
        for parent in parents:
            for node in self._network.below_discrete[parent]:
                columns.append(f"u{node.attribute}")
                columns += self._guess_columns(node)
        return columns

    def queries(self, source: str, kept: Sequence[str]) -> list[NamedQuery]:
        """From a relation with the `numbers` and the `kept` columns, the levels among them, to
        `tan_levels`. A step takes the attributes whose children have all been taken."""
        heights: dict[int, int] = {}
        steps: dict[int, dict[str, str]] = defaultdict(dict)
        for node in reversed(self._network.nodes):
            below = [heights[child.attribute] for child in self._children[node.attribute]]
            heights[node.attribute] = 1 + max(below, default=-1)
            if below:
                steps[heights[node.attribute]].update(self._guess_columns(node))
        columns = len(kept) + len(self._network.nodes) + sum(map(len, steps.values()))
        if columns > MAX_COLUMNS:
            raise TanError(
                f"the SELECT would need {columns:,} columns for its gaussian arcs; the limit is "
                f"{MAX_COLUMNS:,}: use fewer (select, min_cmi), or kind nb"
            )
        queries = []
        for height in sorted(steps):
            added = [f"{value} AS {name}" for name, value in steps[height].items()]
            name = f"tan_guessed_{height}"
            queries.append(NamedQuery(name, select([f"{source}.*", *added], source), keep=True))
            source = name
        last = [*kept, *self.evidence_columns(self.parents)]
        for label, name in enumerate(self.sums):
            last.append(f"{self._sum(label)} AS {name}")
        return [*queries, NamedQuery("tan_levels", select(last, source), keep=True)]

    def evidence(self, parent: int, level: str, label: int | str) -> str:
        """The log density of a discrete parent's children at a level, under a class."""
        if isinstance(label, str):
            cases = [f"WHEN {k} THEN {self.evidence(parent, level, k)}" for k in self._labels]
            return f"CASE {label} {' '.join(cases)} END"
        terms = []
        for node in self._network.below_discrete[parent]:
            terms.append(self._log_density(node, label, level))
        return chained(terms, " + ")

    def _sum(self, label: int) -> str:
        terms = []
        for node in self._network.nodes:
            if node.parent not in self.parents:
                terms.append(self._log_density(node, label))
        for parent in self.parents:
            known = self.evidence(parent, f"x{parent}", label)
            terms.append(f"CASE WHEN x{parent} IS NULL THEN 0 ELSE {known} END")
        return chained(terms, "\n  + ")

    def _log_density(self, node: GaussianNode, label: int, level: str = "") -> str:
        """Of a node's reading. `level` is SQL for that of its discrete parent, if it has one."""
        variances = node.normals.variances[:, label]
        variance = self._by_level(variances, level)
        scale = self._by_level(np.log(2 * math.pi * variances), level)
        distance = self._distance(node, label, level)
        if node.parent in self._network.places:
            slope = self._real(node.normals.slopes[0, label])
            distance = f"({distance} - {slope} * uy{node.parent}_{label})"
        square = f"power({distance}, 2)"
        unobserved = "0"
        if self._children[node.attribute]:
            precision = f"up{node.attribute}_{label}"
            widening = f"(1 + {precision} * {variance})"
            unobserved = f"{precision} / {widening} * {square} + ln{widening}"
        observed = f"{square} / {variance} + {scale}"
        is_unobserved = f"u{node.attribute} IS NULL"
        return f"CASE WHEN {is_unobserved} THEN {unobserved} ELSE {observed} END / {self._real(-2)}"

    def _distance(self, node: GaussianNode, label: int, level: str = "") -> str:
        """Of its reading from its mean, were a Gaussian parent's deviation zero."""
        reading = f"uy{node.attribute}_{label}"
        if not self._children[node.attribute]:
            reading = f"coalesce({self._deviation(node, label)}, 0)"
        return f"({reading} - {self._by_level(node.normals.means[:, label], level)})"

    def _deviation(self, node: GaussianNode, label: int) -> str:
        return f"u{node.attribute} - {self._real(node.centres[label])}"

    def _guess_columns(self, node: GaussianNode) -> Mapping[str, str]:
        columns: dict[str, str] = {}
        children = self._children[node.attribute]
        for label in self._labels if children else ():
            precisions = []
            pulls = []
            for child in children:
                slope = self._real(child.normals.slopes[0, label])
                weight = f"{self._precision(child, label)} * {slope}"
                precisions.append(f"{weight} * {slope}")
                pulls.append(f"{weight} * {self._distance(child, label)}")
            precision = f"({chained(precisions, ' + ')})"
            matters = f"{precision} > {self._real(NEGLIGIBLE / node.alone.variances[0, label])}"
            head = f"CASE WHEN u{node.attribute} IS NOT NULL THEN"
            guess = f"({chained(pulls, ' + ')}) / {precision}"
            columns[f"up{node.attribute}_{label}"] = (
                f"{head} 0 WHEN {matters} THEN {precision} ELSE 0 END"
            )
            columns[f"uy{node.attribute}_{label}"] = (
                f"{head} {self._deviation(node, label)} WHEN {matters} THEN {guess} ELSE 0 END"
            )
        return columns

    def _precision(self, node: GaussianNode, label: int) -> str:
        """Of the reading of a node whose parent is Gaussian, about what that parent predicts."""
        variance = node.normals.variances[0, label]
        unobserved = "0"
        if self._children[node.attribute]:
            own = f"up{node.attribute}_{label}"
            unobserved = f"{own} / (1 + {own} * {self._real(variance)})"
        observed = self._real(1 / variance)
        return f"CASE WHEN u{node.attribute} IS NULL THEN {unobserved} ELSE {observed} END"

    def _by_level(self, values: Floats, level: str) -> str:
        if len(values) == 1:
            return self._real(values[0])
        cases = [f"WHEN {code} THEN {self._real(value)}" for code, value in enumerate(values)]
        return f"CASE {level} {' '.join(cases)} END"

    def _real(self, number: float) -> str:
        return real(number, self._dialect)
