"""From counts to a fitted member of a model, for every kind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .counts import Counts
from .dependence import Dependence
from .estimate import estimate
from .learners import aode, bn, grown, kdb, multinet, nb, spode, tan
from .model import Component, Factor, Member
from .options import Options
from .schema import CLASS, Schema
from .selection import select_attributes
from .structure import Network, make_summable
from .tables import Conditional
from .weighted import class_tables, network_terms, weigh

LEARNERS: dict[str, Callable[[Dependence, Options], list[Network]]] = {
    "nb": nb.learn,
    "tan": tan.learn,
    "spode": spode.learn,
    "aode": aode.learn,
    "kdb": kdb.learn,
    "multinet": multinet.learn,
    "bn": bn.learn,
    "grown": nb.learn,  # then grown from there
}
PAIR_KINDS = ("tan", "spode", "aode", "kdb", "multinet", "bn")


@dataclass(frozen=True)
class Learned:
    member: Member
    dependence: Dependence
    left_out: dict[int, str] = field(default_factory=dict)
    arcs_dropped: int = 0  # to keep exact inference within memory


def learn(counts: Counts, options: Options, resampled: bool = False) -> Learned:
    """`resampled` says that the counts are of a bootstrap replicate, in which rows repeat."""
    attributes, left_out = select_attributes(counts, options)
    dependence = Dependence(counts, attributes)
    networks = (LEARNERS[options.kind] if attributes else nb.learn)(dependence, options)
    if options.chosen_estimator != "weighted" or not attributes:
        summable = [make_summable(network, dependence) for network in networks]
        networks = [network for network, _ in summable]
        member = estimate(networks, counts, options)
        return Learned(member, dependence, left_out, sum(n for _, n in summable))
    room = options.max_terms if options.kind == "grown" else 0
    terms = weigh(network_terms(networks, dependence.relevance), counts, resampled, room)
    if room:
        grown.grow(terms, attributes)
    return Learned(terms.member(), dependence, left_out)


def refresh(
    member: Member, before: Schema, counts: Counts, options: Options, has_sample: bool
) -> Member:
    """The same structure estimated from other counts. Without a sample, weights stay as well."""
    terms = [factor for factor in member[0].factors if factor.is_term]
    if terms and has_sample:
        return weigh([term.scope for term in terms], counts, resampled=False).member()
    if terms:
        tables = class_tables(counts)
        factors = [Factor.term(tables(term.table.conditional).table, term.weight) for term in terms]
        known = dict(zip(before.classes, member[0].intercepts, strict=True))
        intercepts = [
            known.get(label, member[0].intercepts.mean()) for label in counts.schema.classes
        ]
        prior = Factor.plain(tables(Conditional(CLASS)).table)
        return (Component((prior, *factors), np.array(intercepts)),)
    networks = []
    for component in member:
        conditionals = (factor.table.conditional for factor in component.factors)
        parents = {each.child: each.given for each in conditionals}
        networks.append(Network(parents, None, component.gate, component.is_fallback))
    if member[0].label is not None:  # a multinet: a new class starts without edges
        trees = dict(zip(before.classes, networks, strict=True))
        bare = Network(dict.fromkeys(networks[0].parents, ()))
        networks = [
            replace(trees.get(name, bare), label=i) for i, name in enumerate(counts.schema.classes)
        ]
    return estimate(networks, counts, options)
