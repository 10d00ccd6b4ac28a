"""The count tables that a search asks for, in as few passes over the data as will do."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np

from ..counts import Scope
from ..sample import Sample
from ..schema import Floats
from .node_sets import NodeSet, only
from .space import Space

# Each table is counted from the sample on its own, whereas a pass counts many in one group-by.
# So a pass is the quicker way once there are more distinct rows than about this.
MOST_PATTERNS = 2**13
# Weights that are summed in another order differ by less than this share.
ROUNDING = 1e-12


class Tables:
    """Hands each table over once and keeps none, so that memory does not grow with the search."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def of(self, node_sets: Iterable[NodeSet]) -> Iterator[tuple[NodeSet, Floats]]:
        """Each set with its table, which has an axis for each node, ascending.

        This takes one pass, or more if the tables do not fit in memory together.
        """
        space = self._space
        by_scope = defaultdict(list)
        for nodes in node_sets:
            by_scope[space.scope(nodes)].append(nodes)
        scopes = sorted(by_scope)
        for scope, table in zip(scopes, self._counted(scopes), strict=True):
            for nodes in by_scope[scope]:
                has_class = nodes & only(space.class_node)
                yield nodes, table if has_class else np.einsum("...c->...", table)

    def _counted(self, scopes: list[Scope]) -> Iterator[Floats]:
        counts = self._space.counts
        is_known = all(scope in counts.known for scope in scopes)
        if is_known or self._all_rows is None:
            yield from chain.from_iterable(counts.stream(scopes, keep=False))
            return
        rows = self._all_rows
        for scope in scopes:
            shape = [counts.schema.sizes[attribute] for attribute in scope]
            shape.append(counts.schema.target.size)
            cells = np.zeros(len(rows), np.int32)
            for codes, size in zip([*rows.codes[list(scope)], rows.labels], shape, strict=True):
                cells *= size
                cells += codes
            table = np.bincount(cells, rows.copies, math.prod(shape))
            yield np.asarray(table, np.float64).reshape(shape)

    @cached_property
    def _all_rows(self) -> Sample | None:
        """The sample, if it is small and yet holds every row. No pass is needed then."""
        counts = self._space.counts
        sample = counts.source.sample()
        is_whole = math.isclose(sample.copies.sum(), counts.rows, rel_tol=ROUNDING)
        return sample if is_whole and len(sample) <= MOST_PATTERNS else None
