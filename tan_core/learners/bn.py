"""A general Bayesian network with the class as a node, by hill climbing or the K2 algorithm."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..counts import MAX_TABLE_CELLS
from ..criteria import family_score
from ..dependence import Dependence
from ..errors import TanError
from ..graph import ancestors
from ..options import Options
from ..schema import CLASS
from ..structure import Network

Family = tuple[int, frozenset[int]]  # a child and its parents
LEAST_GAIN = 1e-7


def learn(dependence: Dependence, options: Options) -> list[Network]:
    search = _Search(dependence, options)
    if options.search == "k2":
        named = [dependence.counts.schema.node(name) for name in options.order]
        order = dict.fromkeys([*named, CLASS, *dependence.by_relevance()])
        search.follow_order([node for node in order if node in search.parents])
    else:
        search.climb()
    relevance = np.append(dependence.relevance, np.inf)  # the class, at -1, comes first
    parents = {
        node: tuple(sorted(above, key=lambda parent: (-relevance[parent].round(12), parent)))
        for node, above in search.parents.items()
    }
    return [Network(parents)]


class _Search:
    def __init__(self, dependence: Dependence, options: Options) -> None:
        self.counts, self.options = dependence.counts, options
        schema = self.counts.schema
        self.required, self.forbidden = (
            {(schema.node(parent), schema.node(child)) for parent, child in edges}
            for edges in (options.require_edge, options.forbid_edge)
        )
        self.parents = {node: frozenset[int]() for node in (CLASS, *dependence.attributes)}
        self.scores: dict[Family, float] = {}
        for parent, child in sorted(self.required):
            if not self._may_add(parent, child) or child in self._lineage(parent):
                arc = f"{schema.variable(parent).name} -> {schema.variable(child).name}"
                raise TanError(
                    f"the required edge {arc} is forbidden, closes a cycle, or exceeds "
                    "max_parents or the table size limit"
                )
            self.parents[child] |= {parent}
        dependence.measure(None)  # one packed pass serves the first round of single parents

    def climb(self) -> None:
        """Make the best addition, deletion or reversal until none improves the score."""
        while True:
            lineage = {node: self._lineage(node) for node in self.parents}
            moves: list[tuple[Family, ...]] = []
            for child, above in self.parents.items():
                for other in self.parents:
                    if other not in above:
                        if child not in lineage[other] and self._may_add(other, child):
                            moves.append(((child, above | {other}),))
                    elif (other, child) not in self.required:
                        rest = above - {other}
                        moves.append(((child, rest),))
                        detour = any(other in lineage[node] for node in rest)
                        if not detour and self._may_add(child, other):
                            moves.append(((child, rest), (other, self.parents[other] | {child})))
            if not self._make_best(moves):
                return

    def follow_order(self, order: list[int]) -> None:
        """Give each node, one at a time, the earlier nodes that improve its score most."""
        if any(order.index(parent) > order.index(child) for parent, child in self.required):
            raise TanError("a required edge runs against the K2 order: name its nodes in `order`")
        for position, child in enumerate(order):
            while self._make_best(
                [
                    ((child, self.parents[child] | {parent}),)
                    for parent in order[:position]
                    if parent not in self.parents[child] and self._may_add(parent, child)
                ]
            ):
                pass

    def _lineage(self, node: int) -> set[int]:
        return ancestors(self.parents, [node])

    def _may_add(self, parent: int, child: int) -> bool:
        above = self.parents[child]
        return (
            (parent, child) not in self.forbidden
            and len(above) < self.options.max_parents
            and self.counts.cells(tuple({parent, child, *above} - {CLASS})) <= MAX_TABLE_CELLS
        )

    def _make_best(self, moves: list[tuple[Family, ...]]) -> bool:
        self._score([*self.parents.items(), *(family for move in moves for family in move)])
        now = {child: self.scores[child, above] for child, above in self.parents.items()}
        gains = [sum(self.scores[f] - now[f[0]] for f in move) for move in moves]
        noise = LEAST_GAIN + 1e-13 * abs(sum(now.values()))
        if max(gains, default=0) <= noise:
            return False
        # Both directions of an arc often tie. Prefer the one that leaves the class.
        best = max(gains)
        tied = [move for move, gain in zip(moves, gains, strict=True) if gain >= best - noise]
        self.parents.update(min(tied, key=lambda move: move[0][0] == CLASS))
        return True

    def _score(self, families: Iterable[Family]) -> None:
        new = [family for family in dict.fromkeys(families) if family not in self.scores]
        scopes = [tuple(sorted({child, *above} - {CLASS})) for child, above in new]
        tables = (table for chunk in self.counts.stream(scopes, keep=False) for table in chunk)
        for (child, above), scope, table in zip(new, scopes, tables, strict=True):
            if child != CLASS:
                table = table if CLASS in above else table.sum(axis=-1)
                table = np.moveaxis(table, scope.index(child), -1)
            score = family_score(table, self.options.network_score, self.options.ess)
            self.scores[child, above] = score
