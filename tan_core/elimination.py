"""Summing unobserved attributes out of a network, exactly, paying only for the cells that need it.

This is bucket elimination in which each bucket holds just the rows where its attribute is
unobserved. Within a bucket, rows that share their other unobserved neighbours are handled together.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .counts import Scope
from .graph import ancestors, elimination_order
from .lookup import with_unobserved
from .model import Factor
from .schema import CLASS, Floats, Ints, Mask

WORKING_CELLS = 2**22
RESCALE_EVERY = 8  # products of probabilities, before they could underflow


@dataclass(frozen=True)
class _Message:
    rows: Ints
    scope: Scope  # in elimination order
    values: Floats  # (rows, scope..., class)


class _TooLargeError(Exception):
    """The rows must be taken a few at a time."""


class Eliminator:
    """The log of the sum, over unobserved values, of the factors that touch those values."""

    def __init__(self, factors: Sequence[Factor], sizes: Sequence[int], width: int) -> None:
        self.sizes, self.width = sizes, width
        cliques = elimination_order((factor.scope for factor in factors), sizes.__getitem__)
        self.rank = {clique[0]: position for position, clique in enumerate(cliques)}
        self.neighbours = {c[0]: sorted(c[1:], key=self.rank.__getitem__) for c in cliques}
        self.children: dict[int, list[int]] = defaultdict(list)
        self.touching: dict[int, list[tuple[Scope, Floats]]] = defaultdict(list)
        parents = {}
        for factor in factors:
            conditional = factor.table.conditional
            parents[conditional.child] = conditional.given
            values = factor.by_class
            values = np.exp(np.broadcast_to(values, (*values.shape[:-1], width)))
            for attribute in factor.scope:
                self.touching[attribute].append((factor.scope, values))
                if attribute != conditional.child:
                    self.children[attribute].append(conditional.child)
        self.upwards = sorted(self.rank, key=lambda node: -len(ancestors(parents, [node])))
        self.layouts: dict[tuple[int, int, Scope], tuple[Scope, Floats]] = {}

    def __call__(self, codes: Ints, unobserved: Mask) -> Floats:
        """Shaped (width, rows)."""
        try:
            return self._eliminate(codes, unobserved).T
        except _TooLargeError:
            halves = np.array_split(np.arange(codes.shape[1]), 2)
            return np.hstack([self(codes[:, half], unobserved[:, half]) for half in halves])

    def _eliminate(self, codes: Ints, unobserved: Mask) -> Floats:
        # An unobserved attribute with nothing observed below it sums to one and is skipped.
        summed = np.zeros_like(unobserved)
        for node in self.upwards:
            for child in self.children[node]:
                summed[node] |= True if child == CLASS else summed[child] | ~unobserved[child]
            summed[node] &= unobserved[node]
        result = np.zeros((codes.shape[1], self.width))
        buckets: dict[int, list[_Message]] = defaultdict(list)
        slot = np.empty(codes.shape[1], np.intp)
        for node in self.rank:
            inbox = buckets.pop(node, [])
            for rows, free in self._groups(node, inbox, summed):
                scope = (node, *free)
                cells = math.prod(self.sizes[a] for a in scope) * self.width
                if cells * len(rows) > WORKING_CELLS and codes.shape[1] > 1:
                    raise _TooLargeError
                product = np.ones((len(rows), *(self.sizes[a] for a in scope), self.width))
                for position in range(len(self.touching[node])):
                    product *= self._gather(node, position, scope, codes, rows)
                    if position % RESCALE_EVERY == RESCALE_EVERY - 1:
                        result[rows] += _rescale(product)
                if inbox:
                    slot[:] = -1
                    slot[rows] = np.arange(len(rows))
                for message in inbox:
                    places = slot[message.rows]
                    if (here := places >= 0).any():
                        absent = [i + 1 for i, a in enumerate(scope) if a not in message.scope]
                        product[places[here]] *= np.expand_dims(message.values[here], absent)
                total = np.einsum("rv...->r...", product)
                if free:
                    result[rows] += _rescale(total)
                    buckets[free[0]].append(_Message(rows, free, total))
                else:
                    result[rows] += np.log(np.maximum(total, 1e-300))
        return result

    def _groups(
        self, node: int, inbox: Sequence[_Message], summed: Mask
    ) -> Iterator[tuple[Ints, Scope]]:
        """The rows that sum `node` out, split by which later attributes are summed with it."""
        rows, later = np.flatnonzero(summed[node]), self.neighbours[node]
        if not len(rows):
            return
        direct = {attribute for scope, _ in self.touching[node] for attribute in scope}
        involved = np.zeros((len(later), len(rows)), np.bool_)
        for position, attribute in enumerate(later):
            if attribute in direct:
                involved[position] = summed[attribute].take(rows)
        for message in inbox:
            for attribute in set(message.scope[1:]) - direct:
                involved[later.index(attribute), np.searchsorted(rows, message.rows)] = True
        while len(rows):
            pattern = involved[:, 0]
            same = (involved == pattern[:, None]).all(axis=0)
            yield rows[same], tuple(a for a, free in zip(later, pattern, strict=True) if free)
            rows, involved = rows[~same], involved[:, ~same]

    def _gather(self, node: int, position: int, scope: Scope, codes: Ints, rows: Ints) -> Floats:
        """One factor for these rows, shaped to broadcast against (rows, scope..., class).

        Where another of its attributes is unobserved and not in `scope`, the factor was used in an
        earlier bucket or is skipped, and the extra level supplies a one.
        """
        own, values = self.touching[node][position]
        free = tuple(attribute for attribute in scope if attribute in own)
        if (node, position, free) not in self.layouts:
            fixed = tuple(attribute for attribute in own if attribute not in free)
            arranged = values.transpose(*map(own.index, fixed + free), len(own))
            table = with_unobserved(arranged.reshape(*arranged.shape[: len(fixed)], -1), 1.0)
            self.layouts[node, position, free] = fixed, table.reshape(-1, table.shape[-1])
        fixed, table = self.layouts[node, position, free]
        cells = np.zeros(len(rows) if fixed else 1, np.intp)
        for attribute in fixed:
            cells *= self.sizes[attribute] + 1
            cells += codes[attribute].take(rows)
        shape = [self.sizes[attribute] if attribute in free else 1 for attribute in scope]
        return table.take(cells, axis=0).reshape(len(cells), *shape, self.width)


def _rescale(values: Floats) -> Floats:
    """Make values shaped (rows, ..., class) sum to one in place; return the log of their sums."""
    flat = values.reshape(len(values), -1, values.shape[-1])
    sums = np.maximum(np.einsum("rvk->rk", flat), 1e-300)
    values /= np.expand_dims(sums, tuple(range(1, values.ndim - 1)))
    return np.asarray(np.log(sums))
