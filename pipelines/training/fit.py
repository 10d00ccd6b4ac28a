"""From a source to a trained model, in three stages: profile, count, learn."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from tan_core.bin_values import bin_medians
from tan_core.continuous.mixed import learn_mixed
from tan_core.continuous.plan import gaussian_attributes, plan_moments
from tan_core.copies import usual_copies
from tan_core.counts import RETAINED_CELLS, Counts
from tan_core.dependence import Dependence
from tan_core.kinds import KINDS
from tan_core.learn import learn
from tan_core.neighbours import pairs_worth_counting
from tan_core.schema import Schema
from tan_core.text_terms import unweighted

from ..config.commands import FitSettings
from ..counting.bootstrap import Patterns, Replicate
from ..counting.cache import CountCache
from ..counting.corpus import Corpus, CorpusCounts
from ..counting.sampling import sample_size
from ..encoding.design import BinState, Design, design
from ..encoding.profile import Profile
from ..encoding.roles import Roles
from ..registry.records import Lineage, TrainedPartition
from ..registry.trained import Trained
from ..runtime.threads import FanOut, in_order
from ..scoring.observed import REFERENCE_PER_CLASS
from ..sources.renamed import stored_names
from ..sources.source import Source
from .assemble import assemble
from .limits import refuse_too_large
from .resolve import resolve

# Up to this many attributes, counting all their pairs takes few group-bys and spares a second pass.
FEW_ATTRIBUTES = 8


@dataclass(frozen=True)
class Fitting:
    """A corpus whose schema has been designed, and whose counts are there to be asked for."""

    settings: FitSettings
    corpus: Corpus
    profile: Profile
    design: Design
    counts: Counts


def fit_source(source: Source, settings: FitSettings) -> Trained:
    """All three stages, without a cache."""
    settings, roles = resolve(settings, source)
    corpus = open_corpus(source, roles, settings)
    trained = learn_stage(count_stage(profile_stage(corpus, settings, {})))
    corpus.settle()
    return from_source(trained, source)


def open_corpus(
    source: Source,
    roles: Roles,
    settings: FitSettings,
    cache: CountCache | None = None,
    fan_out: FanOut | None = None,
) -> Corpus:
    """The source's partitions, to be counted here or in their database."""
    partitions = source.by_file().partitions
    if not settings.in_warehouse:
        return Corpus(partitions, roles, settings, cache, fan_out)
    from ..counting.warehouse.corpus import WarehouseCorpus

    return WarehouseCorpus(partitions, roles, settings, cache)


def from_source(trained: Trained, source: Source) -> Trained:
    """The model, with its source in its lineage."""
    notes = [*source.notes, *trained.lineage.notes]
    return trained.with_lineage(
        source=source.name,
        source_identity=source.identity,
        stored_names=stored_names(source.fragments[-1], source.columns),
        notes=notes,
    )


def profile_stage(
    corpus: Corpus, settings: FitSettings, earlier_bins: Mapping[str, BinState]
) -> Fitting:
    """Read the rows once, and choose levels and bins. `earlier_bins` stay while they still fit."""
    profile = corpus.profile()
    planned = design(profile, corpus.roles, settings, earlier_bins)
    counts = counts_of(corpus, planned.schema, [settings])
    return Fitting(settings, corpus, profile, planned, counts)


def counts_of(corpus: Corpus, schema: Schema, users: Iterable[FitSettings]) -> Counts:
    """Counts with a sample large enough for any of these settings. Nothing is counted yet."""
    per_class = sample_size(schema, bool(corpus.roles.texts))
    if not any(map(_needs_full_sample, users)):
        per_class = min(per_class, REFERENCE_PER_CLASS)
    return Counts(schema, CorpusCounts(corpus, schema, per_class), in_order)


def count_stage(fitting: Fitting) -> Fitting:
    """Count in one pass what the learner is sure to ask for, if it fits in memory."""
    settings = fitting.settings
    counts = fitting.counts
    refuse_too_large(counts.schema, settings)
    attributes = range(len(counts.schema.variables))
    scopes = [(), *((attribute,) for attribute in attributes)]
    learner_needs_all_pairs = KINDS[settings.kind].needs_pairs and settings.select is None
    if learner_needs_all_pairs or settings.max_redundancy or _has_few_pairs(fitting):
        gaussian = gaussian_attributes(counts.schema, settings)
        pairs = Dependence(counts, [each for each in attributes if each not in gaussian]).pairs
        if sum(map(counts.cells, pairs)) <= RETAINED_CELLS:
            scopes += pairs
    counts.fetch(scopes)
    return _allowing_for_copies(fitting)


def learn_stage(fitting: Fitting) -> Trained:
    """Choose the structure and estimate its numbers, once or for each bag."""
    settings = _with_root(fitting)
    counts = fitting.counts
    if settings.chosen_estimator == "weighted":
        counts = counts.with_texts(unweighted(fitting.design.texts, counts))
    replicates = _replicates(fitting, counts)
    plan = plan_moments(counts.schema, settings)
    mixed = None
    if plan:
        mixed = learn_mixed(counts, fitting.corpus.moments(counts.schema, plan), settings)
        learned = [mixed.discrete]
        dependence = mixed.discrete.dependence
    elif replicates:
        learned = [learn(each, settings, resampled=True) for each in replicates.values()]
        used = {attribute for each in learned for attribute in each.dependence.attributes}
        dependence = Dependence(counts, sorted(used))
    else:
        learned = [learn(counts, settings)]
        dependence = learned[0].dependence
    if settings.chosen_estimator == "weighted":
        _count_neighbours(fitting, dependence)
    bags = {0: counts, **replicates}
    texts = counts.texts or fitting.design.texts
    trained = assemble(settings, bags, learned, texts, dependence, mixed)
    summary = trained.summary.changed(
        rows=fitting.profile.rows,
        unlabelled=fitting.profile.unlabelled,
        dropped=fitting.design.dropped | trained.summary.dropped,
    )
    return replace(trained, summary=summary, lineage=_lineage(fitting))


def _allowing_for_copies(fitting: Fitting) -> Fitting:
    """Bins that were cut at changes of class take copied rows for strong evidence, and fit their
    noise. Only the counted sample shows that rows are copies, so then they are cut again."""
    settings = fitting.settings
    before = fitting.design
    if settings.chosen_estimator != "weighted" or not before.bins or before.copies > 1:
        return fitting
    copies = usual_copies(fitting.counts.source.sample(), fitting.counts[()], before.schema)
    if copies == 1:
        return fitting
    planned = design(fitting.profile, fitting.corpus.roles, settings, before.earlier, copies)
    if planned.schema == before.schema:
        return fitting
    counts = counts_of(fitting.corpus, planned.schema, [settings])
    return count_stage(replace(fitting, design=planned, counts=counts))


def _has_few_pairs(fitting: Fitting) -> bool:
    """Whether a weighted model's neighbours are best found by counting every pair."""
    is_weighted = fitting.settings.chosen_estimator == "weighted"
    return is_weighted and len(fitting.design.schema.variables) <= FEW_ATTRIBUTES


def _count_neighbours(fitting: Fitting, dependence: Dependence) -> None:
    """Count the pairs that unobserved attributes are guessed from, unless the learner has."""
    counts = fitting.counts
    measures_pairs = KINDS[fitting.settings.kind].needs_pairs
    if measures_pairs and all(pair in counts.known for pair in dependence.pairs):
        return
    if _has_few_pairs(fitting) and sum(map(counts.cells, dependence.pairs)) <= RETAINED_CELLS:
        counts.fetch(dependence.pairs)
    else:
        counts.fetch(pairs_worth_counting(counts, dependence.attributes, dependence.relevance))


def _needs_full_sample(settings: FitSettings) -> bool:
    return settings.chosen_estimator == "weighted" or KINDS[settings.kind].needs_sample(settings)


def _with_root(fitting: Fitting) -> FitSettings:
    """The core sorts attributes by name, so only here is it known which column came first."""
    settings = fitting.settings
    if settings.root is not None or settings.root_by != "first":
        return settings
    for name in fitting.corpus.roles.attributes:
        if name in fitting.design.schema.names:
            return settings.changed(root=name)
    return settings


def _replicates(fitting: Fitting, counts: Counts) -> dict[int, Counts]:
    """The counts of each bag, numbered from 1; none without bagging."""
    settings = fitting.settings
    schema = fitting.design.schema
    if settings.bags == 1 or not schema.variables:
        return {}
    text_pool = counts.source.sample() if counts.texts else None
    patterns = Patterns(fitting.corpus.rows(schema), schema, text_pool)
    replicates = {}
    for bag in range(1, settings.bags + 1):
        drawn = Counts(schema, Replicate(patterns, settings.seed, bag), in_order)
        replicates[bag] = drawn.with_texts(counts.texts)
    return replicates


def _lineage(fitting: Fitting) -> Lineage:
    corpus = fitting.corpus
    counted = fitting.counts.source
    assert isinstance(counted, CorpusCounts)
    partitions = []
    for partition, own, decay in zip(
        corpus.partitions, counted.contents, corpus.decays, strict=True
    ):
        partitions.append(TrainedPartition(name=partition.name, decay=decay, **vars(own)))
    return Lineage(
        partitions=partitions,
        counted=corpus.counted,
        digests=corpus.content_keys,
        read_as=dict(corpus.roles.forced),
        attributes=list(corpus.roles.inputs),
        weight_unit=corpus.weight_unit,
        bins=fitting.design.bins,
        bin_medians=_bin_medians(fitting),
        notes=list(dict.fromkeys(corpus.request.notes)),
    )


def _bin_medians(fitting: Fitting) -> dict[str, list[float | None]]:
    """Only a true network can draw rows."""
    if fitting.settings.chosen_estimator == "weighted":
        return {}
    medians = {}
    for variable in fitting.design.schema.variables:
        sketch = fitting.profile.columns[variable.name].sketch
        if variable.edges is not None and sketch is not None:
            medians[variable.name] = bin_medians(sketch, variable.edges)
    return medians
