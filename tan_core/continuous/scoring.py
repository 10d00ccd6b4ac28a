"""The log density of a row's Gaussian attributes under each class, with the unobserved integrated
out exactly. export/sql_gaussians.py does the same in SQL.

One pass goes from the leaves up. The children of an unobserved attribute together act as one
noisy reading of it: a best guess, with a precision. Each node is then scored on the distance
between its number or guess and what its parent's number or guess predicts.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..elimination import Eliminator
from ..schema import Floats, Ints, Mask
from .network import GaussianNetwork, GaussianNode

BLOCK_CELLS = 2**21  # classes x rows x the nodes and levels whose arrays are alive together
FEWEST_BLOCK_ROWS = 64  # or numpy's fixed costs take over
# A precision under this share of the attribute's own changes no float64, so it counts as none.
NEGLIGIBLE = 1e-30


@dataclass(frozen=True)
class _Reading:
    """What a row says of one attribute's deviation. Arrays are shaped (classes, rows)."""

    values: Floats  # as observed, or else the children's guess
    is_unobserved: Mask | None = None  # (rows,); None if it is observed in every row
    precisions: Floats | None = None  # of the guess

    def weigh(self, variances: Floats) -> tuple[Floats, Floats]:
        """Under a normal distribution with these variances, the reading has the log density
        -(precision * distance^2 + scale) / 2. Gives the precision and the scale."""
        precisions = 1 / variances
        scales = np.log(2 * math.pi * variances)
        if self.is_unobserved is None or self.precisions is None:
            return precisions, scales
        widening = 1 + self.precisions * variances
        return (
            np.where(self.is_unobserved, self.precisions / widening, precisions),
            np.where(self.is_unobserved, np.log(widening), scales),
        )

    def log_density(self, means: Floats, variances: Floats) -> Floats:
        """Under normal distributions whose arrays broadcast against (classes, rows)."""
        precisions, scales = self.weigh(variances)
        return np.asarray(-(precisions * (self.values - means) ** 2 + scales) / 2)


@dataclass(frozen=True)
class _Child:
    """A node that waits for its parent's reading."""

    slopes: Floats
    precisions: Floats
    distances: Floats  # from its mean at a parent's deviation of zero


class GaussianScorer:
    """`eliminator` sums the discrete network, as wide as the classes, whose `sizes` are given."""

    def __init__(
        self, network: GaussianNetwork, eliminator: Eliminator, sizes: Sequence[int]
    ) -> None:
        self._network = network
        self._eliminator = eliminator
        self._sizes = np.array(sizes)
        width = len(network.nodes) + sum(sizes[parent] for parent in network.below_discrete)
        self._step = max(BLOCK_CELLS // (width * eliminator.width), FEWEST_BLOCK_ROWS)

    def __call__(self, codes: Ints, numbers: Floats) -> Floats:
        """ln p(observed numbers | observed levels, class), shaped (classes, rows)."""
        scores = np.zeros((self._eliminator.width, codes.shape[1]))
        for start in range(0, codes.shape[1], self._step):
            block = slice(start, start + self._step)
            readings = self._add_numbers(numbers[:, block], scores[:, block])
            self._add_discrete_arcs(codes[:, block], readings, scores[:, block])
        return scores

    def _add_numbers(self, numbers: Floats, scores: Floats) -> dict[int, _Reading]:
        """Score the nodes without a discrete parent. Gives the readings of the others."""
        network = self._network
        waiting: dict[int, list[_Child]] = defaultdict(list)
        below_discrete = {}
        for node, own in zip(network.nodes[::-1], numbers[::-1], strict=True):
            children = waiting.pop(node.attribute, [])
            reading = _read(node, own, children)
            for child in children:
                distances = child.distances - child.slopes * reading.values
                scores -= child.precisions * distances**2 / 2
            normals = node.normals
            if node.parent is None:
                scores += reading.log_density(normals.means.T, normals.variances.T)
            elif node.parent in network.places:
                precisions, scales = reading.weigh(normals.variances.T)
                scores -= scales / 2
                distances = reading.values - normals.means.T
                waiting[node.parent].append(_Child(normals.slopes.T, precisions, distances))
            else:
                below_discrete[node.attribute] = reading
        return below_discrete

    def _add_discrete_arcs(
        self, codes: Ints, readings: dict[int, _Reading], scores: Floats
    ) -> None:
        """Where a discrete parent is unobserved, its children are evidence in summing it out."""
        parents = self._network.below_discrete
        has_gap = np.zeros(codes.shape[1], np.bool_)
        for parent, children in parents.items():
            is_observed = codes[parent] < self._sizes[parent]
            has_gap |= ~is_observed
            for node in children:
                means = node.normals.means.T.take(codes[parent], axis=1, mode="clip")
                variances = node.normals.variances.T.take(codes[parent], axis=1, mode="clip")
                logs = readings[node.attribute].log_density(means, variances)
                scores += np.where(is_observed, logs, 0)
        rows = np.flatnonzero(has_gap)
        if not len(rows):
            return
        evidence = {}
        for parent, children in parents.items():
            logs = np.zeros((self._sizes[parent], len(scores), len(rows)))
            for node in children:
                reading = _on_rows(readings[node.attribute], rows)
                normals = node.normals
                logs += reading.log_density(normals.means[..., None], normals.variances[..., None])
            evidence[parent] = logs
        codes = codes.take(rows, axis=1)
        unobserved = codes == self._sizes[:, None]
        scores[:, rows] += self._eliminator.with_evidence(codes, unobserved, evidence)
        scores[:, rows] -= self._eliminator(codes, unobserved)


def _read(node: GaussianNode, numbers: Floats, children: Sequence[_Child]) -> _Reading:
    deviations = node.deviations(numbers)
    is_unobserved = np.isnan(deviations[0])
    if not is_unobserved.any():
        return _Reading(deviations)
    precisions = np.zeros(deviations.shape)
    pull = np.zeros(deviations.shape)
    for child in children:
        precisions += child.precisions * child.slopes**2
        pull += child.precisions * child.slopes * child.distances
    precisions[precisions * node.alone.variances.T <= NEGLIGIBLE] = 0
    guesses = np.divide(pull, precisions, out=np.zeros(pull.shape), where=precisions > 0)
    return _Reading(np.where(is_unobserved, guesses, deviations), is_unobserved, precisions)


def _on_rows(reading: _Reading, rows: Ints) -> _Reading:
    taken = {}
    for name, array in vars(reading).items():
        if array is not None:
            taken[name] = array.take(rows, axis=-1)
    return _Reading(**taken)
