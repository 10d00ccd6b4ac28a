"""A model as the variables and tables that BIF and XMLBIF hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tan_core.errors import TanError
from tan_core.schema import CLASS, Floats, Variable

from ..registry.trained import Trained
from .column_notes import column_note


@dataclass(frozen=True)
class Node:
    """A variable with its table, under names that the format can hold."""

    name: str
    states: list[str]
    note: str | None  # a property that lets tan read the column back as it was
    parents: list[int]  # keys of the other nodes
    table: Floats  # (parents..., states)


def network_nodes(trained: Trained, format: str, spell: Callable[[str], str]) -> dict[int, Node]:
    """By attribute, or `CLASS`. `spell` gives a name in a form that the format can hold."""
    model = trained.model
    schema = model.schema
    if trained.settings.chosen_estimator == "weighted":
        raise TanError(
            f"{format} holds probability tables only: train with estimator backoff or laplace"
        )
    if model.continuous:
        raise TanError(f"{format} holds no gaussian columns: train with bins")
    if len(model.members) > 1 or len(model.members[0]) > 1 or model.texts:
        raise TanError(
            f"{format} holds one network: aode, multinet, bags and text have no such form"
        )
    if model.prior is not None and model.parents[CLASS]:
        raise TanError(f"{format} cannot hold a prior for a class that has parents")
    # The class comes last, where its node number, -1, finds it.
    names = _distinct([*schema.names, schema.target.name], spell, str.lower)
    nodes = {}
    for factor in model.factors():
        conditional = factor.table.conditional
        node = conditional.child
        variable = schema.variable(node)
        states = _distinct(_states(variable), spell, str)
        table = factor.table.probabilities
        if node == CLASS and model.prior is not None:
            table = table * np.exp(model.prior_shift)
            table /= table.sum()
        note = column_note(variable, names[node], states)
        nodes[node] = Node(names[node], states, note, list(conditional.given), table)
    return dict(sorted(nodes.items()))


def _states(variable: Variable) -> list[str]:
    null = "(missing)"
    while null in variable.labels:
        null = f"({null})"
    return [null if label is None else label for label in variable.labels]


def _distinct(
    names: Sequence[str], spell: Callable[[str], str], key: Callable[[str], str]
) -> list[str]:
    """The names as spelled, numbered where they would have the same `key`. Those that need no
    change have the first claim. pgmpy takes variables that differ only in case for one."""
    spelled = [spell(name) for name in names]
    unchanged_first = sorted(range(len(names)), key=lambda at: spelled[at] != names[at])
    taken = set()
    repeats: Counter[str] = Counter()
    for position in unchanged_first:
        stem = spelled[position]
        while key(spelled[position]) in taken:
            repeats[stem] += 1
            spelled[position] = f"{stem}_{repeats[stem] + 1}"
        taken.add(key(spelled[position]))
    return spelled
