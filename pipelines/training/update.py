"""Adding rows to a finished model, whose own rows are known only by their counts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from tan_core.continuous.mixed import Mixed, learn_mixed
from tan_core.continuous.plan import plan_moments
from tan_core.counts import Counts, CountSource, Scope
from tan_core.dependence import Dependence
from tan_core.errors import TanError
from tan_core.kinds import KINDS
from tan_core.learn import Learned, learn, refresh
from tan_core.sample import Sample, merge_samples
from tan_core.schema import TEMPORAL, Floats, Schema, Variable
from tan_core.text import TextFactor
from tan_core.text_terms import unweighted
from tan_core.weighted_text import WeightedText

from ..config.learning import LearnSettings
from ..counting.bootstrap import Patterns, Replicate
from ..counting.corpus import Corpus, CorpusCounts
from ..counting.flat_tables import split_tables, table_shapes
from ..counting.held_rows import HeldRows
from ..counting.moments import entry_moments, moments_entry
from ..counting.sampling import sample_size
from ..counting.tally import Tally, schema_ids, translate
from ..encoding.calendar_parts import has_endless_times
from ..encoding.design import text_factor
from ..encoding.profile import ColumnProfile, Profile
from ..encoding.roles import Roles, check_class_count, declared_categorical
from ..encoding.small_classes import small_classes
from ..encoding.target import target_variable
from ..encoding.trends import with_trends
from ..registry.records import Lineage
from ..registry.trained import Trained
from ..sources.column_names import match_columns, no_such_column
from ..sources.source import Source
from .assemble import assemble

FEW_ROWS = 1024  # so few are held and counted directly, which spares starting a query
KEPT_LINEAGE = {"read_as", "weight_unit", "attributes", "bin_medians"}  # about columns, not the run


class _Sum:
    """A count source that knows the old model's tables, with the new rows added to them."""

    def __init__(self, old: Trained, bag: int, new: CountSource, schema: Schema) -> None:
        stored = old.evidence.counts[bag]
        scopes = list(stored)
        ids = schema_ids(old.model.schema)
        cells = np.concatenate([table.ravel() for table in stored.values()])
        moved = translate(Tally(cells, None if bag else old.sample), scopes, ids, schema)
        sums = zip(
            split_tables(moved.cells, table_shapes(schema, scopes)), new.counts(scopes), strict=True
        )
        self.tables = {scope: a + b for scope, (a, b) in zip(scopes, sums, strict=True)}
        self.has_sample = moved.sample is not None
        self.pool = new.sample().take(np.zeros(0, np.intp))
        if moved.sample is not None:
            per_class = sample_size(schema, bool(old.model.texts))
            self.pool = merge_samples([moved.sample, new.sample()], per_class)

    def counts(self, scopes: Sequence[Scope]) -> list[Floats]:
        return [self.tables[scope] for scope in scopes]

    def sample(self) -> Sample:
        return self.pool


def update(old: Trained, source: Source) -> Trained:
    """Bins stay. New levels, classes and tokens are learned, and so is the structure wherever
    the stored pair counts determine it."""
    if old.lineage.imported_from:
        raise TanError(
            f"the tables of {old.lineage.imported_from} were imported, so there are no counts to "
            "add to: fit its structure to rows, with from_network(path, target, data)"
        )
    settings = old.settings.changed(half_life=None)
    before = old.model.schema
    for name in set(before.columns()) - match_columns(before.columns(), source.columns).keys():
        raise no_such_column(name, source.columns, source.name)
    corpus = Corpus(source.by_file().partitions, _roles(old, source), settings)
    profile = corpus.profile(before, old.lineage.weight_unit)
    if not profile.rows:
        return old
    schema = with_trends(_extended(before, profile, settings), settings)
    per_class = sample_size(schema, bool(settings.text))
    sources: dict[int, CountSource] = {0: CorpusCounts(corpus, schema, per_class)}
    if profile.rows <= FEW_ROWS and not settings.text:
        sources[0] = HeldRows(corpus.rows(schema), schema, per_class)
    if len(old.model.members) > 1:
        patterns = Patterns(corpus.rows(schema), schema)
        seed = settings.seed + old.summary.rows
        sources |= {bag: Replicate(patterns, seed, bag) for bag in range(1, settings.bags + 1)}
    sums = {bag: _Sum(old, bag, each, schema) for bag, each in sources.items()}
    bags = {bag: Counts(schema, each) for bag, each in sums.items()}
    for bag, counts in bags.items():
        counts.known.update(sums[bag].tables)
    texts = _texts(old, profile, schema)
    bags[0].texts = _to_weigh(old, texts, bags[0], refits=sums[old.bag(0)].has_sample)
    mixed = _with_moments(old, corpus, bags[0])
    if mixed:
        learned = [mixed.discrete]
        dependence = mixed.discrete.dependence
    else:
        learned = [_relearn(old, member, bags, sums) for member in range(len(old.model.members))]
        dependence = _dependence(old, bags[0], learned[0].dependence)
    new = assemble(settings, bags, learned, bags[0].texts or texts, dependence, mixed)
    never_attributes = {
        name: why for name, why in old.summary.dropped.items() if name not in schema.names
    }
    summary = new.summary.changed(
        rows=old.summary.rows + profile.rows,
        unlabelled=old.summary.unlabelled + profile.unlabelled,
        dropped=never_attributes | new.summary.dropped,
        score_reference=new.summary.score_reference or old.summary.score_reference,
    )
    notes = list(dict.fromkeys(corpus.request.notes))
    kept = old.lineage.model_dump(include=KEPT_LINEAGE)
    lineage = Lineage(updated_from=old.version, notes=notes, **kept)
    return replace(
        new, summary=summary, lineage=lineage, sample=new.sample if sums[0].has_sample else None
    )


def depends_on_grouping(trained: Trained) -> bool:
    """Whether adding rows one by one could give another model than adding them together.

    Each update draws new weights for bags, cuts a vocabulary to its size, and, where it refits the
    weights of a structure that it keeps, loses the terms that get none.
    """
    model = trained.model
    if len(model.members) > 1 or model.texts:
        return True
    if trained.settings.chosen_estimator != "weighted" or trained.sample is None:
        return False
    pairs = math.comb(len(model.schema.variables), 2)
    has_pairs = pairs == sum(len(scope) == 2 for scope in model.counts)
    return not _is_determined(trained.settings, has_pairs)


def _is_determined(settings: LearnSettings, has_pairs: bool) -> bool:
    """Whether the stored counts are all that choosing the structure takes."""
    kind = KINDS[settings.kind]
    needs_pairs = kind.needs_pairs or settings.max_redundancy is not None
    return not kind.needs_larger_tables and (has_pairs or not needs_pairs)


def _roles(old: Trained, source: Source) -> Roles:
    """The model, not the new rows, decides how each column is read."""
    settings = old.settings
    schema = old.model.schema
    forced: dict[str, Literal["text", "number"]] = {}
    for variable in schema.variables:
        if variable.edges is None:
            forced[variable.name] = "text"
        elif variable.type not in TEMPORAL:
            forced[variable.name] = "number"
    if settings.target in settings.categorical:
        forced[settings.target] = "text"
    by_type = match_columns([settings.target, *schema.columns()], declared_categorical(source))
    declared = tuple(sorted({*settings.categorical, *by_type}))
    texts = tuple(settings.text)
    return Roles(settings.target, schema.columns(), texts, settings.weight, forced, declared)


def _dependence(old: Trained, counts: Counts, learned: Dependence) -> Dependence:
    """Over the pairs whose counts were stored. Learning may just have measured the same ones."""
    attributes = sorted({*old.model.used, *(a for pair in old.evidence.pairs for a in pair)})
    dependence = Dependence(counts, attributes)
    dependence.pairs = [pair for pair in dependence.pairs if pair in counts.known]
    if learned.counts is counts and learned.pairs == dependence.pairs:
        dependence.measured_cmi = learned.measured_cmi
    return dependence


def _with_moments(old: Trained, corpus: Corpus, counts: Counts) -> Mixed | None:
    """A model with Gaussian attributes, from its stored moments and those of the new rows."""
    stored = old.evidence.moments
    plan = plan_moments(counts.schema, old.settings)
    if stored is None or plan is None:
        return None
    before = entry_moments(moments_entry(stored, old.model.schema), counts.schema, plan)
    moments = before.plus(corpus.moments(counts.schema, plan))
    return learn_mixed(counts, moments, old.settings, earlier=old.model)


def _relearn(old: Trained, member: int, bags: dict[int, Counts], sums: dict[int, _Sum]) -> Learned:
    settings = old.settings
    bag = old.bag(member)
    counts = bags[bag]
    has_sample = sums[bag].has_sample
    every = Dependence(counts, range(len(counts.schema.variables)))
    has_pairs = all(pair in counts.known for pair in every.pairs)
    can_estimate = has_sample or settings.chosen_estimator != "weighted"
    if can_estimate and _is_determined(settings, has_pairs):
        return learn(counts, settings, bag > 0)
    kept = refresh(old.model.members[member], old.model.schema, counts, settings, has_sample)
    return Learned(kept, every)


def _extended(before: Schema, profile: Profile, settings: LearnSettings) -> Schema:
    old = before.target
    pooled = {*old.pooled, *small_classes(profile, settings, old)}
    target = target_variable(old.name, {*old.codes, *profile.classes}, pooled, [old.type])
    check_class_count(old.name, target.size)
    variables = []
    for variable in before.variables:
        column = profile.columns[variable.column]
        variables.append(_with_new(variable, column, profile.rows, settings.max_levels))
    return Schema(target, tuple(variables))


def _with_new(variable: Variable, column: ColumnProfile, rows: int, max_levels: int) -> Variable:
    variable = replace(variable, has_null=variable.has_null or column.present < rows)
    if variable.part and has_endless_times(column):
        return replace(variable, has_null=True)
    if variable.edges is not None:
        return variable
    new = sorted(column.levels.keys() - variable.codes.keys(), key=lambda v: (-column.levels[v], v))
    room = max(max_levels - len(variable.values), 0)
    values = sorted([*variable.values, *new[:room]])
    pooled = sorted([*variable.pooled, *new[room:]])
    return replace(variable, values=tuple(values), pooled=tuple(pooled))


def _to_weigh(
    old: Trained, texts: Sequence[TextFactor], counts: Counts, refits: bool
) -> tuple[WeightedText, ...]:
    """The texts that were weighted, with their new counts. Weights that stay keep their unit."""
    weighted = []
    for before, text in zip(old.model.texts, texts, strict=True):
        if isinstance(before, WeightedText):
            weighted.append(WeightedText.of(text, counts[()], before.unit))
    return unweighted(weighted, counts) if refits else tuple(weighted)


def _texts(old: Trained, profile: Profile, schema: Schema) -> tuple[TextFactor, ...]:
    for text in old.model.texts:
        import polars as pl

        tokens, labels = np.nonzero(text.counts)
        target = old.model.schema.target
        classes = [*target.values, *target.pooled[:1]]  # any pooled class stands for the pool
        known = {
            "token": pl.Series(text.vocabulary).gather(tokens),
            "class": pl.Series(classes).gather(labels),
            "n": text.counts[tokens, labels],
        }
        profile.add(Profile(tokens={text.name: pl.DataFrame(known)}), schema.target.name)
    return tuple(text_factor(t.name, profile, schema.target, old.settings) for t in old.model.texts)
