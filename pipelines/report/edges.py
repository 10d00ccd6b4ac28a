"""What is known of a model's edges: each class's own, their information and their strength."""

from __future__ import annotations

from collections import Counter
from itertools import combinations
from typing import Any

from tan_core.information import conditional_mutual_information, mutual_information
from tan_core.model import Arc, Model
from tan_core.schema import CLASS

from ..registry.trained import Trained

Link = frozenset[int]  # an edge without its direction


def class_edges(model: Model) -> dict[str, list[list[str]]]:
    """Each class's (parent, child) arcs. Empty unless the model is a multinet."""
    names = model.schema.names
    by_class = {}
    for label, arcs in zip(model.schema.classes, model.class_edges, strict=False):
        by_class[label] = [[names[parent], names[child]] for parent, child in arcs]
    return by_class


def target_edges(model: Model) -> list[list[str]]:
    """The (parent, child) arcs of the target. Empty if it is just a parent of every column."""
    if model.is_weighted or all(CLASS in model.parents[each] for each in model.used):
        return []
    arcs = [(parent, CLASS) for parent in model.parents[CLASS]]
    arcs += [(CLASS, each) for each in model.used if CLASS in model.parents[each]]
    return [[model.schema.variable(node).name for node in arc] for arc in arcs]


def edge_information(trained: Trained, label: int | None = None) -> dict[Link, float]:
    """The CMI of each pair that training measured or, if it measured none, of each edge.

    With the `label` of a class of a multinet, each edge's information among that class's rows.
    """
    evidence = trained.evidence
    measured = {}
    if label is not None:
        for arc in trained.model.class_edges[label]:
            table = evidence.counts[0][tuple(sorted(arc))]
            measured[frozenset(arc)] = float(mutual_information(table[..., label]))
        return measured
    network = trained.model.continuous
    for node in network.nodes if network else ():
        if node.parent is not None and node.information is not None:
            measured[frozenset([node.parent, node.attribute])] = node.information
    if evidence.pairs or network:
        pairs = map(frozenset, evidence.pairs)
        return measured | dict(zip(pairs, evidence.cmi.tolist(), strict=True))
    links = set(map(frozenset, trained.model.edges))
    for scope, table in evidence.counts[0].items():
        for link in links.intersection(map(frozenset, combinations(scope, 2))):
            others = tuple(axis for axis, each in enumerate(scope) if each not in link)
            measured[link] = float(conditional_mutual_information(table.sum(axis=others)))
    return measured


def arc_strengths(model: Model, label: int | None = None) -> dict[Arc, tuple[float, float]]:
    """For each edge, pointing its commoner way: the share of the bags that have it either way,
    and the share of those in which it points this way. The strongest comes first.

    `label` picks one class of a multinet.
    """
    bags = model.bag_arcs(label)
    having: Counter[Link] = Counter()
    pointing: Counter[Arc] = Counter()
    for arcs in bags:
        having.update(set(map(frozenset, arcs)))
        pointing.update(arcs)
    strengths: dict[Arc, tuple[float, float]] = {}
    for arc in sorted(pointing, key=lambda arc: (-having[frozenset(arc)], -pointing[arc], arc)):
        if (arc[1], arc[0]) not in strengths:
            count = having[frozenset(arc)]
            strengths[arc] = (count / len(bags), pointing[arc] / count)
    return strengths


def edge_strengths(model: Model) -> list[dict[str, Any]]:
    """`arc_strengths` in plain values, with the `class` of each edge of a multinet. Empty without
    bags. The target's edges are left out if it is a parent of every column in every bag."""
    if len(model.members) == 1:
        return []
    schema = model.schema
    labels = range(len(schema.classes)) if model.is_multinet else [None]
    listed = []
    for label in labels:
        strengths = arc_strengths(model, label)
        class_is_fixed = all(strengths.get((CLASS, each)) == (1, 1) for each in model.used)
        for (parent, child), (strength, direction) in strengths.items():
            if parent == CLASS and class_is_fixed:
                continue
            edge: dict[str, Any] = {} if label is None else {"class": schema.classes[label]}
            edge["parent"] = schema.variable(parent).name
            edge["child"] = schema.variable(child).name
            listed.append(edge | {"strength": strength, "direction": direction})
    return listed
