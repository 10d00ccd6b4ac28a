"""A genetic search over orders of the nodes, in which every child climbs before it competes."""

from __future__ import annotations

from functools import partial

from ..options import Options
from .node_sets import Dag, parents_first
from .orders import Choices, Ordering
from .rounds import from_each_start
from .scores import Scores
from .space import Space

MUTATIONS = 2  # nodes that a child moves at random, so that like parents can have unlike children


def search(space: Space, options: Options) -> Dag:
    """Climb, breed, and climb again from any better network that was bred."""
    return from_each_start(Scores(space, options), options, partial(_evolve, options))


def _evolve(options: Options, choices: Choices, dag: Dag) -> Dag:
    """The population starts as the network given and random ones. Its better half survives."""
    space = choices.space
    newcomers = [parents_first(dag, space.nodes)]
    newcomers += [space.shuffled() for _ in range(options.population - 1)]
    population = _ranked(choices, [], newcomers)
    for _ in range(options.generations):
        survivors = population[: (options.population + 1) // 2]
        newcomers = []
        for _ in range(options.population - len(survivors)):
            first, second = space.random.integers(len(survivors), size=2)
            newcomers.append(_child(space, survivors[first].order, survivors[second].order))
        population = _ranked(choices, survivors, newcomers)
    return population[0].dag


def _ranked(
    choices: Choices, survivors: list[Ordering], newcomers: list[list[int]]
) -> list[Ordering]:
    """The best first. Only one of each score stays, or copies of one network would take over."""
    by_score = {ordering.score: ordering for ordering in survivors}
    for order in newcomers:
        ordering = Ordering(choices, order)
        ordering.climb()
        by_score[ordering.score] = ordering
    return [by_score[score] for score in sorted(by_score, reverse=True)]


def _child(space: Space, first: list[int], second: list[int]) -> list[int]:
    """The head of one order, then the remaining nodes as the other has them."""
    head = first[: space.random.integers(1, len(first))]
    order = list(dict.fromkeys([*head, *second]))
    for source, destination in space.random.integers(len(order), size=(MUTATIONS, 2)):
        order.insert(destination, order.pop(source))
    return order
