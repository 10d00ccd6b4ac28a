"""From counts to a fitted member of a model, for every kind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module

import numpy as np

from .counts import Counts, Scope
from .dependence import Dependence
from .estimate import estimate
from .kinds import KINDS
from .model import Component, Member
from .options import Options
from .schema import Schema
from .selection import select_attributes
from .structure import Network, make_summable
from .weighted import class_tables, network_terms, weigh, weighted_member


@dataclass(frozen=True)
class Learned:
    """A member, with what was found out while learning it."""

    member: Member
    dependence: Dependence
    left_out: dict[int, str] = field(default_factory=dict)  # unselected attributes, and why
    arcs_dropped: int = 0  # to keep exact inference within memory


def learn(counts: Counts, options: Options, resampled: bool = False) -> Learned:
    """`resampled` says that the counts are of a bootstrap replicate, in which rows repeat."""
    attributes, left_out = select_attributes(counts, options)
    dependence = Dependence(counts, attributes)
    kind = options.kind if attributes else "nb"  # a model of text alone has no structure
    learner = import_module(f".learners.{kind}", __package__).learn
    if KINDS[kind].learns == "terms":
        return Learned(learner(dependence, options, resampled), dependence, left_out)
    if options.chosen_estimator == "weighted" and (attributes or counts.texts):
        terms = weigh(_weighted_scopes(learner, dependence, options), counts, resampled)
        return Learned(terms.member(), dependence, left_out)
    networks = learner(dependence, options)
    summable = []
    arcs_dropped = 0
    for network in networks:
        thinned, dropped = make_summable(network, dependence)
        summable.append(thinned)
        arcs_dropped += dropped
    return Learned(estimate(summable, counts, options), dependence, left_out, arcs_dropped)


def _weighted_scopes(
    learner: Callable[[Dependence, Options], list[Network]],
    dependence: Dependence,
    options: Options,
) -> list[Scope]:
    """A monotonic attribute has only a term of its own, so the structure is learned without it."""
    monotonic = set(dependence.counts.schema.monotonic).intersection(dependence.attributes)
    own_terms: list[Scope] = [(attribute,) for attribute in sorted(monotonic)]
    others = [attribute for attribute in dependence.attributes if attribute not in monotonic]
    if not others:
        return own_terms
    among_others = Dependence(dependence.counts, others) if monotonic else dependence
    return own_terms + network_terms(learner(among_others, options), dependence.relevance)


def refresh(
    member: Member, before: Schema, counts: Counts, options: Options, has_sample: bool
) -> Member:
    """The same structure estimated from other counts. Without a sample, weights stay as well."""
    terms = [factor for factor in member[0].factors if factor.is_term]
    text_weights = member[0].text_weights
    is_weighted = bool(terms) or text_weights is not None
    if is_weighted and has_sample:
        return weigh([term.scope for term in terms], counts, resampled=False).member()
    if is_weighted:
        known = dict(zip(before.classes, member[0].intercepts, strict=True))
        of_new_class = member[0].intercepts.mean()
        intercepts = [known.get(name, of_new_class) for name in counts.schema.classes]
        weights = {term.scope: term.weight for term in terms}
        return weighted_member(class_tables(counts), weights, np.array(intercepts), text_weights)
    networks = [_network(component) for component in member]
    if member[0].label is not None:  # a multinet: a new class starts without edges
        trees = dict(zip(before.classes, networks, strict=True))
        bare = Network(dict.fromkeys(networks[0].parents, ()))
        networks = []
        for label, name in enumerate(counts.schema.classes):
            networks.append(replace(trees.get(name, bare), label=label))
    return estimate(networks, counts, options)


def _network(component: Component) -> Network:
    """A component's structure, without its numbers and its class."""
    parents = {}
    for factor in component.factors:
        conditional = factor.table.conditional
        parents[conditional.child] = conditional.given
    return Network(parents, None, component.super_parent, component.is_fallback)
