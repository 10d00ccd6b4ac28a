"""From a source to a trained model, in three stages: profile, count, learn."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tan_core.counts import RETAINED_CELLS, Counts
from tan_core.decision import class_prior, cost_matrix
from tan_core.dependence import Dependence
from tan_core.errors import TanError
from tan_core.learn import PAIR_KINDS, Learned, learn
from tan_core.model import Member, Model
from tan_core.sample import patterns_per_class
from tan_core.schema import Schema
from tan_core.selection import likely_leaks
from tan_core.text import TextFactor

from ..config.commands import FitSettings
from ..data.design import Design, design
from ..data.location import portable
from ..data.profile import Profile
from ..data.roles import Roles, resolve_names
from ..data.sources.base import Source
from ..data.sources.window import Window
from ..data.threads import in_order
from ..store.trained import Evidence, Trained
from .corpus import Corpus, CorpusCounts
from .limits import refuse_too_large
from .monitoring import REFERENCE_PER_CLASS, score_reference

STORED_PAIR_CELLS = 2**22  # with more filled cells, only the pairs that the model uses are stored


@dataclass
class Fitting:
    """What the stages hand on."""

    settings: FitSettings
    corpus: Corpus
    profile: Profile
    design: Design
    counts: Counts


def expected_columns(settings: FitSettings) -> list[str]:
    return [settings.target, *settings.key, *settings.text]


def resolve(settings: FitSettings, source: Source) -> tuple[FitSettings, Roles]:
    """The settings as the model records them: real column names, fixed dates, no password."""
    if not source.partitions:
        cause = "the filter leaves no rows" if source.unselected else "it has no rows"
        raise TanError(f"{source.name}: {cause}")
    changes = resolve_names(settings, source)
    if settings.source:
        changes["source"] = portable(settings.source)
    if window := Window.of(settings):
        changes |= {"since": window.since, "until": window.until, "last_days": None, "as_of": None}
    resolved = settings.only(FitSettings, **changes)
    if resolved.half_life and len(source.units) == 1 and not source.units[0].name:
        raise TanError("half_life counts partitions, and the source has none")
    return resolved, Roles.of(resolved, source.columns)


def profile_stage(
    corpus: Corpus,
    settings: FitSettings,
    earlier_bins: Mapping[str, dict[str, Any]] | None = None,
) -> Fitting:
    profile = corpus.profile()
    planned = design(profile, corpus.roles, settings, earlier_bins or {})
    return Fitting(
        settings, corpus, profile, planned, counts_of(corpus, planned.schema, [settings])
    )


def counts_of(corpus: Corpus, schema: Schema, users: Iterable[FitSettings]) -> Counts:
    """With a sample large enough for any of these settings. Nothing is counted yet."""
    per_class = patterns_per_class(schema)
    if not any(each.chosen_estimator == "weighted" or each.k == "auto" for each in users):
        per_class = min(per_class, REFERENCE_PER_CLASS)
    return Counts(schema, CorpusCounts(corpus, schema, per_class), in_order)


def count_stage(fitting: Fitting) -> Fitting:
    """Count in one pass what the learner is sure to ask for, if it fits in memory."""
    settings, counts = fitting.settings, fitting.counts
    attributes = range(len(counts.schema.variables))
    scopes = [(), *((attribute,) for attribute in attributes)]
    refuse_too_large(counts.schema, settings)
    if (settings.kind in PAIR_KINDS and settings.select is None) or settings.max_redundancy:
        pairs = Dependence(counts, attributes).pairs
        scopes += pairs if sum(map(counts.cells, pairs)) <= RETAINED_CELLS else []
    counts.fetch(scopes)
    return fitting


def learn_stage(fitting: Fitting) -> Trained:
    settings, counts, schema = fitting.settings, fitting.counts, fitting.design.schema
    if settings.root is None and settings.root_by == "first" and schema.variables:
        first = next(name for name in fitting.corpus.roles.attributes if name in schema.names)
        settings = settings.changed(root=first)
    bags = {0: counts}
    if settings.bags > 1 and schema.variables:
        from ..data.bootstrap import Patterns, Replicate

        patterns = Patterns(fitting.corpus.rows(schema), schema)
        for bag in range(1, settings.bags + 1):
            bags[bag] = Counts(schema, Replicate(patterns, settings.seed, bag), in_order)
    learned = [
        learn(each, settings, bag > 0) for bag, each in bags.items() if bag or len(bags) == 1
    ]
    dependence = learned[0].dependence
    if len(bags) > 1:
        dependence = Dependence(
            counts, sorted({a for each in learned for a in each.dependence.attributes})
        )
    trained = assemble(settings, bags, learned, fitting.design.texts, dependence)
    trained.summary["dropped"] = fitting.design.dropped | trained.summary["dropped"]
    trained.summary.update(rows=fitting.profile.rows, unlabelled=fitting.profile.unlabelled)
    trained.lineage.update(bins=fitting.design.bins, notes=list(fitting.corpus.scratch.notes))
    trained.lineage["read_as"] = dict(fitting.corpus.roles.forced)
    return trained


def assemble(
    settings: FitSettings,
    bags: Mapping[int, Counts],
    learned: Sequence[Learned],
    texts: tuple[TextFactor, ...],
    dependence: Dependence,
) -> Trained:
    """A trained model from its members, with the counts that they rest on."""
    counts = bags[0]
    schema, class_counts = counts.schema, counts[()]
    model = Model(
        schema,
        class_counts,
        tuple(each.member for each in learned),
        texts,
        class_prior(schema.target, class_counts, settings.prior),
        cost_matrix(schema.target, settings.cost, settings.threshold, settings.positive),
    )
    pairs = dependence.pairs if settings.kind in PAIR_KINDS else []
    cmi = dependence.cmi if pairs else np.zeros(0)
    basics = [(), *((attribute,) for attribute in range(len(schema.variables)))]
    counted = [pair for pair in pairs if pair in counts.known]
    fit_in = sum(np.count_nonzero(counts.known[pair]) for pair in counted) <= STORED_PAIR_CELLS
    needed = {0: {*basics, *(counted if fit_in else ())}}
    for bag, each in zip(list(bags)[-len(learned) :], learned, strict=True):
        own = _scopes(each.member)
        needed[bag] = needed.get(bag, set(basics)) | own
        needed[0] |= own
    for bag, scopes in needed.items():
        bags[bag].fetch(scopes)
    kept = {bag: {s: bags[bag].known[s] for s in sorted(scopes)} for bag, scopes in needed.items()}
    evidence = Evidence(kept, dependence.relevance, pairs, cmi)
    dropped = {
        schema.names[a]: learned[0].left_out.get(a, "no part of the model")
        for a in range(len(schema.variables))
        if a not in model.used
    }
    summary = {
        "dropped": dropped,
        "likely_leaks": [schema.names[a] for a in likely_leaks(dependence)],
        "arcs_dropped": sum(each.arcs_dropped for each in learned),
        "pairs_too_large": math.comb(len(dependence.attributes), 2) - len(pairs)
        if settings.kind in PAIR_KINDS
        else 0,
    }
    level_counts = [kept[0][scope].sum(axis=-1) for scope in basics[1:]]
    trained = Trained(model, settings, level_counts, evidence, summary)
    sample = counts.source.sample()
    summary["score_reference"] = score_reference(trained, sample)
    return replace(trained, sample=sample)


def _scopes(member: Member) -> set[tuple[int, ...]]:
    tables = (link for part in member for factor in part.factors for link in factor.table.chain())
    return {tuple(sorted(table.conditional.scope)) for table in tables}


def fit_source(source: Source, settings: FitSettings) -> Trained:
    """All three stages, without a cache."""
    settings, roles = resolve(settings, source)
    trained = learn_stage(
        count_stage(profile_stage(Corpus(source.units, roles, settings), settings))
    )
    trained.lineage["source"] = source.name
    return trained
