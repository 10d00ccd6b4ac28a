"""Training into a model folder: cached counts, audit, gates and an atomic release."""

from __future__ import annotations

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from tan_core.errors import CheckFailed

from ..audit.checks import audit_files, require_passed
from ..config.commands import FitSettings, TrainSettings
from ..config.learning import AUTO
from ..counting.cache import CountCache
from ..counting.corpus import Corpus
from ..encoding.roles import Roles
from ..registry.folder import Registry, new_version
from ..registry.layout import MANIFEST
from ..registry.log import Log
from ..registry.pruning import Pruning, prune
from ..registry.records import Manifest
from ..registry.save import manifest_file, to_files
from ..registry.trained import Trained
from ..report.overview import overview
from ..runtime.progress import Step, run_as_stage, stage
from ..runtime.threads import FanOut
from ..sources.holdout import Holdout
from ..sources.in_warehouse import stored_types
from ..sources.opening import open_source
from ..sources.source import Source
from .choosing import choose_kind
from .fit import Fitting, count_stage, from_source, learn_stage, open_corpus, profile_stage
from .gates import check_gates
from .resolve import resolve


@dataclass(frozen=True)
class TrainResult:
    """What came of a run."""

    trained: Trained
    folder: str
    is_current: bool
    pruning: Pruning
    seconds: float

    def as_json(self) -> dict[str, Any]:
        """The report that `tan train --json` prints."""
        return overview(self.trained) | {
            "model": self.folder,
            "promoted": self.is_current,
            "pruned": self.pruning.deleted,
            "spared": self.pruning.spared,
            "seconds": round(self.seconds, 3),
        }

    def require_accepted(self) -> None:
        """Raise if a gate rejected the version."""
        if self.trained.lineage.rejected:
            causes = _failed_gates(self.trained)
            raise CheckFailed(f"version {self.trained.version} was rejected: {causes}")


@dataclass(frozen=True)
class _Run:
    """What is settled before any row is read."""

    settings: TrainSettings
    resolved: FitSettings
    roles: Roles
    source: Source
    holdout: Holdout
    registry: Registry
    current: Manifest | None
    cache: CountCache


def train(
    settings: TrainSettings,
    data: Any = None,
    step: Step = run_as_stage,
    fan_out: FanOut | None = None,
) -> TrainResult:
    """Train on `data`, by default the settings' source. Each `step` can be tried again."""
    started = time.perf_counter()
    settings.refuse_unused([settings.kind])
    registry = Registry(settings.model)
    with ExitStack() as stack, stage("training"):
        opening = partial(open_source, settings, data, settings.expected_columns)
        source = step("open source", lambda: stack.enter_context(opening()))
        resolved, roles = resolve(settings, source)  # bad settings must not make a folder
        log = stack.enter_context(registry.writing())
        current = registry.readable_manifest(registry.current() or "none")
        holdout = _holdout(settings, resolved, source, current)
        if resolved.kind == AUTO:
            choosing = partial(choose_kind, holdout.training_rows(source), resolved)
            resolved, notes = step("choose kind", choosing)
            source = source.with_notes(notes)
        cache = CountCache(registry.root / "cache")
        run = _Run(settings, resolved, roles, source, holdout, registry, current, cache)

        fitting, bins_status = step("profile", partial(_profile, run, fan_out))
        fitting = step("count", partial(count_stage, fitting))
        trained = step("learn", partial(_learn, run, fitting, bins_status))
        files = step("audit", partial(_audited_files, trained))
        trained = step("gates", partial(_gates, run, trained, fitting.corpus))
        pruning = step("publish", partial(_publish, run, trained, files, log))
    is_current = settings.promote and not trained.lineage.rejected
    seconds = time.perf_counter() - started
    return TrainResult(trained, str(registry.root), is_current, pruning, seconds)


def _holdout(
    settings: TrainSettings, resolved: FitSettings, source: Source, current: Manifest | None
) -> Holdout:
    """The same rule and columns go on choosing while they can, so held-out rows stay so."""
    holdout = Holdout(settings.held_out_share, tuple(resolved.key), tuple(sorted(source.columns)))
    if current is None or not current.lineage.holdout:
        return holdout
    earlier = current.lineage.columns
    if earlier and {settings.rename.get(name, name) for name in earlier} <= set(source.columns):
        holdout = replace(holdout, columns=tuple(earlier))
    if settings.in_warehouse:  # SQL cannot follow the rule of format 1
        return holdout
    return replace(holdout, rule=current.lineage.holdout_rule)


def _profile(run: _Run, fan_out: FanOut | None) -> tuple[Fitting, str | None]:
    """Also gives what became of the current version's bins, in words."""
    rows = run.holdout.training_rows(run.source)
    corpus = open_corpus(rows, run.roles, run.resolved, run.cache, fan_out)
    if run.current is None or not run.current.lineage.bins:
        return profile_stage(corpus, run.resolved, {}), None
    cause = _cause_to_refit_bins(run, run.current, corpus)
    fitting = profile_stage(corpus, run.resolved, {} if cause else run.current.lineage.bins)
    if not fitting.design.bins:
        return fitting, None
    if cause:
        return fitting, f"refitted{cause}"
    changed = "; ".join(f"{name} ({why})" for name, why in fitting.design.refitted.items())
    return fitting, f"refitted for {changed}" if changed else "kept from the current version"


def _cause_to_refit_bins(run: _Run, current: Manifest, corpus: Corpus) -> str | None:
    """Old edges are worth keeping only while counts made with them are, and fit only the labels
    and weights that they were cut for."""
    if run.settings.refit_bins:
        return " on request"
    for name in ("target", "weight"):
        if current.settings.get(name) != getattr(run.resolved, name):
            return f": the {name} changed"
    if not any(set(corpus.content_keys) & set(current.lineage.digests)):
        return ": all rows are new"
    return None


def _learn(run: _Run, fitting: Fitting, bins_status: str | None) -> Trained:
    trained = replace(from_source(learn_stage(fitting), run.source), version=new_version())
    hashed = (run.holdout.keys or run.holdout.columns) if run.holdout.share else ()
    return trained.with_lineage(
        model_id=run.registry.model_id() or trained.version,
        holdout=run.holdout.share,
        holdout_rule=run.holdout.rule,
        columns=list(run.holdout.columns),
        holdout_types=stored_types(run.source, hashed),
        bins_status=bins_status,
    )


def _audited_files(trained: Trained) -> dict[str, pa.Table]:
    files = to_files(trained)
    require_passed(audit_files(files))
    return files


def _gates(run: _Run, trained: Trained, corpus: Corpus) -> Trained:
    """These are the last to read the source."""
    trained = check_gates(trained, run.registry, run.source, run.settings)
    corpus.settle()
    return trained


def _publish(run: _Run, trained: Trained, files: dict[str, pa.Table], log: Log) -> Pruning:
    """A rejected version is stored too, to be looked at, but does not become current."""
    run.registry.store(trained.version, files | {MANIFEST: manifest_file(trained)})
    if trained.lineage.rejected:
        log.add("rejected", trained.version, _failed_gates(trained))
        return Pruning()
    if not run.settings.promote:
        log.add("challenger", trained.version)
        return Pruning()
    run.registry.make_current(trained.version, log)
    run.cache.sweep()
    if not run.settings.keep_versions:
        return Pruning()
    return prune(run.registry, log, run.settings.keep_versions)


def _failed_gates(trained: Trained) -> str:
    failed = [gate for gate in trained.lineage.gates if gate.passed is False]
    return "; ".join(f"{gate.name}: {gate.detail}" for gate in failed)
