"""Cross-validation and backtests. Bins, levels, tokens and selection see only training folds."""

from __future__ import annotations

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
from ..evaluation.measure import describe, measure
from ..registry.trained import Trained
from ..runtime.progress import each_with_progress
from ..scoring.predict import Predictor
from ..sources.column_names import match_columns, no_such_column
from ..sources.opening import open_source
from ..sources.source import Source
from .fit import Fitting, count_stage, counts_of, learn_stage
from .resolve import resolve

HIGHER_IS_BETTER = ("accuracy", "auc", "f1")


@dataclass
class _Candidate:
    changes: dict[str, Any]
    settings: FitSettings
    pooled: Metrics | None = None
    folds: list[dict[str, float | None]] = field(default_factory=list)
    edges: list[int] = field(default_factory=list)


def evaluate(settings: EvaluateSettings, data: Any = None, baseline: bool = True) -> dict[str, Any]:
    """`baseline` adds naive Bayes to the kinds compared."""
    with open_source(settings, data, settings.expected_columns) as source:
        settings = _with_real_names(settings, source)
        base, roles = resolve(settings.only(FitSettings), source)
        candidates = _candidates(settings, base, baseline)
        folds, unlabelled = deal(source, roles, settings)
    cache = CountCache()
    everything = Corpus(folds, roles, base, cache)
    whole = everything.profile()
    overall = [design(whole, everything.roles, each.settings, {}).schema for each in candidates]
    target = overall[0].target
    positive = positive_class(target, base.positive)
    for test in each_with_progress(range(bool(settings.time), len(folds)), "folds"):
        training = folds[:test] if settings.time else folds[:test] + folds[test + 1 :]
        models = _fit_all(Corpus(training, everything.roles, base, cache), candidates, overall)
        for candidate, trained in zip(candidates, models, strict=True):
            metrics = measure(
                Predictor(trained), folds[test].fragments, base.weight, None, target, positive
            )
            candidate.folds.append(metrics.summary())
            candidate.edges.append(len(trained.model.edges))
            candidate.pooled = candidate.pooled or Metrics(metrics.classes, positive)
            candidate.pooled.merge(metrics)
    results = [_result(candidate, target) for candidate in candidates]
    sign = -1 if settings.metric in HIGHER_IS_BETTER else 1
    best = min(results, key=lambda result: sign * (result[settings.metric] or 0))
    winner = candidates[results.index(best)].settings
    return {
        "scheme": "backtest" if settings.time else "grouped" if settings.group else "stratified",
        "folds": settings.folds,
        "target": target.name,
        "unlabelled": unlabelled,
        "metric": settings.metric,
        "results": results,
        "best": best["name"],
        "best_settings": winner.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude=_of_other_kinds(winner.kind)
        ),
    }


def _fit_all(
    by_fold: Corpus, candidates: Sequence[_Candidate], overall: Sequence[Schema]
) -> Iterator[Trained]:
    """Candidates with the same schema share its counts. `overall` are their schemas on all rows."""
    profile = by_fold.profile()
    users = [candidate.settings for candidate in candidates]
    together = Corpus(by_fold.partitions, by_fold.roles, users[0])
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
    for role in ("group", "time"):
        if name := getattr(settings, role):
            if not (found := match_columns([name], source.columns)):
                raise no_such_column(name, source.columns, source.name)
            settings = settings.changed(**{role: found[name]})
    return (
        settings.changed(exclude=[*settings.exclude, settings.group])
        if settings.group
        else settings
    )


def _candidates(settings: EvaluateSettings, base: FitSettings, baseline: bool) -> list[_Candidate]:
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
    candidates = []
    for choice in choices:
        estimators = KINDS[choice["kind"]].estimators
        only_way = {"estimator": estimators[0]} if len(estimators) == 1 else {}
        candidates.append(_Candidate(choice, base.changed(**choice | only_way)))
    return candidates


def _of_other_kinds(kind: str) -> set[str]:
    """The settings that only other kinds read, which training would refuse."""
    every = {name for each in KINDS.values() for name in each.settings}
    return every - set(KINDS[kind].settings)


def _result(candidate: _Candidate, target: Variable) -> dict[str, Any]:
    assert candidate.pooled is not None
    tuned = "".join(
        f" {name}={value}" for name, value in candidate.changes.items() if name != "kind"
    )
    by_metric = {
        name: [value for fold in candidate.folds if (value := fold[name]) is not None]
        for name in candidate.folds[0]
    }
    return {
        "name": candidate.changes["kind"] + tuned,
        "estimator": candidate.settings.chosen_estimator,
        **describe(candidate.pooled, target),
        "edges": float(np.mean(candidate.edges)),
        "spread": {name: float(np.std(v, ddof=1)) for name, v in by_metric.items() if len(v) > 1},
        "by_fold": candidate.folds,
    }
