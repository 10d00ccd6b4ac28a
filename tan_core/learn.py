"""From counts to a fitted member of a model, for every kind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module

import numpy as np

from .counts import Counts, Scope
from .dependence import Dependence
from .estimate import estimate
from .gaussian import Gaussian, estimate_gaussians
from .gaussian_terms import gaussian_attributes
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
        scopes = _weighted_scopes(learner, dependence, options)
        terms = weigh(scopes, counts, resampled, gaussian=_gaussian(scopes, dependence, options))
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


def _gaussian(scopes: list[Scope], dependence: Dependence, options: Options) -> Scope:
    """The attributes of Gaussian terms. These join every pair, so a model gets none if it is
    additive, or if some pair must stay apart."""
    if options.forbid_edge or all(len(scope) == 1 for scope in scopes):
        return ()
    return gaussian_attributes(dependence, {scope[0] for scope in scopes})


def _refreshed(gaussians: tuple[Gaussian, ...], counts: Counts) -> list[Gaussian]:
    """The same terms with the same weights, estimated from other counts."""
    refreshed = []
    for old in gaussians:
        pooled, own = estimate_gaussians(counts, old.attributes, old.unit)
        refreshed.append(replace(pooled if old.is_pooled else own, weight=old.weight))
    return refreshed


def refresh(
    member: Member, before: Schema, counts: Counts, options: Options, has_sample: bool
) -> Member:
    """The same structure estimated from other counts. Without a sample, weights stay as well."""
    terms = [factor for factor in member[0].factors if factor.is_term]
    text_weights = member[0].text_weights
    is_weighted = bool(terms) or text_weights is not None
    if is_weighted and has_sample:
        scopes = [term.scope for term in terms]
        gaussian = member[0].gaussians[0].attributes if member[0].gaussians else ()
        return weigh(scopes, counts, resampled=False, gaussian=gaussian).member()
    if is_weighted:
        known = dict(zip(before.classes, member[0].intercepts, strict=True))
        of_new_class = member[0].intercepts.mean()
        intercepts = [known.get(name, of_new_class) for name in counts.schema.classes]
        weights = {term.scope: term.weight for term in terms}
        gaussians = _refreshed(member[0].gaussians, counts)
        tables = class_tables(counts)
        return weighted_member(tables, weights, np.array(intercepts), text_weights, gaussians)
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
