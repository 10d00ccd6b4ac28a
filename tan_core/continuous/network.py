"""The Gaussian part of a model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..schema import Floats, Ints
from .plan import Limits, as_counted


@dataclass(frozen=True, eq=False)
class Normals:
    """Distributions of a deviation. Arrays are shaped (levels, classes), or (1, classes) where no
    discrete parent is given. A Gaussian parent's deviation, times the slope, adds to the mean."""

    means: Floats
    variances: Floats
    slopes: Floats


@dataclass(frozen=True, eq=False)
class GaussianNode:
    """One attribute. Its *deviation* under a class is its number less that class's centre."""

    attribute: int
    limits: Limits
    centres: Floats  # (classes,)
    alone: Normals  # given only the class
    parent: int | None
    normals: Normals  # given the class and the parent
    information: float | None = None  # the CMI of its arc, in nats

    @property
    def class_means(self) -> Floats:
        """Its mean in each class, in the column's own terms."""
        return np.asarray(self.centres + self.alone.means[0])

    def deviations(self, numbers: Floats) -> Floats:
        """Shaped (classes, rows), and NaN where the number is unobserved."""
        return as_counted(numbers, self.limits) - self.centres[:, None]


@dataclass(frozen=True, eq=False)
class GaussianNetwork:
    """A forest of Gaussian attributes. A tree's root may have a discrete parent."""

    nodes: tuple[GaussianNode, ...]  # parents before their children

    @cached_property
    def places(self) -> dict[int, int]:
        """Each attribute's position among the nodes, which is also its row in `numbers`."""
        return {node.attribute: place for place, node in enumerate(self.nodes)}

    @cached_property
    def below_discrete(self) -> dict[int, list[GaussianNode]]:
        """The children of each discrete parent."""
        children: dict[int, list[GaussianNode]] = {}
        for node in self.nodes:
            if node.parent is not None and node.parent not in self.places:
                children.setdefault(node.parent, []).append(node)
        return children

    def draw(self, codes: Ints, labels: Ints, random: np.random.Generator) -> Floats:
        """Numbers shaped (nodes, rows), for rows whose class and discrete levels are known."""
        deviations = np.zeros((len(self.nodes), len(labels)))
        centres = np.zeros(deviations.shape)
        for place, node in enumerate(self.nodes):
            normals = node.normals
            levels = codes[node.parent] if node.parent in self.below_discrete else 0
            spread = np.sqrt(normals.variances[levels, labels])
            deviations[place] = random.normal(normals.means[levels, labels], spread)
            if node.parent in self.places:
                slopes = normals.slopes[0, labels]
                deviations[place] += slopes * deviations[self.places[node.parent]]
            centres[place] = node.centres[labels]
        return deviations + centres
