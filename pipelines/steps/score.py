"""Scoring a source: which partitions need it, and what came of each."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import starmap
from typing import Any

from tan_core.errors import CheckFailed, TanError, Unavailable

from ..config.commands import ScoreSettings
from ..data.location import Location
from ..data.progress import stage
from ..data.sources.base import Partition, Source, partition_texts
from ..data.sources.opening import is_duckdb, is_postgres, open_source
from ..data.sources.window import Window
from ..store.registry import Registry
from ..store.score_folder import FILE_NAME, Record, ScoreFolder
from ..store.score_postgres import PostgresScores
from .corpus import FanOut
from .drift import breaches
from .score_partition import PartitionScorer, Sink, content_digest


def open_sink(out: str, table: str | None) -> Sink:
    if not (is_postgres(out) or is_duckdb(out)):
        if table:
            raise TanError("out_table needs a .duckdb file or a postgresql:// URL as out")
        return ScoreFolder(Location.of(out))
    if is_postgres(out):
        return PostgresScores(out, table or "scores")
    from ..store.score_duckdb import DuckDBScores  # scoring files needs no DuckDB

    return DuckDBScores(os.path.realpath(Location.of(out).path), table or "scores")


class Scoring:
    """One run. Trying `score` again redoes only what is still missing."""

    def __init__(self, scorer: PartitionScorer, source: Source, fan_out: FanOut | None) -> None:
        self.scorer, self.source, self.fan_out = scorer, source, fan_out or starmap
        self.settings, self.sink = scorer.settings, scorer.sink
        self.started = time.perf_counter()
        self.results: dict[str, dict[str, Any]] = {}

    def plan(self) -> None:
        source, settings = self.source, self.settings
        if not source.partitions and not source.unselected:
            raise TanError(f"{source.name}: has no rows to score")
        names = [*(partition.name for partition in source.partitions), *source.unselected]
        window = Window.of(settings)
        if window and any(names) and not window.selects_partitions(list(partition_texts(names[0]))):
            raise TanError(
                f"partitions are replaced whole, so date_column must be a partition column, "
                f"not {window.column!r}"
            )
        self.records = self.sink.records()
        self.orphans = sorted(self.records.keys() - set(names))
        layouts = {tuple(partition_texts(name)) for name in names}
        strays = [name for name in self.orphans if tuple(partition_texts(name)) not in layouts]
        if strays and not settings.prune:
            raise TanError(
                f"{self.sink}: holds scores that are partitioned in another way "
                f"({strays[0] or 'not at all'}): name another out, or set prune to delete them"
            )
        self.pending = [each for each in source.partitions if self._needs_scoring(each)]

    def score(self) -> None:
        todo = [p for p in self.pending if self.results.get(p.name, {"retry": True}).get("retry")]
        with stage("scoring"):
            for result in self.fan_out(self.scorer.score, [(partition,) for partition in todo]):
                self.results[result["partition"]] = result

    def tidy(self) -> None:
        """Remove the scores of partitions that are now empty and, if asked, of those now gone."""
        empty = [name for name, result in self.results.items() if result.get("rows") == 0]
        if empty and len(empty) == len(self.source.partitions) and not self.source.unselected:
            raise TanError(f"{self.source.name}: has no rows to score")
        failed = any("error" in result for result in self.results.values())
        self.pruned = self.orphans if self.settings.prune and not failed else []
        for name in empty + self.pruned:
            self.sink.delete(name)

    def report(self) -> dict[str, Any]:
        scored = [result for result in self.results.values() if "error" not in result]
        skipped = [each.name for each in self.source.partitions if each.name not in self.results]
        version = self.scorer.trained.version
        unseen: Counter[str] = Counter()
        for record in scored:
            unseen.update({name: each["unseen"] for name, each in record["features"].items()})
        return {
            "version": version,
            "out": str(self.sink),
            "rows": sum(record["rows"] for record in scored),
            "scored": [record["partition"] for record in scored],
            "up_to_date": skipped,
            "by_older_versions": [n for n in skipped if self.records[n]["version"] != version],
            "failed": {n: r["error"] for n, r in self.results.items() if "error" in r},
            "not_in_source": [name for name in self.orphans if name not in self.pruned],
            "pruned": self.pruned,
            "unseen": dict(+unseen),
            "drift": breaches(scored, self.settings),
            "notes": [note for record in scored for note in record["notes"]],
            "seconds": round(time.perf_counter() - self.started, 3),
        }

    def retry_if_useful(self) -> None:
        if any(result.get("retry") for result in self.results.values()):
            raise Unavailable(
                _failures({n: r["error"] for n, r in self.results.items() if "error" in r})
            )

    def _needs_scoring(self, partition: Partition) -> bool:
        """History stays as the model of its day scored it; an unpartitioned source has none."""
        record: Record = self.records.get(partition.name, {})
        settings = self.settings
        if settings.force or record.get("layout") != self.scorer.layout:
            return True
        wants_this_version = settings.rescore or settings.version or not partition.name
        if record["version"] != self.scorer.trained.version and (
            wants_this_version or record["model"] != self.scorer.folder
        ):
            return True
        try:
            return not any(
                record[kind] and record[kind] == content_digest(partition, kind)
                for kind in ("stamp", "fingerprint")
            )
        except (TanError, OSError):  # scoring it will name the cause
            return True


@contextmanager
def scoring(settings: ScoreSettings, fan_out: FanOut | None = None) -> Iterator[Scoring]:
    registry, sink = Registry(settings.model), open_sink(settings.out, settings.out_table)
    if fan_out and is_duckdb(settings.out):
        raise TanError("workers cannot share a DuckDB file: score to a folder or to PostgreSQL")
    scorer = PartitionScorer(registry.load(settings.version), settings, sink)
    if isinstance(sink, ScoreFolder) and settings.source and not is_postgres(settings.source):
        inputs = None if settings.source.startswith("iceberg://") else Location.of(settings.source)
        if inputs and inputs.contains(sink.root):
            raise TanError(f"{sink}: lies inside the source, where it would be read as input")
    with sink.writing(), open_source(settings, expected=scorer.predictor.columns) as source:
        if isinstance(sink, ScoreFolder) and any(
            p.name.endswith(FILE_NAME) and p.name.startswith(f"{sink}/") for p in source.parts
        ):
            raise TanError(f"{sink}: its scores match the source's pattern: name another out")
        yield Scoring(scorer, source, fan_out)


def score(settings: ScoreSettings) -> dict[str, Any]:
    with scoring(settings) as run:
        run.plan()
        run.score()
        run.tidy()
        return run.report()


def require_scored(report: Mapping[str, Any]) -> None:
    if report["failed"]:
        raise TanError(_failures(report["failed"]))
    if report["drift"]:
        raise CheckFailed(f"the scores are written, but drifted: {'; '.join(report['drift'][:5])}")


def _failures(errors: Mapping[str, str]) -> str:
    (name, cause), *others = errors.items()
    also = f" (also failed: {', '.join(name for name, _ in others[:20])})" if others else ""
    return f"partition {name}: {cause}{also}" if name else cause
