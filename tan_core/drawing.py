"""Drawing random rows from a true network: each node after its parents."""

from __future__ import annotations

from collections.abc import Sequence
from graphlib import TopologicalSorter

import numpy as np

from .conditionals import Conditional
from .inference import code_type
from .model import Component, Model
from .schema import CLASS, Floats, Ints

BLOCK_ROWS = 2**15  # drawn at a time, so that the working arrays stay in the CPU's cache


def draw_rows(model: Model, rows: int, random: np.random.Generator) -> Ints:
    """Codes shaped (attributes + 1, rows). The class comes last, where `CLASS` indexes it.

    The model has one member. With a prior override, its class must have no parents.
    """
    sizes = [*model.schema.sizes, model.schema.target.size]
    networks = [_dice(component, model) for component in model.members[0]]
    codes = np.zeros((len(sizes), rows), code_type(sizes))
    for start in range(0, rows, BLOCK_ROWS):
        block = codes[:, start : start + BLOCK_ROWS]
        if not model.is_multinet:
            _roll(networks[0], block, random)
            continue
        _roll([die for die in networks[0] if die.node == CLASS], block, random)
        for label, dice in enumerate(networks):
            own_rows = np.flatnonzero(block[CLASS] == label)
            own = block[:, own_rows]
            _roll([die for die in dice if die.node != CLASS], own, random)
            block[:, own_rows] = own
    return codes


class _Die:
    """Draws one node given its parents, by a binary search of cumulative probabilities."""

    def __init__(self, conditional: Conditional, probabilities: Floats) -> None:
        self.node = conditional.child
        self.parents = conditional.given
        *self.parent_sizes, levels = probabilities.shape
        self.width = 1 << (levels - 1).bit_length()  # a power of two, so that halving is exact
        running = probabilities.reshape(-1, levels).cumsum(axis=1)
        padded = np.ones((len(running), self.width))
        padded[:, :levels] = running / running[:, -1:]
        self.running = padded.ravel()

    def __call__(self, codes: Ints, chances: Floats) -> Ints:
        """The level on which each chance, from 0 up to 1, falls."""
        places = np.zeros(len(chances), np.intp)
        for parent, size in zip(self.parents, self.parent_sizes, strict=True):
            places *= size
            places += codes[parent]
        places *= self.width
        step = self.width // 2
        while step:
            places += step * (self.running[step - 1 :].take(places) <= chances)
            step //= 2
        return places & (self.width - 1)


def _dice(component: Component, model: Model) -> list[_Die]:
    """Parents before their children."""
    dice = {}
    for factor in component.factors:
        conditional = factor.table.conditional
        probabilities = factor.table.probabilities
        if conditional.child == CLASS:
            probabilities = probabilities * np.exp(model.prior_shift)
        dice[conditional.child] = _Die(conditional, probabilities)
    parents = {node: dice[node].parents for node in sorted(dice)}
    return [dice[node] for node in TopologicalSorter(parents).static_order()]


def _roll(dice: Sequence[_Die], codes: Ints, random: np.random.Generator) -> None:
    for die in dice:
        codes[die.node] = die(codes, random.random((codes.shape[1],)))
