"""A general Bayesian network with the class as a node, by hill climbing or the K2 algorithm."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

import numpy as np

from ..counts import MAX_TABLE_CELLS
from ..criteria import family_score
from ..dependence import Dependence
from ..errors import TanError
from ..graph import TIE_DECIMALS, ancestors
from ..options import Options
from ..schema import CLASS
from ..structure import Network

Family = tuple[int, frozenset[int]]  # a child and its parents
Move = tuple[Family, ...]  # the families that replace those of their children

# A smaller gain is rounding noise, which grows with the criterion. Taking it could go on for ever.
LEAST_GAIN = 1e-7
RELATIVE_NOISE = 1e-13


def learn(dependence: Dependence, options: Options) -> list[Network]:
    """The network at which the search can no longer improve the criterion."""
    search = _Search(dependence, options)
    if options.search == "k2":
        named = [dependence.counts.schema.node(name) for name in options.order]
        order = dict.fromkeys([*named, CLASS, *dependence.by_relevance()])
        search.follow_order([node for node in order if node in search.parents])
    elif options.search == "hill":
        search.climb()
    relevance = np.append(dependence.relevance, np.inf)  # the class, at -1, comes first

    def strongest_first(parent: int) -> tuple[float, int]:
        return -relevance[parent].round(TIE_DECIMALS), parent

    parents = {}
    for node, above in search.parents.items():
        parents[node] = tuple(sorted(above, key=strongest_first))
    return [Network(parents)]


class _Search:
    """A network that starts from the required edges and is improved one move at a time."""

    def __init__(self, dependence: Dependence, options: Options) -> None:
        self.counts = dependence.counts
        self.options = options
        schema = self.counts.schema
        self.required = self._arcs(options.require_edge)
        self.forbidden = self._arcs(options.forbid_edge)
        self.parents = {node: frozenset[int]() for node in (CLASS, *dependence.attributes)}
        self.measured: dict[Family, float] = {}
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
        """Make the best addition, deletion or reversal until none improves the criterion."""
        while self._make_best(self._moves()):
            pass

    def follow_order(self, order: list[int]) -> None:
        """Give each node, one at a time, the earlier nodes that improve the criterion most."""
        if any(order.index(parent) > order.index(child) for parent, child in self.required):
            raise TanError("a required edge runs against the K2 order: name its nodes in `order`")
        for position, child in enumerate(order):
            while self._make_best(self._additions(child, order[:position])):
                pass

    def _moves(self) -> list[Move]:
        """Every addition, deletion and reversal of an arc that is allowed and closes no cycle."""
        lineage = {node: self._lineage(node) for node in self.parents}
        moves: list[Move] = []
        for child, above in self.parents.items():
            for other in self.parents:
                if other not in above:
                    if child not in lineage[other] and self._may_add(other, child):
                        added = (child, above | {other})
                        moves.append((added,))
                elif (other, child) not in self.required:
                    rest = above - {other}
                    deleted = (child, rest)
                    moves.append((deleted,))
                    has_detour = any(other in lineage[node] for node in rest)
                    if not has_detour and self._may_add(child, other):
                        turned = (other, self.parents[other] | {child})
                        moves.append((deleted, turned))
        return moves

    def _additions(self, child: int, candidates: list[int]) -> list[Move]:
        moves: list[Move] = []
        for parent in candidates:
            if parent not in self.parents[child] and self._may_add(parent, child):
                added = (child, self.parents[child] | {parent})
                moves.append((added,))
        return moves

    def _arcs(self, edges: list[tuple[str, str]]) -> set[tuple[int, int]]:
        schema = self.counts.schema
        return {(schema.node(parent), schema.node(child)) for parent, child in edges}

    def _lineage(self, node: int) -> set[int]:
        return ancestors(self.parents, [node])

    def _may_add(self, parent: int, child: int) -> bool:
        above = self.parents[child]
        return (
            (parent, child) not in self.forbidden
            and (len(above) < self.options.max_parents or self.options.search == "none")
            and self.counts.cells(tuple({parent, child, *above} - {CLASS})) <= MAX_TABLE_CELLS
        )

    def _make_best(self, moves: list[Move]) -> bool:
        """Make the move that gains most. Returns whether any gained."""
        self._measure(chain(self.parents.items(), *moves))
        now = {child: self.measured[child, above] for child, above in self.parents.items()}
        gains = []
        for move in moves:
            gains.append(sum(self.measured[child, above] - now[child] for child, above in move))
        noise = LEAST_GAIN + RELATIVE_NOISE * abs(sum(now.values()))
        best = max(gains, default=0)
        if best <= noise:
            return False
        # Both directions of an arc often tie. Prefer the one that leaves the class.
        tied = [move for move, gain in zip(moves, gains, strict=True) if gain >= best - noise]
        self.parents.update(min(tied, key=_changes_parents_of_class))
        return True

    def _measure(self, families: Iterable[Family]) -> None:
        """Take the criterion of those families that are new, counting them together."""
        new = [family for family in dict.fromkeys(families) if family not in self.measured]
        scopes = [tuple(sorted({child, *above} - {CLASS})) for child, above in new]
        tables = chain.from_iterable(self.counts.stream(scopes, keep=False))
        criterion = self.options.network_score
        for (child, above), scope, table in zip(new, scopes, tables, strict=True):
            if child != CLASS:  # the child's axis must come last, where the class's is
                if CLASS not in above:
                    table = table.sum(axis=-1)
                table = np.moveaxis(table, scope.index(child), -1)
            self.measured[child, above] = family_score(table, criterion, self.options.ess)


def _changes_parents_of_class(move: Move) -> bool:
    child, _ = move[0]
    return child == CLASS
