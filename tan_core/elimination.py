"""Summing unobserved attributes out of a network, exactly, paying only for the cells that need it.

This is bucket elimination in which each bucket holds just the rows where its attribute is
unobserved. Within a bucket, rows that share their other unobserved neighbours are handled together.
The class is never summed out: every table has an axis for it. Summing all attributes out gives a
row's probability, and stopping short of one gives that attribute's distribution.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from graphlib import TopologicalSorter
from typing import Any, cast

import numpy as np

from .counts import Scope
from .errors import TanError
from .graph import elimination_order
from .information import TINY
from .lookup import with_unobserved
from .model import Factor
from .schema import CLASS, Floats, Ints, Mask
from .structure import MAX_ELIMINATION_CELLS
from .summing_order import Order, ending_with, in_turn

WORKING_CELLS = 2**23  # 64 MB of floats; a step that needs more takes fewer rows at a time
RESCALE_EVERY = 8  # products of probabilities, before they could underflow
# Of one row. Learned networks are thinned to stay below it; an imported one may not.
LARGEST_STEP = 4 * MAX_ELIMINATION_CELLS


@dataclass(frozen=True)
class _Message:
    """What summing out one attribute leaves for the bucket of the next, on some rows."""

    rows: Ints
    scope: Scope  # in elimination order
    values: Floats  # (scope..., class, rows)

    def on(self, rows: Ints, scope: Scope) -> Floats | None:
        """Its values for some rows, shaped to broadcast against (scope..., class, rows). A row that
        it lacks gets ones, and if it lacks them all the result is None."""
        values = self.values
        if rows is not self.rows:
            places = np.searchsorted(self.rows, rows)
            is_lacking = self.rows.take(places, mode="clip") != rows
            if is_lacking.all():
                return None
            values = values.take(places, axis=-1, mode="clip")
            values[..., is_lacking] = 1
        return values[tuple([slice(None) if each in self.scope else None for each in scope])]


class _TooLargeError(Exception):
    """The rows must be taken a few at a time."""


class Eliminator:
    """The log of the sum, over unobserved values, of the factors that touch those values.

    `sizes` holds each attribute's levels, and `width` the length of the class axis. With `as_odds`
    there are two classes, and the result is the second less the first. With `plans_each_row`, a
    single row gets an order of its own, which takes time to find but may need far smaller tables.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        sizes: Sequence[int],
        width: int,
        as_odds: bool,
        plans_each_row: bool = False,
    ) -> None:
        self.sizes = sizes
        self.width = width
        self.as_odds = as_odds
        self.plans_each_row = plans_each_row
        self.scopes = [factor.scope for factor in factors]
        self.children: dict[int, list[int]] = defaultdict(list)
        self.touching: dict[int, list[tuple[Scope, Floats]]] = defaultdict(list)
        # A sum that underflows is taken for tiny, unless tables say that things are impossible.
        self.has_zeros = False
        for factor in factors:
            conditional = factor.table.conditional
            values = np.exp(factor.by_class)
            if not values.all():
                self.has_zeros = True
            values = np.broadcast_to(values, (*values.shape[:-1], width))
            for attribute in factor.scope:
                self.touching[attribute].append((factor.scope, values))
                if attribute != conditional.child:
                    self.children[attribute].append(conditional.child)
        below = {node: self.children[node] for node in self.touching}
        children_first = TopologicalSorter(below).static_order()
        self.upwards = [node for node in children_first if node != CLASS]
        # The other attributes in each attribute's factors.
        self.blankets: dict[int, Scope] = {}
        for node, own in self.touching.items():
            around = {attribute for scope, _ in own for attribute in scope}
            self.blankets[node] = tuple(sorted(around - {node}))

        # Filled as rows ask for them: see `_alone` and `_gather`.
        self.alone: dict[int, Floats] = {}
        self.demand: Counter[int] = Counter()
        self.layouts: dict[tuple[int, int, Scope], tuple[Scope, Floats]] = {}
        self.only_row = np.zeros(1, np.intp)

    def __call__(self, codes: Ints, unobserved: Mask) -> Floats:
        """Arguments are shaped (attributes, rows); the result (width, rows), or (1, rows)."""
        summed = self._needing_sums(unobserved)
        if self.plans_each_row and codes.shape[1] == 1:
            order = in_turn(self._cliques(summed, unobserved))
        else:
            order = self._order
        try:
            logs, _ = self._eliminate(order, codes, summed)
        except _TooLargeError:
            return _in_halves(self, codes, unobserved)
        return logs

    def with_evidence(
        self, codes: Ints, unobserved: Mask, evidence: Mapping[int, Floats]
    ) -> Floats:
        """As a call, where something more is observed below some attributes. `evidence` has its
        log likelihood for each, shaped (levels, width, rows). It counts where they are unobserved.
        """
        asked = unobserved.copy()
        asked[list(evidence)] = False  # so that what lies above them is summed out too
        summed = self._needing_sums(asked)
        scales = np.zeros((self.width, codes.shape[1]))
        messages = []
        for node, logs in evidence.items():
            summed[node] = unobserved[node]
            rows = np.flatnonzero(unobserved[node])
            if len(rows):
                own = logs.take(rows, axis=-1)
                highest = own.max(axis=0)
                scales[:, rows] += highest
                messages.append(_Message(rows, (node,), np.exp(own - highest)))
        try:
            return scales + self._eliminate(self._order, codes, summed, messages)[0]
        except _TooLargeError:
            halves = []
            for half in np.array_split(np.arange(codes.shape[1]), 2):
                own_evidence = {node: logs[..., half] for node, logs in evidence.items()}
                halves.append(self.with_evidence(codes[:, half], unobserved[:, half], own_evidence))
            return np.hstack(halves)

    def distribution(self, node: int, codes: Ints, unobserved: Mask) -> Floats:
        """P(node | class, what is observed), shaped (levels, width, rows).

        The node must be unobserved in every row. Under a class that the row rules out, the result
        means nothing.
        """
        asked = unobserved.copy()
        asked[node] = False  # so that what lies above it is summed out, as above an observed one
        summed = self._joined_to(node, self._needing_sums(asked))
        order = ending_with(node, self._cliques(summed, unobserved))
        del order[node]
        rows = np.arange(codes.shape[1]) if codes.shape[1] > 1 else self.only_row
        try:
            _, buckets = self._eliminate(order, codes, summed)
            self._require_room(node, (), buckets[node], len(rows), codes)
        except _TooLargeError:
            return _in_halves(partial(self.distribution, node), codes, unobserved)
        _, product, largest = self._multiply(node, (), buckets[node], codes, rows)
        values = product * largest
        self._rescale(values)
        return np.broadcast_to(values, (self.sizes[node], self.width, len(rows)))

    @cached_property
    def _order(self) -> Order:
        return in_turn(elimination_order(self.scopes, self.sizes.__getitem__))

    def _cliques(self, summed: Mask, unobserved: Mask) -> list[Scope]:
        """The `elimination_order` of just what these rows sum out, by the factors that they use."""
        involved = _in_any_row(summed)
        not_skipped = involved | _in_any_row(~unobserved)
        scopes = set()
        for node in involved:
            for scope, _ in self.touching[node]:
                if not_skipped.issuperset(scope):
                    scopes.add(tuple(sorted(involved.intersection(scope))))
        return elimination_order(sorted(scopes), self.sizes.__getitem__)

    def _joined_to(self, node: int, summed: Mask) -> Mask:
        """The node, and the summed cells that reach it through others. The rest of a row only
        multiplies all its levels by the same number."""
        joined = np.zeros_like(summed)
        joined[node] = True
        ever_summed = _in_any_row(summed)
        pending = {node}
        while pending:
            reached = pending.pop()
            for other in ever_summed.intersection(self.blankets[reached]):
                new = joined[reached] & summed[other] & ~joined[other]
                if new.any():
                    joined[other] |= new
                    pending.add(other)
        return joined

    def _eliminate(
        self, order: Order, codes: Ints, summed: Mask, messages: Sequence[_Message] = ()
    ) -> tuple[Floats, dict[int, list[_Message]]]:
        """The logs of the sums, and the messages left for attributes that are not in `order`."""
        result = np.zeros((1 if self.as_odds else self.width, codes.shape[1]))
        totals = result[0] if len(result) == 1 else result  # one axis indexes faster
        buckets: dict[int, list[_Message]] = defaultdict(list)
        for message in messages:
            buckets[message.scope[0]].append(message)
        ever_summed = _in_any_row(summed)
        for node, later in order.items():
            if node not in ever_summed:
                continue
            for rows, free, inbox in self._groups(node, later, buckets.pop(node, []), summed):
                self._require_room(node, free, inbox, len(rows), codes)
                table = None
                if not free and not inbox:
                    table = self._alone(node, len(rows))
                if table is not None:
                    logs = table.take(self._cells(self.blankets[node], codes, rows), axis=1)
                else:
                    logs, values = self._sum_out(node, free, inbox, codes, rows)
                    if free:
                        buckets[free[0]].append(_Message(rows, free, values))
                totals[..., rows] += logs.reshape(*totals.shape[:-1], len(rows))
        return result, buckets

    def _require_room(
        self, node: int, free: Scope, inbox: Sequence[_Message], rows: int, codes: Ints
    ) -> None:
        """Raise if a step on so many of the rows in `codes` would take too much memory."""
        cells = math.prod(self.sizes[attribute] for attribute in (node, *free)) * self.width
        if cells > LARGEST_STEP:
            raise TanError(
                f"the network is too densely connected: summing out what is unobserved needs a "
                f"table of {cells:,} cells, and the limit is {LARGEST_STEP:,}; observe more columns"
            )
        cells += self.sizes[node] * self.width * (len(self.touching[node]) + len(inbox))
        if cells * rows > WORKING_CELLS and codes.shape[1] > 1:
            raise _TooLargeError

    def _needing_sums(self, unobserved: Mask) -> Mask:
        """An unobserved attribute with nothing observed below it sums to one and is skipped."""
        is_one_row = unobserved.shape[1] == 1  # then plain booleans are far quicker than arrays
        cells = ~unobserved  # those that are observed, or above one that is
        matters: list[Any] = cells[:, 0].tolist() if is_one_row else list(cells)
        matters.append(True)  # the class, whose number is -1, is never summed out
        for node in self.upwards:
            for child in self.children[node]:
                matters[node] |= matters[child]
        if is_one_row:
            cells[:, 0] = matters[:CLASS]
        return cells & unobserved

    def _sum_out(
        self, node: int, free: Scope, inbox: Sequence[_Message], codes: Ints, rows: Ints
    ) -> tuple[Floats, Floats]:
        """The sum over `node`: a log scale for each row, and values over the `free` attributes."""
        logs, product, largest = self._multiply(node, free, inbox, codes, rows)
        # The largest is multiplied in as the sum is taken, so the full product is never held.
        values = np.einsum("v...,v...->...", product, largest)
        logs += self._rescale(values)
        if values.shape[-1] < len(rows):
            values = np.broadcast_to(values, (*values.shape[:-1], len(rows)))
        if self.as_odds:
            logs = logs[1:] - logs[:1]
        return logs, values

    def _multiply(
        self, node: int, free: Scope, inbox: Sequence[_Message], codes: Ints, rows: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """A bucket's factors and messages: a log scale, the product of all but the largest, and
        the largest."""
        scope = (node, *free)
        logs = np.zeros((self.width, len(rows)))
        parts = []
        for position in range(len(self.touching[node])):
            parts.append(self._gather(node, position, scope, codes, rows))
        for message in inbox:
            parts.append(message.on(rows, scope))
        arrays = [part for part in parts if part is not None]
        *smaller, largest = sorted(arrays, key=lambda part: part.size // part.shape[-1])
        product = np.ones([1] * len(scope) + [self.width, 1])
        for position, part in enumerate(smaller, 1):
            product = product * part
            if position % RESCALE_EVERY == 0:
                logs += self._rescale(product)
        return logs, product, largest

    def _rescale(self, values: Floats) -> Floats:
        """Make values shaped (..., class, rows) sum to one in place; return their sums' logs."""
        sums = values.sum(axis=tuple(range(values.ndim - 2)))
        divisors = np.maximum(sums, TINY)
        values /= divisors
        if not self.has_zeros:
            return np.asarray(np.log(divisors))
        return np.log(divisors, out=np.full(sums.shape, -np.inf), where=sums > 0)

    def _alone(self, node: int, rows: int) -> Floats | None:
        """For a node summed out by itself, the result under every setting of its neighbours, once
        enough rows have asked for that to be worth working out."""
        shape = [self.sizes[attribute] + 1 for attribute in self.blankets[node]]
        self.demand[node] += rows
        affordable = min(self.demand[node], WORKING_CELLS // (self.sizes[node] * self.width))
        cells = math.prod(shape)
        if node not in self.alone and cells <= affordable:
            settings = np.indices(shape).reshape(-1, cells)
            codes = dict(zip(self.blankets[node], settings, strict=True))  # indexed like an array
            logs, _ = self._sum_out(node, (), (), cast(Ints, codes), np.arange(cells))
            self.alone[node] = logs
        return self.alone.get(node)

    def _groups(
        self, node: int, later: list[int], inbox: Sequence[_Message], summed: Mask
    ) -> Iterator[tuple[Ints, Scope, Sequence[_Message]]]:
        """The rows that sum `node` out, split by which later attributes are summed with it, and
        by whether they have messages."""
        if summed.shape[1] == 1:  # the same without arrays, whose fixed costs would take over
            joined = {each for each in self.blankets[node] if summed[each, 0]}
            joined.update(*(message.scope for message in inbox))
            yield self.only_row, tuple([each for each in later if each in joined]), inbox
            return
        rows = np.flatnonzero(summed[node])
        # For each row: a flag for each later attribute, then one for having a message.
        involved = np.zeros((len(later) + 1, len(rows)), np.bool_)
        for position, attribute in enumerate(later):
            if attribute in self.blankets[node]:
                involved[position] = summed[attribute].take(rows)
        for message in inbox:
            places = np.searchsorted(rows, message.rows)
            for position in (-1, *map(later.index, message.scope[1:])):
                involved[position, places] = True
        pattern = np.zeros(len(involved), np.bool_)  # the commonest
        while len(rows):
            same = (involved == pattern[:, None]).all(axis=0)
            free = tuple(a for a, is_free in zip(later, pattern, strict=False) if is_free)
            if same.any():
                yield rows.compress(same), free, inbox if pattern[-1] else ()
            rest = np.flatnonzero(~same)
            rows = rows.take(rest)
            involved = involved.take(rest, axis=1)
            pattern = involved[:, :1].ravel()

    def _cells(self, attributes: Scope, codes: Ints, rows: Ints) -> Ints:
        """Each row's cell in a flat table whose attributes have an extra, unobserved level."""
        cells = np.zeros(len(rows), np.intp)
        for attribute in attributes:
            cells *= self.sizes[attribute] + 1
            cells += codes[attribute].take(rows)
        return cells

    def _gather(
        self, node: int, position: int, scope: Scope, codes: Ints, rows: Ints
    ) -> Floats | None:
        """One factor for these rows, shaped to broadcast against (scope..., class, rows).

        Where another of its attributes is unobserved and not in `scope`, the factor was used in an
        earlier bucket or is skipped, and the extra level supplies a one. A single row gets None.
        """
        own, values = self.touching[node][position]
        if len(rows) == 1:
            return self._slice(own, values, scope, codes, rows[0])
        free = tuple(attribute for attribute in scope if attribute in own)
        if (node, position, free) not in self.layouts:
            fixed = tuple(attribute for attribute in own if attribute not in free)
            arranged = values.transpose(*map(own.index, fixed + free), len(own))
            table = with_unobserved(arranged.reshape(*arranged.shape[: len(fixed)], -1), 1.0)
            self.layouts[node, position, free] = fixed, table.reshape(-1, table.shape[-1]).T.copy()
        fixed, table = self.layouts[node, position, free]
        found = table.take(self._cells(fixed, codes, rows), axis=1) if fixed else table
        shape = [self.sizes[attribute] if attribute in free else 1 for attribute in scope]
        return found.reshape(*shape, self.width, -1)

    def _slice(
        self, own: Scope, values: Floats, scope: Scope, codes: Ints, row: int
    ) -> Floats | None:
        """`_gather` for one row, as a view of the factor's own table."""
        index: list[int | slice | None] = []
        axes = []  # of the table, for the fixed attributes and then for those of `scope`
        for axis, attribute in enumerate(own):
            if attribute not in scope:
                code = int(codes[attribute][row])
                if code == self.sizes[attribute]:
                    return None
                index.append(code)
                axes.append(axis)
        for attribute in scope:
            if attribute in own:
                index.append(slice(None))
                axes.append(own.index(attribute))
            else:
                index.append(None)
        return values.transpose(*axes, len(own))[(*index, slice(None), None)]


def _in_any_row(cells: Mask) -> set[int]:
    return set(np.flatnonzero(cells.any(axis=1)).tolist())


def _in_halves(work: Callable[[Ints, Mask], Floats], codes: Ints, unobserved: Mask) -> Floats:
    halves = np.array_split(np.arange(codes.shape[1]), 2)
    return np.concatenate([work(codes[:, half], unobserved[:, half]) for half in halves], axis=-1)
