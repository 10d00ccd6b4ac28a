"""Cross-validation and backtests. Bins, levels, tokens and selection see only training folds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from tan_core.counts import Counts
from tan_core.decision import positive_class
from tan_core.errors import TanError
from tan_core.kinds import KINDS
from tan_core.metrics import Metrics
from tan_core.schema import Schema, Variable

from ..config.base import suggest
from ..config.commands import EvaluateSettings, FitSettings
from ..config.learning import ColumnSettings, LearnSettings
from ..counting.cache import CountCache
from ..counting.corpus import Corpus
from ..encoding.design import design
from ..evaluation.folds import deal
from ..evaluation.groups import Groups
from ..evaluation.measure import describe, measure
from ..registry.trained import Trained
from ..runtime.progress import each_with_progress
from ..scoring.predict import Predictor
from ..sources.column_names import find_column
from ..sources.opening import open_source
from ..sources.source import Partition, Source
from .fit import Fitting, count_stage, counts_of, learn_stage
from .resolve import resolve

HIGHER_IS_BETTER = ("accuracy", "auc", "f1")


@dataclass
class _Candidate:
    """Settings to try, and what the folds so far have shown of them."""

    changes: dict[str, Any]
    settings: FitSettings
    pooled: Metrics
    groups: Groups | None
    folds: list[dict[str, float | None]] = field(default_factory=list)
    edges: list[int] = field(default_factory=list)

    def test(self, trained: Trained, fold: Partition, target: Variable) -> None:
        """Measure a model with these settings on the fold that it was fitted without."""
        metrics = measure(
            Predictor(trained),
            fold.fragments,
            self.settings.weight,
            target=target,
            positive=self.pooled.positive,
            groups=self.groups,
        )
        self.folds.append(metrics.summary())
        self.edges.append(len(trained.model.edges))
        self.pooled.merge(metrics)


def evaluate(settings: EvaluateSettings, data: Any = None, baseline: bool = True) -> dict[str, Any]:
    """The report of `tan evaluate`. `baseline` adds naive Bayes to the kinds compared."""
    with open_source(settings, data, settings.expected_columns) as source:
        return compare(source, settings, baseline)


def compare(
    source: Source, settings: EvaluateSettings, baseline: bool, enough_rows: float = math.inf
) -> dict[str, Any]:
    """`evaluate` on an open source. No further fold is tested once `enough_rows` have been."""
    settings = _with_real_names(settings, source)
    base, roles = resolve(settings.only(FitSettings), source)
    choices = _choices(settings, base, baseline)
    tried = [_settings_of(choice, base) for choice in choices]
    folds, unlabelled = deal(source, roles, settings)
    cache = CountCache()
    everything = Corpus(folds, roles, base, cache)
    profile = everything.profile()
    overall = [design(profile, everything.roles, each, {}).schema for each in tried]
    target = overall[0].target
    positive = positive_class(target, base.positive)
    classes = target.size + 1  # as `measure` counts them
    candidates = []
    for choice, own in zip(choices, tried, strict=True):
        groups = Groups(settings.by, classes, positive) if settings.by else None
        candidates.append(_Candidate(choice, own, Metrics(classes, positive), groups))

    first_test = 1 if settings.time else 0  # a backtest's first span has no past to learn from
    for test in each_with_progress(range(first_test, len(folds)), "folds"):
        training = folds[:test]
        if not settings.time:
            training += folds[test + 1 :]
        models = _fit_all(Corpus(training, everything.roles, base, cache), candidates, overall)
        for candidate, trained in zip(candidates, models, strict=True):
            candidate.test(trained, folds[test], target)
        if candidates[0].pooled.unweighted_rows >= enough_rows:
            break

    results = [_result(candidate, target) for candidate in candidates]
    sign = -1 if settings.metric in HIGHER_IS_BETTER else 1
    best = min(results, key=lambda result: sign * (result[settings.metric] or 0))
    winner = tried[results.index(best)]
    return {
        "scheme": _scheme(settings),
        "folds": settings.folds,
        "target": target.name,
        "by": settings.by,
        "unlabelled": unlabelled,
        "metric": settings.metric,
        "results": results,
        "best": best["name"],
        "best_settings": winner.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude=winner.unread()
        ),
    }


def _scheme(settings: EvaluateSettings) -> str:
    if settings.time:
        return "backtest"
    return "grouped" if settings.group else "stratified"


def _fit_all(
    by_fold: Corpus, candidates: Sequence[_Candidate], overall: Sequence[Schema]
) -> Iterator[Trained]:
    """Candidates with the same schema share its counts. `overall` are their schemas on all rows."""
    profile = by_fold.profile()
    users = [candidate.settings for candidate in candidates]
    together = Corpus(by_fold.partitions, by_fold.roles, users[0])
    together.count_in(by_fold.weight_unit)
    shared: dict[Schema, Counts] = {}
    for settings, full in zip(users, overall, strict=True):
        planned = design(profile, by_fold.roles, settings, {})
        schema = planned.schema
        # A fold's counts serve the other runs only if they have the same bins. That is likely when
        # this run's bins are those of all rows; otherwise counting the folds as one is cheaper.
        is_usual = [v.edges for v in schema.variables] == [v.edges for v in full.variables]
        corpus = by_fold if is_usual else together
        counts = shared.setdefault(schema, counts_of(corpus, schema, users))
        yield learn_stage(count_stage(Fitting(settings, corpus, profile, planned, counts)))


def _with_real_names(settings: EvaluateSettings, source: Source) -> EvaluateSettings:
    """The entity column is no attribute: no test row could share a value of it with training."""
    for role in ("group", "time", "by"):
        name = getattr(settings, role)
        if name:
            settings = settings.changed(**{role: find_column(name, source.columns, source.name)})
    if settings.group:
        return settings.changed(exclude=[*settings.exclude, settings.group])
    return settings


def _choices(settings: EvaluateSettings, base: FitSettings, baseline: bool) -> list[dict[str, Any]]:
    """Naive Bayes, then each kind with each combination of the values to tune."""
    tunable = LearnSettings.model_fields.keys() - ColumnSettings.model_fields.keys()
    for name in settings.tune.keys() - tunable:
        raise TanError(f"tune: {name!r} cannot be searched{suggest(name, tunable)}")
    grid = {"kind": settings.kinds or [base.kind]} | settings.tune
    for kind in grid["kind"]:
        base.changed(kind=kind, estimator=None)  # which refuses an unknown one
    if baseline:  # the report passes a stored version's settings, which must always do
        base.refuse_unused(grid["kind"], also_set=settings.tune)
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    if baseline and not any(choice["kind"] == "nb" for choice in choices):
        choices.insert(0, {"kind": "nb"})
    return choices


def _settings_of(choice: dict[str, Any], base: FitSettings) -> FitSettings:
    """A kind that works with only one estimator gets it, whichever the others are tried with."""
    estimators = KINDS[choice["kind"]].estimators
    if len(estimators) == 1:
        choice = choice | {"estimator": estimators[0]}
    return base.changed(**choice)


def _result(candidate: _Candidate, target: Variable) -> dict[str, Any]:
    words = [candidate.changes["kind"]]
    for name, value in candidate.changes.items():
        if name != "kind":
            words.append(f"{name}={value}")
    spread = {}
    for metric in candidate.folds[0]:
        values = [fold[metric] for fold in candidate.folds if fold[metric] is not None]
        if len(values) > 1:
            spread[metric] = float(np.std(np.array(values), ddof=1))
    return {
        "name": " ".join(words),
        "estimator": candidate.settings.chosen_estimator,
        **describe(candidate.pooled, target),
        "edges": float(np.mean(candidate.edges)),
        "spread": spread,
        "by_fold": candidate.folds,
        "by_value": candidate.groups.describe() if candidate.groups else [],
    }
