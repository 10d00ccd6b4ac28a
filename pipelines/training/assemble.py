"""Putting learned members together as a trained model, with the counts that they rest on."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from tan_core.continuous.mixed import Mixed
from tan_core.counts import Counts, Scope
from tan_core.decision import class_prior, cost_matrix
from tan_core.dependence import Dependence
from tan_core.kinds import KINDS
from tan_core.leaks import leaking_nulls
from tan_core.learn import Learned
from tan_core.model import Member, Model
from tan_core.schema import Floats
from tan_core.selection import likely_leaks
from tan_core.text import TextFactor
from tan_core.text_terms import with_weights

from ..config.commands import FitSettings
from ..registry.records import Summary
from ..registry.trained import Evidence, Trained
from ..scoring.observed import score_reference

STORED_PAIR_CELLS = 2**22  # with more filled cells, only the pairs that the model uses are stored


def assemble(
    settings: FitSettings,
    bags: Mapping[int, Counts],
    learned: Sequence[Learned],
    texts: tuple[TextFactor, ...],
    dependence: Dependence,
    mixed: Mixed | None = None,
) -> Trained:
    """`bags` has the counts of all rows under 0, then those of each member if it is bagged.
    With Gaussian attributes, `learned` and `dependence` are of the discrete part of `mixed`."""
    counts = bags[0]
    schema = counts.schema
    class_counts = counts[()]
    pairs: list[Scope] = []
    pairs_too_large = 0
    if KINDS[settings.kind].needs_pairs:
        pairs = dependence.pairs
        pairs_too_large = math.comb(len(dependence.attributes), 2) - len(pairs)
    cmi = dependence.cmi if pairs else np.zeros(0)
    neighbour_pairs = []  # what unobserved attributes will be guessed from
    if settings.chosen_estimator == "weighted":
        neighbour_pairs = [scope for scope in counts.known if len(scope) == 2]
    stored = _counts_to_store(bags, learned, {*pairs, *neighbour_pairs})
    evidence = Evidence(stored, dependence.relevance, pairs, cmi, mixed.moments if mixed else None)
    attributes = range(len(schema.variables))
    level_counts = [stored[0][(attribute,)].sum(axis=-1) for attribute in attributes]
    members = tuple(each.member for each in learned)
    model = Model(
        schema,
        class_counts,
        members,
        with_weights(texts, members),
        prior=class_prior(schema.target, class_counts, settings.prior),
        costs=cost_matrix(schema.target, settings.cost, settings.threshold, settings.positive),
        level_counts=level_counts,
        counts=stored[0],
        continuous=mixed.network if mixed else None,
    )
    considered = Dependence(counts, model.used) if mixed else dependence
    leaks = {*likely_leaks(considered), *leaking_nulls(counts, model.used)}
    dropped = {}
    for attribute in sorted(set(attributes) - set(model.used)):
        why = learned[0].left_out.get(attribute, "no part of the model")
        if not schema.variables[attribute].part:  # a part was only a candidate, and is no column
            dropped[schema.names[attribute]] = why
    sample = counts.source.sample()
    summary = Summary(
        dropped=dropped,
        likely_leaks=[schema.names[attribute] for attribute in sorted(leaks)],
        arcs_dropped=sum(each.arcs_dropped for each in learned),
        has_moments=mixed is not None,
        pairs_too_large=pairs_too_large,
        # The sample holds only levels, which do not settle the score of a Gaussian attribute.
        score_reference=None if model.continuous else score_reference(model, sample),
    )
    return Trained(model, settings, level_counts, evidence, summary, sample=sample)


def _counts_to_store(
    bags: Mapping[int, Counts], learned: Sequence[Learned], pairs: Collection[Scope]
) -> dict[int, dict[Scope, Floats]]:
    """By bag: each attribute's own table and all that a member uses. Of all rows, also every
    member's tables and, if they are not too many, the `pairs` that were counted."""
    everything = bags[0]
    singles = {(), *((attribute,) for attribute in range(len(everything.schema.variables)))}
    scopes = {bag: set(singles) for bag in bags}
    counted = [pair for pair in pairs if pair in everything.known]
    if sum(np.count_nonzero(everything.known[pair]) for pair in counted) <= STORED_PAIR_CELLS:
        scopes[0].update(counted)
    for bag, each in zip(list(bags)[-len(learned) :], learned, strict=True):
        used = _scopes(each.member)
        scopes[bag] |= used
        scopes[0] |= used
    stored = {}
    for bag, counts in bags.items():
        counts.fetch(scopes[bag])
        stored[bag] = {scope: counts.known[scope] for scope in sorted(scopes[bag])}
    return stored


def _scopes(member: Member) -> set[Scope]:
    scopes: set[Scope] = set()
    for component in member:
        for gaussian in component.gaussians:
            scopes.update(gaussian.pairs)
        for factor in component.factors:
            scopes.update(tuple(sorted(link.conditional.scope)) for link in factor.table.chain())
    return scopes
