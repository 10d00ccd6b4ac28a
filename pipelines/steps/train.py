"""Training into a model folder: cached counts, audit, gates and an atomic release."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tan_core.errors import CheckFailed, TanError

from ..config.commands import FitSettings, TrainSettings
from ..data.progress import stage
from ..data.sources.base import Source
from ..data.sources.opening import open_source
from ..store.cache import CountCache
from ..store.layout import MANIFEST
from ..store.registry import Registry, new_version
from ..store.trained import Trained
from ..store.writing import manifest, to_tables
from .audit import audit_tables, require_passed
from .corpus import Corpus, FanOut
from .fit import count_stage, expected_columns, learn_stage, profile_stage, resolve
from .gates import check_gates, training_rows
from .overview import overview


class Training:
    """One run. Its stages go in order, and each can be tried again."""

    def __init__(
        self, settings: TrainSettings, source: Source, registry: Registry, fan_out: FanOut | None
    ) -> None:
        self.settings, self.source, self.registry, self.fan_out = (
            settings,
            source,
            registry,
            fan_out,
        )
        self.started = time.perf_counter()

    @property
    def stages(self) -> dict[str, Callable[[], None]]:
        names = ("profile", "count", "learn", "audit", "gates", "publish")
        return {name: getattr(self, name) for name in names}

    def profile(self) -> None:
        settings, roles = resolve(self.settings.only(FitSettings), self.source)
        self.units = training_rows(self.source, settings.key, self.settings.held_out_share).units
        self.cache = CountCache(self.registry.root / "cache")
        corpus = Corpus(self.units, roles, settings, self.cache, self.fan_out)
        # Old edges are worth keeping only if counts made with them are.
        current = self._current_lineage()
        shares_rows = any(set(corpus.keys) & set(current.get("digests", ())))
        self.keeps_bins = shares_rows and not self.settings.refit_bins
        self.earlier_bins = current.get("bins", {})
        earlier = self.earlier_bins if self.keeps_bins else {}
        self.fitting = profile_stage(corpus, settings, earlier)

    def count(self) -> None:
        count_stage(self.fitting)

    def learn(self) -> None:
        self.trained = replace(learn_stage(self.fitting), version=new_version())
        corpus = self.fitting.corpus
        counted = [
            unit.name for position in sorted(corpus.counted) for unit in corpus.bundles[position]
        ]
        self.trained.lineage.update(
            source=self.source.name,
            columns=sorted(self.source.columns),
            units=[unit.name for unit in self.units],
            digests=corpus.keys,
            counted=counted,
            holdout=self.settings.held_out_share,
            bins_status=self._bins_status(),
        )

    def audit(self) -> None:
        self.tables = to_tables(self.trained)
        require_passed(audit_tables(self.tables))

    def gates(self) -> None:
        compares = self.settings.validation or self.settings.held_out_share
        current = self.registry.load() if compares and self.registry.current() else None
        gates, metrics = check_gates(self.trained, current, self.source, self.settings)
        self.failed = [gate for gate in gates if gate["passed"] is False]
        self.trained.lineage.update(gates=gates, held_out=metrics, rejected=bool(self.failed))

    def publish(self) -> None:
        """A rejected version is stored too, to be looked at, but does not become current."""
        version = self.trained.version
        self.registry.write(version, self.tables | {MANIFEST: manifest(self.trained)})
        if not self.failed:
            self.registry.promote(version)
            self.cache.sweep()
            if self.settings.keep_versions:
                self.registry.prune(self.settings.keep_versions)

    def report(self) -> dict[str, Any]:
        report = overview(self.trained) | {"model": str(self.registry.root)}
        return report | {"seconds": round(time.perf_counter() - self.started, 3)}

    def _current_lineage(self) -> dict[str, Any]:
        try:
            return self.registry.describe(self.registry.choose())["lineage"]
        except TanError:  # no current version, or a damaged one that this run replaces
            return {}

    def _bins_status(self) -> str | None:
        design = self.fitting.design
        if not design.bins or not self.earlier_bins:
            return None
        if not self.keeps_bins:
            return (
                "refitted on request" if self.settings.refit_bins else "refitted: all rows are new"
            )
        changed = "; ".join(f"{name} ({why})" for name, why in design.refitted.items())
        return f"refitted for {changed}" if changed else "kept from the current version"


@contextmanager
def training(settings: TrainSettings, fan_out: FanOut | None = None) -> Iterator[Training]:
    registry = Registry(settings.model)
    with open_source(settings, expected=expected_columns(settings)) as source:
        resolve(settings.only(FitSettings), source)  # refuse bad settings before making a folder
        with registry.writing():
            yield Training(settings, source, registry, fan_out)


def train(settings: TrainSettings) -> dict[str, Any]:
    with training(settings) as run, stage("training"):
        for name, work in run.stages.items():
            with stage(name):
                work()
        return run.report()


def require_released(report: dict[str, Any]) -> None:
    if failed := [gate for gate in report["gates"] if gate["passed"] is False]:
        causes = "; ".join(f"{gate['name']}: {gate['detail']}" for gate in failed)
        raise CheckFailed(f"version {report['version']} was rejected: {causes}")


def save(trained: Trained, registry: Registry) -> Trained:
    """Audit a model and make it the folder's current version."""
    trained = replace(trained, version=new_version(), lineage=trained.lineage | {"rejected": False})
    tables = to_tables(trained)
    require_passed(audit_tables(tables))
    with registry.writing():
        registry.write(trained.version, tables)
        registry.promote(trained.version)
    return trained
